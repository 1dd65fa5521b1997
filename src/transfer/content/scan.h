/* Gives the files of a listing their names by content, and reads their pieces afterwards. */
#pragma once

#include "transfer/content/manifest.h"
#include "transfer/content/progress.h"

/*
 * Reads the files below `folder` that `known` does not have with the same stamp, and returns how many. One
 * that cannot be read gets its `failure`, which is ESTALE if it shrank meanwhile. `progress` may be NULL.
 */
size_t scan_files(struct listing *listing, const char *folder, const struct listing *known,
                  struct progress *progress);
/* The same, with what is known kept in the file `cache`, whose loss only costs time. */
void scan_files_cached(struct listing *listing, const char *folder, const char *cache,
                       struct progress *progress);

/* Keeps the last file open. It starts as SOURCE_READER. */
struct source_reader {
    const struct part *part;
    const struct entry *entry;
    int dir, fd;
};

#define SOURCE_READER ((struct source_reader){.dir = -1, .fd = -1})

/* Appends what now stands at the piece's place in its part's source; whoever receives it verifies it. */
int source_read(struct source_reader *reader, const struct piece *piece, struct buffer *out);
void source_reader_release(struct source_reader *reader);
