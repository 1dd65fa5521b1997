/*
 * The event loop, over libevent. A trigger calls its function when a time has come or a descriptor is ready.
 * Its owner frees it, which cancels it; that is allowed inside its own call.
 */
#pragma once

#include <event2/event.h>

#include "base/alloc.h"

struct trigger;
typedef void trigger_fn(void *context);

struct event_base *loop_new(void);
/* Waits until something happens, and handles it. Callers loop over this until their condition holds. */
void loop_step(struct event_base *loop);

/* Idle until trigger_after; fires once each time. */
struct trigger *trigger_timer(struct event_base *loop, trigger_fn *function, void *context);
/* These start enabled and fire until disabled. The descriptor stays the caller's. */
struct trigger *trigger_readable(struct event_base *loop, int fd, trigger_fn *function, void *context);
struct trigger *trigger_writable(struct event_base *loop, int fd, trigger_fn *function, void *context);
struct trigger *trigger_signal(struct event_base *loop, int signal_id, trigger_fn *function, void *context);

/* Sets or moves a timer. */
void trigger_after(struct trigger *trigger, int64_t ms);
/* Sets a timer for a moment of clock_now; NEVER cancels it. */
void trigger_at(struct trigger *trigger, int64_t moment);
bool trigger_pending(const struct trigger *trigger);
void trigger_enable(struct trigger *trigger, bool enabled);
/* Sets *trigger to NULL, which it may already be. */
void trigger_free(struct trigger **trigger);
