/* The bytes of one message. No I/O here. */
#pragma once

#include "wire/link.h"

enum {
    FRAME_LENGTH_BYTES = 4
};

/* One direction's cipher state. Frames are plain until `enabled`. */
struct cipher {
    bool enabled;
    unsigned char key[LINK_KEY_BYTES];
    uint64_t counter;
};

void frame_encode(struct buffer *out, struct cipher *cipher, const struct message *message);
/*
 * Decodes the frame at the front of `data`, decrypting in place. Returns its size, 0 if it is not all there
 * yet, or -1. The body points into `data`; the caller frees the head.
 */
int64_t frame_decode(char *data, size_t length, struct cipher *cipher, struct message *message,
                     struct error *err);
