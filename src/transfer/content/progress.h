/*
 * A bar with rate and time left on a terminal, and a line now and then in a pipe. Short work shows nothing.
 */
#pragma once

#include "base/buffer.h"

struct progress {
    const char *verb;
    int64_t started, next_at;
    int64_t sampled_at;
    uint64_t sampled;
    double rate; /* bytes a second, smoothed */
    bool drawn;
};

#define AUTO_PROGRESS AUTO(progress_clear)

struct progress progress_start(const char *verb);
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
/* Takes the bar off the screen. */
void progress_clear(struct progress *progress);
