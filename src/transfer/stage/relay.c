#include "transfer/stage/relay.h"

struct relay {
    struct listener *listener;
    struct addresses addresses;
    int port;
    piece_read_fn *read;
    void *context;
    struct feed **feeds;
    size_t count;
    struct trigger *heartbeat;
};

static void on_message(void *context, const struct message *message)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct bytes bitmap;
    if (message->type == TRANSFER_WANT && message_unpack(message, &scratch, &bitmap, NULL) == 0)
        feed_want(context, bitmap);
}

static void on_drained(void *context)
{
    feed_pump(context);
}

static void on_closed(void *context, const struct error *why)
{
    feed_want(context, NO_BODY);
}

static void on_accepted(void *context, struct link *link)
{
    static const struct link_handler handler = {on_message, on_drained, on_closed};
    struct relay *relay = context;
    struct feed *feed = xmalloc(sizeof *feed);
    /* Between hosts, compressing again would cost more time than it saves. */
    *feed = (struct feed){.link = link, .read = relay->read, .context = relay->context};
    *ARRAY_PUSH(relay->feeds, relay->count) = feed;
    link_listen(link, SERVICE_TRANSFER, &handler, feed);
}

static void beat(void *context)
{
    struct relay *relay = context;
    FOR_EACH (feed, relay->feeds, relay->count)
        link_send((*feed)->link, TRANSFER_ALIVE, NULL, NO_BODY);
    trigger_after(relay->heartbeat, RELAY_HEARTBEAT);
}

struct relay *relay_new(struct event_base *loop, const struct target *target, const struct key *key,
                        piece_read_fn *read, void *context)
{
    struct relay *relay = xmalloc(sizeof *relay);
    *relay = (struct relay){.read = read, .context = context};
    struct error why;
    int fd = -1;
    if (addresses_of_host(&relay->addresses, target->interface, &why) == 0 && relay->addresses.count)
        fd = net_listen_tcp((struct port_range){target->port_min, target->port_max}, &relay->port, &why);
    if (fd < 0) {
        relay_free(&relay);
        return NULL;
    }
    relay->listener = listener_new(loop, fd, key, on_accepted, relay);
    relay->heartbeat = trigger_timer(loop, beat, relay);
    trigger_after(relay->heartbeat, RELAY_HEARTBEAT);
    return relay;
}

json_t *relay_contact(const struct relay *relay)
{
    return json_build("{s:o, s:i}", "addresses", addresses_to_json(&relay->addresses), "port", relay->port);
}

void relay_pump(struct relay *relay)
{
    for (size_t i = 0; relay && i < relay->count; i++)
        feed_pump(relay->feeds[i]);
}

void relay_free(struct relay **relay)
{
    struct relay *doomed = pointer_take(relay);
    if (!doomed)
        return;
    FOR_EACH (feed, doomed->feeds, doomed->count) {
        link_free(&(*feed)->link);
        feed_release(*feed);
        free(*feed);
    }
    free(doomed->feeds);
    trigger_free(&doomed->heartbeat);
    listener_free(&doomed->listener);
    addresses_release(&doomed->addresses);
    free(doomed);
}
