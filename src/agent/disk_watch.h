/* Tells the coordinator when the disk under the working directory has filled up. */
#pragma once

#include "agent/site.h"

/* Starts zeroed, apart from `site`. */
struct disk_watch {
    struct site *site;
    int64_t next_look;
    bool looking, reported;
    uint64_t available; /* the worker's while `looking` */
};

/* Looks in the background, every few seconds at most unless it has to be `now`. */
void disk_watch_look(struct disk_watch *watch, bool now);
