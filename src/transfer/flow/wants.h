/*
 * The receiver's side: which pieces are missing. Equal ones are asked for once, and none is used unverified.
 */
#pragma once

#include "transfer/content/manifest.h"

/* Puts a verified piece where it belongs. */
typedef int piece_place_fn(void *context, size_t number, struct bytes content, struct error *err);

struct wants {
    const struct pieces *pieces;
    piece_place_fn *place;
    void *context;
    uint64_t bytes; /* still to arrive */

    unsigned char *state;
    uint32_t *next_equal;
    struct digest_map first;
};

/* Nothing is missing at first. `wants` is {0} or was used before. */
void wants_reset(struct wants *wants, const struct pieces *pieces, piece_place_fn *place, void *context);
/* Of equal pieces, the one that was added first is asked for. */
void wants_add(struct wants *wants, size_t number);
bool wants_lack(const struct wants *wants, size_t number);
void wants_bitmap(const struct wants *wants, struct buffer *bitmap);
/* Ignores a piece that is not asked for. err->code is EBADMSG if the content is not the piece's. */
int wants_deliver(struct wants *wants, size_t number, struct bytes content, struct error *err);
/* Stops waiting for a piece and those equal to it, and tells `each` of them. */
void wants_abandon(struct wants *wants, size_t number, void (*each)(void *context, size_t number));
/* Takes whatever is missing from a file that probably consists of `chunks`. */
int wants_salvage(struct wants *wants, int dir, const char *name, const struct chunks *chunks,
                  struct error *err);
void wants_release(struct wants *wants);

/* Whether the piece stands at its offset in `fd`. It is then in `scratch`. */
bool file_holds_piece(int fd, const struct piece *piece, struct buffer *scratch);
