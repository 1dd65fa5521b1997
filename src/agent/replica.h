/* An agent's copy of the journal, for when the first host is gone. It is kept as well as the disk allows. */
#pragma once

#include "base/worker.h"
#include "journal/journal.h"

/* Starts zeroed, apart from the first four. */
struct replica {
    struct worker *worker;
    int dir, seat;
    int64_t epoch;
    uint64_t length; /* received */
    /* The worker's. */
    bool open;
    struct segment segment;
    struct buffer unwritten;
};

/* Lines that overlap what is there already are fine. */
void replica_add(struct replica *replica, uint64_t offset, struct bytes lines);
/* After the worker has finished. */
void replica_release(struct replica *replica);
