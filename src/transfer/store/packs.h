/*
 * Small pieces lie side by side in packs, so that storing one costs no file of its own. Each pack has one
 * writer, which only appends. Packs are a mere cache: whatever is wrong with one is noticed on reading, and
 * it is dropped.
 */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "transfer/content/digest.h"

struct pack_record {
    struct digest id;
    uint64_t offset, check;
    uint32_t length;
    uint32_t pack; /* an index into `names` */
};

struct packs {
    int dir; /* borrowed */
    struct strings names;
    struct pack_record *records;
    size_t count;
    struct digest_map by_id;

    /* The pack being written is the last of `names`. */
    int data, index;
    uint64_t written;
    struct buffer unwritten_data, unwritten_index;
};

#define NO_PACKS ((struct packs){.dir = -1, .data = -1, .index = -1})

/* Reads every index. New pieces will go to a pack whose name starts with `writer` and a dash. */
int packs_load(struct packs *packs, int dir, const char *writer, struct error *err);
/* Valid until the next packs_add. */
const struct pack_record *packs_find(const struct packs *packs, const struct digest *id);
/* Appends a piece, which can be read once packs_flush has been called. */
int packs_add(struct packs *packs, const struct digest *id, struct bytes content, struct error *err);
int packs_flush(struct packs *packs, struct error *err);
void packs_remove(const struct packs *packs, uint32_t pack);
void packs_release(struct packs *packs);

/* Keeps the last pack open; each thread has its own. It starts as PACK_READER. */
struct pack_reader {
    uint32_t pack;
    int fd;
};

#define PACK_READER      ((struct pack_reader){0, -1})
#define AUTO_PACK_READER AUTO(pack_reader_release)

/* Appends the piece to `out`. False if it is not there; if it is damaged, its pack is removed as well. */
bool packs_read(const struct packs *packs, struct pack_reader *reader, const struct digest *id,
                struct buffer *out);
void pack_reader_release(struct pack_reader *reader);
