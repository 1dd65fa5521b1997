/*
 * Brings a snapshot into a host's store, from whoever sends it. First comes the manifest, then a survey of
 * what the store lacks, then the content. The manifest's own chunks are the first pieces. Nothing here knows
 * of links.
 */
#pragma once

#include "transfer/content/disk.h"
#include "transfer/flow/feed.h"
#include "transfer/flow/wants.h"
#include "transfer/store/store.h"

struct shared_tree {
    struct store_name name;
    bool intact;
};

struct intake {
    struct store *store;
    struct chunks outline; /* of the encoded manifest */
    uint64_t *offsets;     /* of each chunk in it, for reading while a survey adds to `pieces` */
    struct buffer encoded;
    struct manifest manifest;
    struct shared_tree *trees;      /* for each part, once surveyed */
    struct buffer unused, withheld; /* as in route.h; for the owner to fill */
    struct pieces pieces;
    struct wants wants;
    struct demand demand; /* all that the run will take up */

    struct digest_map objects; /* to the number of pieces that each still lacks */
    struct arrival *arrivals;  /* small objects that have yet to be written */
    size_t arrival_count;
    const struct entry *writing, *reading;
    int write_fd, read_fd;
    struct pack_reader pack_reader;
};

/* The store's packs are loaded. `intake` has to be released even if this fails. */
int intake_begin(struct intake *intake, struct store *store, struct bytes outline, struct error *err);
/*
 * Once the manifest is complete: pins it in the run's `folder`, and finds what is missing. It may be
 * repeated.
 */
int intake_survey(struct intake *intake, const char *folder, struct error *err);
/* To be called after pieces have been delivered to `wants`, and before any is read. */
int intake_flush(struct intake *intake, struct error *err);
/*
 * Reads a piece for another host. During a survey only those of the manifest may be read, with `surveying`.
 */
enum piece_state intake_read(struct intake *intake, size_t number, bool surveying, struct buffer *out);
void intake_release(struct intake *intake);
