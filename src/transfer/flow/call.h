/*
 * One of the client's calls to all the gates of a site. It ends at the first failure, which names the host.
 */
#pragma once

#include "transfer/flow/messages.h"
#include "transfer/transfer.h"

struct call_handler {
    int (*message)(void *context, size_t host, const struct message *message, struct error *err);
    void (*drained)(void *context, size_t host); /* optional */
};

struct call;

#define AUTO_CALL AUTO(call_free)

struct call *call_new(const struct transfer_site *site, const struct call_handler *handler, void *context);
/* call_wait lasts until every host that was awaited has been settled. */
void call_await(struct call *call, size_t host);
void call_settle(struct call *call, size_t host);
int call_wait(struct call *call, struct error *err);
/* Tells the gates that the call is over. Sets *call to NULL, which it may already be. */
void call_free(struct call **call);
