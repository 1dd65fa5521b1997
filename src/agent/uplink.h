/* An agent's connection to its coordinator: dialling, pings, dialling again, and the lease that they earn. */
#pragma once

#include "wire/secure.h"
#include "wiring/protocol.h"

struct uplink_handler {
    /* The first thing to send is a hello. */
    void (*connected)(void *context, const struct dial_result *route);
    void (*disconnected)(void *context);
    void (*message)(void *context, const struct message *message);
    /* Adds to a ping's head. */
    void (*pinging)(void *context, json_t *head);
    /* Tasks may run until this moment of clock_now. */
    void (*leased)(void *context, int64_t until);
    /* The lease has run out, or the first call failed. Nothing is called after this. */
    void (*lost)(void *context, const struct error *why);
    void *context;
};

struct uplink;

/*
 * Copies the addresses. The request's timeout is for the first call. If the whole run is on the
 * `same_machine`, time in which this process did not run is not held against the lease: nobody can have taken
 * over from a sleeping laptop.
 */
struct uplink *uplink_open(struct event_base *loop, const struct dial_request *request, struct timing timing,
                           bool same_machine, const struct uplink_handler *handler);
/* Takes over `head`. Dropped while there is no connection: whatever matters is said again after a hello. */
void uplink_send(struct uplink *uplink, int type, json_t *head);
bool uplink_connected(const struct uplink *uplink);
/* Writes what is queued, waiting a moment if need be. */
void uplink_flush(struct uplink *uplink);
void uplink_close(struct uplink *uplink);
