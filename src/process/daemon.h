/*
 * Starts a process that outlives its starter: hands it a request, and waits for it to say whether it is up.
 * Both travel over its standard input, so nothing secret is on a command line or a disk.
 */
#pragma once

#include "base/json.h"
#include "process/spawn.h"

struct daemon {
    pid_t pid;
    int socket;
};

/* `how` needs no descriptors except `errors`. */
int daemon_start(struct daemon *daemon, const struct spawn *how, const json_t *request, struct error *err);
/* Its answer, or NULL with its error. Either way the socket is closed. */
json_t *daemon_await(struct daemon *daemon, int64_t deadline, struct error *err);

/* In the daemon. After an answer its standard input is /dev/null, and further answers go nowhere. */
json_t *daemon_request(struct error *err);
void daemon_answer(json_t *answer); /* takes it over */
void daemon_refuse(const struct error *why);
