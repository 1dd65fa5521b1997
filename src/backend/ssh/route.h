/*
 * How to call the user's own ssh for one host. muster adds only what the user's configuration leaves open: a
 * master connection that stays for a while, so that one login serves many commands, and time-outs.
 * Of the ciphers that the configuration allows, it asks for the fastest first.
 */
#pragma once

#include "job/plan.h"
#include "process/capture.h"

struct route {
    char *destination;
    int port;
    int lane;               /* which of the host's master connections; sshd allows ten sessions on each */
    char *socket_prefix;    /* of the master socket that muster would use */
    struct strings options; /* once resolved */
    char *jump_hosts;       /* the ProxyJump that applies, or NULL */
    struct route *jump;     /* its last hop, borrowed; whoever resolves routes sets this */
    bool proxied;           /* in any way */
};

enum route_mode {
    ROUTE_REUSE,  /* over muster's own master connection, or not at all; needs no resolving */
    ROUTE_BATCH,  /* never prompts */
    ROUTE_PROMPT, /* may prompt */
};

/* A private folder with a path short enough for sockets, for the caller to free. */
char *socket_folder(struct error *err);

void route_init(struct route *route, const char *folder, const char *destination, int port, int lane);
/* For the last hop of a ProxyJump value. */
void route_init_jump(struct route *route, const char *folder, const char *jump_hosts);
/* Whether one of `sockets`, the names in that folder, is this route's. */
bool route_has_master(const struct route *route, const struct strings *sockets);
/* Asks `ssh -G` what the configuration says; start several before finishing the first. */
int route_resolve_start(const struct route *route, struct capture *query, struct error *err);
int route_resolve_finish(struct route *route, struct capture *query, struct error *err);
/* ssh, its options, `more` (which ends in NULL) and the destination. */
void route_command(const struct route *route, enum route_mode mode, const char *const *more,
                   struct strings *argv);
void route_release(struct route *route);
