/* Starting a run on hosts that the client can reach itself: this machine, or ssh hosts. */
#pragma once

#include "backend/backend.h"
#include "transfer/snapshot.h"

struct launch {
    /* Borrowed. Spares that cannot be reached are taken out of the plan. */
    struct client *client;
    const struct backend *backend;
    struct plan *plan;
    const struct strings *secrets;
    const struct snapshot *snapshot;
    const char *run;
    bool detached;
    /* Called when the run's folders exist, before anything is put in them. */
    int (*prepared)(void *context, const struct launch *launch, struct error *err);
    void *context;

    /* Filled in; the caller releases the first three. */
    struct sessions sessions;
    struct strings roots; /* expanded, for each host */
    char *work;           /* the working directory on the first host */
    /* There is a coordinator, so the run exists even if the launch then failed; it has been told why. */
    bool begun;
};

/* After a failure with `begun` unset, nothing is left on the hosts that could be reached. */
int launch_directly(struct launch *launch, struct error *err);
void launch_release(struct launch *launch);

/* The seats of one host, as a JSON array. */
json_t *seats_on_host(const struct plan *plan, size_t host);
