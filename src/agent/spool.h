/*
 * A stream's bytes from the last one confirmed onwards. The front is in memory; when the coordinator is out
 * of reach the rest goes to a nameless file on a local disk.
 */
#pragma once

#include "base/buffer.h"

enum {
    SPOOL_WINDOW = 256 << 10
};

/* Starts as SPOOL_INIT. */
struct spool {
    uint64_t confirmed;  /* the stream offset of `front` */
    struct buffer front; /* ready to send */
    int file;
    uint64_t file_start, file_end;
    struct buffer overflow; /* comes last: what the file refused */
};

#define SPOOL_INIT                                                                                           \
    {                                                                                                        \
        .file = -1                                                                                           \
    }

void spool_add(struct spool *spool, struct bytes data);
/* Forgets everything before `offset`. */
void spool_confirm(struct spool *spool, uint64_t offset);
uint64_t spool_length(const struct spool *spool);
/* No more should be added until some is confirmed. */
bool spool_full(const struct spool *spool);
void spool_release(struct spool *spool);
