/* The client's half of collecting garbage; store/collect.h does the work. */
#include "transfer/flow/call.h"

struct collection {
    struct call *call;
    uint64_t *freed_bytes;
};

static int on_message(void *context, size_t host, const struct message *message, struct error *err)
{
    struct collection *collection = context;
    if (message->type == TRANSFER_COLLECTED) {
        collection->freed_bytes[host] = (uint64_t)json_get_int(message->head, "freed", 0);
        call_settle(collection->call, host);
    }
    return 0;
}

int transfer_gc(const struct transfer_site *site, uint64_t *freed_bytes, struct error *err)
{
    static const struct call_handler handler = {.message = on_message};
    struct collection collection = {.freed_bytes = freed_bytes};
    AUTO_CALL struct call *call = collection.call = call_new(site, &handler, &collection);
    for (size_t i = 0; i < site->host_count; i++) {
        freed_bytes[i] = 0;
        link_send(site->hosts[i].link, TRANSFER_COLLECT, NULL, NO_BODY);
        call_await(call, i);
    }
    return call_wait(call, err);
}
