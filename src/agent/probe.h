/* An agent's part in the connection test: answering other agents' calls, and calling them. */
#pragma once

#include "agent/uplink.h"

struct prober;

/* Listens on a port of `range`, given back in `port`. */
struct prober *prober_open(struct event_base *loop, const struct key *run_key, int seat,
                           struct port_range range, int *port, struct error *err);
/* Carries out a PROBE command in place of any earlier one, and sends PROBED. */
void prober_run(struct prober *prober, const json_t *command, struct uplink *uplink);
/* Sets *prober to NULL, which it may already be. */
void prober_close(struct prober **prober);
