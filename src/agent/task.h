/* One attempt of one task on this host: its command line and environment, its keeper, and how it ended. */
#pragma once

#include "agent/output.h"
#include "agent/site.h"
#include "keeper/keeper.h"
#include "wiring/variables.h"

struct task {
    struct site *site;
    int number, group, attempt;
    struct keeper *keeper; /* NULL once it is gone */
    struct output *output;
    char *path;           /* its PATH */
    json_t *report;       /* its EXITED, once there is one */
    int64_t memory_kills; /* the host's count before it started */
    /* The keeper is gone. Unless `clean`, it has left orphans. */
    void (*ended)(void *context, bool clean);
    void *context;
};

/* The caller fills the first four fields and the last three. If it cannot start, it is reported as exited. */
void task_start(struct task *task, const struct wiring *wiring);
void task_release(struct task *task);
