/* The gate's half of staging one run: from the client's offer to a full working directory. */
#pragma once

#include "transfer/flow/messages.h"
#include "transfer/transfer.h"

struct receiver;

/* `client` is borrowed. Trouble is reported to it, here and later. */
struct receiver *receiver_new(struct event_base *loop, struct link *client, const char *root,
                              struct path_expander expander, const struct message *offer);
void receiver_handle(struct receiver *receiver, const struct message *message);
/* Sets *receiver to NULL, which it may already be. */
void receiver_free(struct receiver **receiver);
