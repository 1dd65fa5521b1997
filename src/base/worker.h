/* One background thread that does jobs in order, so that the event loop never waits for a disk. */
#pragma once

#include "base/loop.h"

struct worker;
typedef void worker_fn(void *argument);

struct worker *worker_new(struct event_base *loop);
/* `work` runs on the thread and may touch only `argument`; `done` then runs on the loop, and owns it. */
void worker_submit(struct worker *worker, worker_fn *work, worker_fn *done, void *argument);
/* Whether some job's `done` has yet to run. */
bool worker_busy(const struct worker *worker);
/* Finishes every job first, `done` included. Not to be called from a `done`. */
void worker_free(struct worker *worker);
