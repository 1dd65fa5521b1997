#include "agent/uplink.h"

#include "base/clock.h"
#include "base/text.h"

struct uplink {
    struct event_base *loop;
    struct uplink_handler handler;
    struct timing timing;
    struct addresses addresses;
    struct dial_request request;
    struct dial *dial;
    struct link *link;
    struct trigger *beat;
    int64_t answered; /* when the last answered ping was sent; 0 before the first connection */
    int64_t unanswered_since, dialled, awake;
    bool same_machine;
};

static void drop_link(struct uplink *uplink)
{
    if (!uplink->link)
        return;
    link_free(&uplink->link);
    uplink->handler.disconnected(uplink->handler.context);
}

static void give_up(struct uplink *uplink, const struct error *why)
{
    dial_free(&uplink->dial);
    drop_link(uplink);
    trigger_enable(uplink->beat, false);
    uplink->handler.lost(uplink->handler.context, why);
}

static int64_t lease_end(const struct uplink *uplink)
{
    return uplink->answered + uplink->timing.lease;
}

/* Checked before anything is acted on, since this process may itself have been frozen. */
static bool lease_holds(struct uplink *uplink)
{
    int64_t now = clock_now(), away = now - uplink->awake;
    uplink->awake = now;
    if (uplink->same_machine && away > 3 * uplink->timing.ping)
        uplink->answered = now;
    if (now < lease_end(uplink))
        return true;
    struct error why;
    error_set(&why, "no answer from the coordinator for %s",
              format_duration(clock_now() - uplink->answered).text);
    give_up(uplink, &why);
    return false;
}

static void ping(struct uplink *uplink)
{
    json_t *head = json_build("{s:I}", "sent", (json_int_t)clock_now());
    uplink->handler.pinging(uplink->handler.context, head);
    uplink_send(uplink, RUN_PING, head);
    if (!uplink->unanswered_since)
        uplink->unanswered_since = clock_now();
}

static void on_message(void *context, const struct message *message)
{
    struct uplink *uplink = context;
    if (!lease_holds(uplink))
        return;
    if (message->type != RUN_PONG) {
        uplink->handler.message(uplink->handler.context, message);
        return;
    }
    int64_t sent = MIN(json_get_int(message->head, "sent", 0), clock_now());
    uplink->answered = MAX(uplink->answered, sent);
    uplink->unanswered_since = 0;
    dial_free(&uplink->dial);
    uplink->handler.leased(uplink->handler.context, lease_end(uplink));
}

static void on_closed(void *context, const struct error *why)
{
    struct uplink *uplink = context;
    drop_link(uplink);
    trigger_after(uplink->beat, 20);
}

static void on_dialled(void *context, const struct dial_result *result)
{
    static const struct link_handler handler = {.message = on_message, .closed = on_closed};
    struct uplink *uplink = context;
    dial_free(&uplink->dial);
    if (!result->link) {
        if (!uplink->answered)
            give_up(uplink, &result->why);
        else if (clock_now() - uplink->dialled >= uplink->timing.ping)
            trigger_after(uplink->beat, 0);
        return;
    }
    drop_link(uplink);
    uplink->link = result->link;
    link_listen(uplink->link, SERVICE_RUN, &handler, uplink);
    if (!uplink->answered) {
        uplink->answered = clock_now();
        uplink->handler.leased(uplink->handler.context, lease_end(uplink));
        trigger_after(uplink->beat, uplink->timing.ping);
    }
    /*
     * From now on only the address that has worked is tried, so that a try takes no longer than the lease
     * allows.
     */
    uplink->addresses.items[0] = result->remote;
    uplink->addresses.count = 1;
    uplink->request.timeout = uplink->timing.redial;
    uplink->unanswered_since = 0;
    uplink->handler.connected(uplink->handler.context, result);
    ping(uplink);
}

static void on_beat(void *context)
{
    struct uplink *uplink = context;
    if (!lease_holds(uplink))
        return;
    trigger_at(uplink->beat, MIN(clock_now() + uplink->timing.ping, lease_end(uplink)));
    /*
     * After an outage TCP may wait as long again to retransmit, so a new connection is raced against the old.
     */
    bool doubtful =
        uplink->unanswered_since && clock_now() - uplink->unanswered_since >= uplink->timing.redial;
    if ((!uplink->link || doubtful) && !uplink->dial) {
        uplink->dial = dial_start(uplink->loop, &uplink->request, on_dialled, uplink);
        uplink->dialled = clock_now();
    }
    ping(uplink);
}

struct uplink *uplink_open(struct event_base *loop, const struct dial_request *request, struct timing timing,
                           bool same_machine, const struct uplink_handler *handler)
{
    struct uplink *uplink = xmalloc(sizeof *uplink);
    *uplink = (struct uplink){.loop = loop,
                              .handler = *handler,
                              .timing = timing,
                              .request = *request,
                              .same_machine = same_machine};
    FOR_EACH (address, request->addresses->items, request->addresses->count)
        addresses_add(&uplink->addresses, address->ip, address->interface);
    uplink->request.addresses = &uplink->addresses;
    uplink->beat = trigger_timer(loop, on_beat, uplink);
    uplink->dial = dial_start(loop, &uplink->request, on_dialled, uplink);
    return uplink;
}

void uplink_send(struct uplink *uplink, int type, json_t *head)
{
    if (uplink->link)
        link_send(uplink->link, type, head, NO_BODY);
    else
        json_decref(head);
}

bool uplink_connected(const struct uplink *uplink)
{
    return uplink->link != NULL;
}

void uplink_flush(struct uplink *uplink)
{
    if (uplink->link)
        link_flush(uplink->link, 1000);
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    dial_free(&uplink->dial);
    link_free(&uplink->link);
    trigger_free(&uplink->beat);
    addresses_release(&uplink->addresses);
    free(uplink);
}
