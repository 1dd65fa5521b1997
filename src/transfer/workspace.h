/*
 * What an agent needs to know about the files that were staged for it. `folder` is ROOT/runs/RUN, absolute.
 */
#pragma once

#include "job/plan.h"

/*
 * Adds what `pythonpath`, the role's `runtime` and a cached `setup` call for: PYTHONPATH, PATH, MUSTER_CACHE.
 * Without a role, as for `setup`, the runtime is that of the first role which has one on this host.
 */
void workspace_environment(const struct plan *plan, const struct role *role, const char *folder,
                           struct strings *env);
/* Turns the command line of a cached `setup` into one that skips it while its cache is valid. */
void workspace_wrap_setup(const struct plan *plan, const char *folder, struct strings *argv);
/* `muster __setup ARGUMENT...`, which that command line calls. Returns the exit status. */
int workspace_setup_main(int argc, char **argv);
