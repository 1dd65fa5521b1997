/*
 * Takes tasks' output to the coordinator, without loss or repeats across reconnections. Streams take turns,
 * and only so much is unconfirmed at once, so neither a quiet task nor a ping waits behind a flood.
 */
#pragma once

#include "wire/link.h"

struct courier;
struct stream;

struct courier *courier_new(struct event_base *loop);
/* A new link, borrowed, over which everything unconfirmed is sent again; or NULL. */
void courier_connect(struct courier *courier, struct link *link);
/* The body of a STORED message. */
void courier_confirm(struct courier *courier, struct bytes receipt);
/* Whether every stream is closed and confirmed. */
bool courier_empty(const struct courier *courier);
void courier_free(struct courier *courier);

/* `room` is called when a stream that had none may have some again. */
struct stream *stream_open(struct courier *courier, int task, int attempt, trigger_fn *room, void *context);
void stream_write(struct stream *stream, struct bytes data);
/* A writer should wait while this is false. A coordinator that is away never makes it wait for long. */
bool stream_has_room(struct stream *stream);
/* Sends what there is without waiting for more to gather. */
void stream_hurry(struct stream *stream);
/* The courier frees the stream once all of it is confirmed. */
void stream_close(struct stream *stream);
