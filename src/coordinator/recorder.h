/*
 * "Journal, then act": writes the machine's records on a worker, and holds each command back until the
 * records before it are on disk. It also keeps what the agents' replicas have yet to confirm.
 */
#pragma once

#include "base/loop.h"
#include "journal/journal.h"

struct held_command {
    int seat, type;
    uint64_t connection; /* which of the seat's connections it was meant for */
    json_t *head, *body;
};

struct recorder_handler {
    /* More lines are on disk; called before the commands that waited for them. */
    void (*written)(void *context);
    void (*release)(void *context, const struct held_command *command);
    /* The disk refused. Commands are released all the same, and the records are tried again. Called once. */
    void (*trouble)(void *context, const struct error *why);
    void *context;
};

struct recorder;

struct recorder *recorder_open(struct event_base *loop, int dir, int64_t epoch,
                               const struct recorder_handler *handler, struct error *err);
void recorder_add(struct recorder *recorder, const json_t *record);
/* Keeps references of its own. */
void recorder_hold(struct recorder *recorder, const struct held_command *command);
/* Whether every record is on disk. */
bool recorder_settled(const struct recorder *recorder);
/*
 * The segment from `offset` to its present end, and the promise that nothing before `offset` is needed again.
 */
struct bytes recorder_since(const struct recorder *recorder, uint64_t offset);
void recorder_forget(struct recorder *recorder, uint64_t offset);
void recorder_close(struct recorder *recorder);
