#include "agent/probe.h"

struct call {
    struct prober *prober;
    struct dial *dial;
    json_t *result; /* its target's, borrowed from the report */
    int bit;
};

struct prober {
    struct event_base *loop;
    struct key run_key;
    struct listener *listener;
    struct uplink *uplink;
    json_t *report;
    struct call **calls;
    size_t call_count, open_calls;
};

static struct key key_of_seat(const struct prober *prober, int seat)
{
    AUTO_FREE char *purpose = xasprintf(PURPOSE_PROBE, seat);
    return key_for(&prober->run_key, purpose);
}

/* The handshake was the whole test. */
static void on_called(void *context, struct link *link)
{
    link_free(&link);
}

struct prober *prober_open(struct event_base *loop, const struct key *run_key, int seat,
                           struct port_range range, int *port, struct error *err)
{
    int fd = net_listen_tcp(range, port, err);
    if (fd < 0)
        return NULL;
    struct prober *prober = xmalloc(sizeof *prober);
    *prober = (struct prober){.loop = loop, .run_key = *run_key};
    struct key key = key_of_seat(prober, seat);
    prober->listener = listener_new(loop, fd, &key, on_called, NULL);
    return prober;
}

static void forget_calls(struct prober *prober)
{
    FOR_EACH (call, prober->calls, prober->call_count) {
        dial_free(&(*call)->dial);
        free(*call);
    }
    free(pointer_take(&prober->calls));
    json_decref(pointer_take(&prober->report));
    prober->call_count = prober->open_calls = 0;
}

static void report_if_done(struct prober *prober)
{
    if (prober->open_calls == 0)
        uplink_send(prober->uplink, RUN_PROBED, json_incref(prober->report));
}

static void on_dialled(void *context, const struct dial_result *result)
{
    struct call *call = context;
    struct link *link = result->link;
    if (link) {
        json_int_t reached = json_get_int(call->result, "reached", 0) | (json_int_t)1 << call->bit;
        json_object_set_new(call->result, "reached", json_integer(reached));
        link_free(&link);
    } else {
        const char *before = json_get_text(call->result, "why", "");
        AUTO_FREE char *why = xasprintf("%s%s%s", before, before[0] ? "; " : "", result->why.text);
        json_object_set_new(call->result, "why", json_text(why));
    }
    call->prober->open_calls--;
    report_if_done(call->prober);
}

static void call_target(struct prober *prober, const json_t *target, int64_t timeout)
{
    json_t *result = json_build("{s:i}", "reached", 0);
    json_array_append_new(json_object_get(prober->report, "results"), result);
    AUTO_ADDRESSES struct addresses all = {0};
    addresses_from_json(&all, json_object_get(target, "addresses"));
    for (int i = 0; (size_t)i < MIN(all.count, 32); i++) {
        struct addresses one = {&all.items[i], 1};
        struct dial_request request = {&one, (int)json_get_int(target, "port", 0),
                                       key_of_seat(prober, (int)json_get_int(target, "seat", 0)), timeout};
        struct call *call = *ARRAY_PUSH(prober->calls, prober->call_count) = xmalloc(sizeof *call);
        *call = (struct call){prober, dial_start(prober->loop, &request, on_dialled, call), result, i};
        prober->open_calls++;
    }
}

void prober_run(struct prober *prober, const json_t *command, struct uplink *uplink)
{
    forget_calls(prober);
    prober->uplink = uplink;
    prober->report =
        json_build("{s:I, s:[]}", "round", (json_int_t)json_get_int(command, "round", 0), "results");
    const json_t *targets = json_object_get(command, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++)
        call_target(prober, json_array_get(targets, i), json_get_int(command, "timeout_ms", 0));
    report_if_done(prober);
}

void prober_close(struct prober **prober)
{
    if (!*prober)
        return;
    forget_calls(*prober);
    listener_free(&(*prober)->listener);
    free(pointer_take(prober));
}
