/* Lists a tree on this machine. It never follows a symlink, and reads no file. */
#pragma once

#include <sys/stat.h>

#include "base/strings.h"
#include "transfer/content/listing.h"

enum walk_choice {
    WALK_SKIP,
    WALK_TAKE,
    WALK_THROUGH, /* a folder that is listed only if something in it is */
};

struct walk_step {
    int dir;          /* the folder that holds it */
    const char *name; /* in that folder */
    const char *path; /* from the top */
    const struct stat *info;
};

/* Each function is optional. Sockets, pipes and devices are offered to `choose`, but never listed. */
struct walk_visitor {
    enum walk_choice (*choose)(void *context, const struct walk_step *step);
    /* Around the content of each folder, the top ("") too. */
    void (*enter)(void *context, int dir, const char *path, const struct strings *names);
    void (*leave)(void *context);
};

/* What cannot be read below the top is listed with its `failure`. */
int walk_tree(struct listing *listing, const char *folder, const struct walk_visitor *visitor, void *context,
              struct error *err);
/* Adds one file, folder or link, or nothing for anything else. */
struct entry *walk_add(struct listing *listing, const struct walk_step *step);
/* Makes absolute links that stay below `top` relative, so that they still work in a copy. */
void walk_relate_links(struct listing *listing, const char *top);

int64_t nanoseconds_of(struct timespec time);
struct timespec timespec_of(int64_t nanoseconds);
