/* Shares work that waits for disks or hashes among a few threads. */
#pragma once

#include "base/error.h"

/* Does the items from `first` up to but not including `end`. */
typedef int parallel_fn(void *context, size_t first, size_t end, struct error *err);

/*
 * Calls `function` for batches of at most `batch` of `count` items, on the caller's thread too, and returns
 * when all are done. After a failure no more are begun, and `err` is the first one's.
 */
int parallel_for(size_t count, size_t batch, parallel_fn *function, void *context, struct error *err);
