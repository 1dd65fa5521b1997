/* A host's service to the other hosts of a run: it passes pieces on as they arrive. */
#pragma once

#include "job/plan.h"
#include "transfer/flow/feed.h"
#include "wire/secure.h"

#define RELAY_KEY_PURPOSE "transfer"

enum {
    RELAY_HEARTBEAT = 1000,
    RELAY_SILENCE = 10 * RELAY_HEARTBEAT, /* after which a host gives up on its source */
};

struct relay;

/* Listens as the target allows. NULL if it cannot, which only means that others get nothing from here. */
struct relay *relay_new(struct event_base *loop, const struct target *target, const struct key *key,
                        piece_read_fn *read, void *context);
/* {"addresses", "port"} */
json_t *relay_contact(const struct relay *relay);
/* More pieces can be read now. `relay` may be NULL. */
void relay_pump(struct relay *relay);
/* Sets *relay to NULL, which it may already be. */
void relay_free(struct relay **relay);
