/* Reads stored task output in the order it arrived, while it is being written or afterwards. */
#pragma once

#include "journal/log_format.h"
#include "journal/state.h"

struct log_filter {
    const char *selector; /* a task or a role; NULL for all */
    int attempt;          /* -1 for all */
};

struct log_reader {
    int dir;                       /* the run's folder, borrowed */
    const struct run_state *state; /* for the tasks' names, borrowed */
    struct log_filter filter;
    uint64_t position; /* entries of the index that are behind us; a reader can be made again from it */
    uint64_t limit;
    struct log_start *starts;
    size_t start_count;
    int64_t doubted_since;
};

/* How many entries the index has now. */
int log_reader_count(struct log_reader *reader, uint64_t *count, struct error *err);
/* Skips all but each task's last `lines` lines within the first `count` entries. */
int log_reader_keep_last(struct log_reader *reader, uint64_t count, uint64_t lines, struct error *err);
/*
 * Appends encoded pieces to `out` until about `budget` bytes or the entry `count`. Pieces that were dropped
 * or damaged are left out, which shows as a jump in the offsets. Returns 1 if the next entry may merely not
 * have reached this host yet, unless the log is `settled`; 0 otherwise.
 */
int log_reader_read(struct log_reader *reader, uint64_t count, bool settled, size_t budget,
                    struct buffer *out, struct error *err);
void log_reader_release(struct log_reader *reader);
