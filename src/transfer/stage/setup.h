/* The cache of a `setup`: a folder in the store for each combination of its text and its files. */
#pragma once

#include "job/plan.h"
#include "transfer/content/digest.h"

/* $MUSTER_CACHE, in such a folder. */
#define SETUP_RESULTS "cache"

/* `work` is the working directory, which holds the files. */
int setup_key(const struct plan *plan, const char *work, struct digest *key, struct error *err);
/* Runs `argv` unless it has succeeded for `folder` before, or does so elsewhere now. Returns its exit status.
 */
int setup_run_once(const char *folder, const char *const *argv, struct error *err);
