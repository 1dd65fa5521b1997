#include "transfer/flow/call.h"

#include <errno.h>

struct party {
    struct call *call;
    size_t host;
    bool awaited;
};

struct call {
    const struct transfer_site *site;
    const struct call_handler *handler;
    void *context;
    struct party *parties;
    size_t awaited;
    bool failed;
    struct error why;
};

static void blame(struct party *party)
{
    struct call *call = party->call;
    call->failed = true;
    error_wrap(&call->why, "%s", call->site->hosts[party->host].name);
}

static void on_message(void *context, const struct message *message)
{
    struct party *party = context;
    struct call *call = party->call;
    if (call->failed)
        return;
    if (message->type == TRANSFER_FAILED) {
        json_to_error(message->head, &call->why);
        blame(party);
    } else if (call->handler->message(call->context, party->host, message, &call->why) < 0) {
        blame(party);
    }
}

static void on_drained(void *context)
{
    struct party *party = context;
    struct call *call = party->call;
    if (!call->failed && call->handler->drained)
        call->handler->drained(call->context, party->host);
}

static void on_closed(void *context, const struct error *why)
{
    struct party *party = context;
    if (party->call->failed || !party->awaited)
        return;
    party->call->why = *why;
    error_hint(&party->call->why, "try again; what has arrived is not sent twice");
    blame(party);
}

struct call *call_new(const struct transfer_site *site, const struct call_handler *handler, void *context)
{
    static const struct link_handler on_link = {on_message, on_drained, on_closed};
    struct call *call = xcalloc(1, sizeof *call);
    call->site = site;
    call->handler = handler;
    call->context = context;
    call->parties = xcalloc(site->host_count, sizeof *call->parties);
    for (size_t i = 0; i < site->host_count; i++) {
        call->parties[i] = (struct party){call, i};
        link_listen(site->hosts[i].link, SERVICE_TRANSFER, &on_link, &call->parties[i]);
    }
    return call;
}

void call_await(struct call *call, size_t host)
{
    struct party *party = &call->parties[host];
    call->awaited += !party->awaited;
    party->awaited = true;
    if (link_closed(call->site->hosts[host].link))
        on_closed(party, &(struct error){.text = "the connection was closed"});
}

void call_settle(struct call *call, size_t host)
{
    call->awaited -= call->parties[host].awaited;
    call->parties[host].awaited = false;
}

int call_wait(struct call *call, struct error *err)
{
    const bool *cancelled = call->site->cancelled;
    while (call->awaited && !call->failed && !(cancelled && *cancelled))
        loop_step(call->site->loop);
    if (cancelled && *cancelled) {
        error_set(&call->why, "interrupted");
        call->why.code = ECANCELED;
        call->failed = true;
    }
    if (call->failed && err)
        *err = call->why;
    return call->failed ? -1 : 0;
}

void call_free(struct call **call)
{
    struct call *doomed = pointer_take(call);
    if (!doomed)
        return;
    FOR_EACH (host, doomed->site->hosts, doomed->site->host_count) {
        link_listen(host->link, SERVICE_TRANSFER, NULL, NULL);
        link_send(host->link, TRANSFER_END, NULL, NO_BODY);
    }
    free(doomed->parties);
    free(doomed);
}
