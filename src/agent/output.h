/* One task's output on its way from the pipe to the courier: secrets out, progress bars thinned. */
#pragma once

#include "agent/courier.h"
#include "job/pattern.h"

/* All borrowed. */
struct output_setup {
    struct event_base *loop;
    struct courier *courier;
    const struct strings *secrets;
    int task, attempt;
    struct pattern *progress; /* which lines count as progress; NULL for any output */
    trigger_fn *progressed;   /* may be NULL */
    void *context;
};

struct output;

/* Owns `fd`. */
struct output *output_open(const struct output_setup *setup, int fd);
/* Reads what is in the pipe now, sends it on, and gives the last lines, for the caller to free. */
char *output_tail(struct output *output);
/* Takes what is left in the pipe first. Sets *output to NULL, which it may already be. */
void output_close(struct output **output);
