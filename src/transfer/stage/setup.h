/*
 * The cache of a `setup`: a folder in the store for each combination of its text, its files and its runtime.
 */
#pragma once

#include "job/plan.h"
#include "transfer/content/digest.h"

/* $MUSTER_CACHE, in such a folder. */
#define SETUP_RESULTS "cache"

/*
 * `work` is the working directory, which holds the files. `runtime` is the folder of the one it runs in, or
 * NULL.
 */
int setup_key(const struct plan *plan, const char *work, const char *runtime, struct digest *key,
              struct error *err);
/*
 * Runs `argv` unless it has succeeded for `folder` before, or does so elsewhere now. Returns its exit status.
 */
int setup_run_once(const char *folder, const char *const *argv, struct error *err);
