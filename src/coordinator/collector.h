/* Takes the output that agents send and stores it, on a worker. */
#pragma once

#include "base/loop.h"
#include "journal/log_format.h"

struct collector_handler {
    /*
     * The piece is dealt with, so its sender may forget it. `receipt` is an empty piece at the next offset.
     */
    void (*stored)(void *context, int seat, struct bytes receipt);
    /* Output is being lost. Called once. */
    void (*trouble)(void *context, const struct error *why);
    void *context;
};

struct collector;

struct collector *collector_open(struct event_base *loop, int dir, uint64_t limit,
                                 const struct collector_handler *handler, struct error *err);
/* Copies what it needs. The senders' credit bounds how much can be waiting. */
void collector_add(struct collector *collector, int seat, const char *task_name,
                   const struct log_piece *piece);
void collector_close(struct collector *collector);
