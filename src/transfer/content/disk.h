/* Writing files where they belong, and knowing beforehand whether they fit. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/*
 * Opens the folder that holds `path`, below `dir` and through no symlink; err->code is ENOTDIR if one, or a
 * file, is in the way. With `create`, missing folders are made. Returns a descriptor for the caller to close.
 */
int parent_open(int dir, const char *path, bool create, struct error *err);
/* Returns whether it worked; some file systems keep no modes, and are usable all the same. */
bool mode_set(int dir, const char *path, mode_t mode);
/*
 * Sets the mode, unless it is 0, and the mtime; then closes the file, which is when NFS reports a full quota.
 */
int file_finish(int *fd, mode_t mode, int64_t mtime, struct error *err);
/* As pread_some, for one pass over a file: far into a huge one, it adds nothing to the page cache. */
int read_in_passing(int fd, uint64_t offset, size_t length, struct buffer *out, struct error *err);
/* Writes part of a file that will be flushed in the end, and has the disk start on it. */
int write_ahead(int fd, struct bytes content, uint64_t offset, struct error *err);

struct demand {
    uint64_t bytes, files;
};

/* Counts a file, rounded up to whole blocks. */
void demand_add(struct demand *demand, uint64_t size);
/* err->code is ENOSPC if it does not fit. `path` names the folder in the message. */
int demand_check(const struct demand *demand, int dir, const char *path, struct error *err);
bool is_out_of_space(const struct error *err);
