/* For commands that act on hosts and not on a job: the hosts that --on or --hosts name. */
#pragma once

#include "backend/backend.h"
#include "cli/command.h"

struct chosen_hosts {
    struct target target;
    struct strings env; /* the target's */
    struct sessions sessions;
};

#define AUTO_CHOSEN_HOSTS AUTO(chosen_hosts_release)

/* Some of the sessions may have failed to open. */
int chosen_hosts_open(struct chosen_hosts *hosts, struct client *client, const struct arguments *arguments,
                      struct error *err);
void chosen_hosts_release(struct chosen_hosts *hosts);
