/* Finding and signalling every process that a task started, wherever it went. */
#pragma once

#include "process/identity.h"

struct pids {
    pid_t *items;
    size_t count;
};

#define AUTO_PIDS AUTO(pids_release)

void pids_release(struct pids *pids);

/* From now on orphaned descendants become this process's children, instead of init's. */
void family_adopt_orphans(void);
void family_children(pid_t parent, struct pids *children);
/* Adds everything below `ancestor`, parents first. */
void family_descendants(pid_t ancestor, struct pids *descendants);
/*
 * The last resort, for when nothing is left to adopt them: kills this user's processes that have `mark`
 * (NAME=VALUE) in their environment and were started after `since` in the same boot, and waits for them to
 * go.
 */
void family_sweep(const char *mark, const struct identity *since);
