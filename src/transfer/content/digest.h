/* Content is named by its SHA-256. */
#pragma once

#include "base/buffer.h"

enum {
    DIGEST_BYTES = 32,
    DIGEST_TEXT_LENGTH = 2 * DIGEST_BYTES,
};

struct digest {
    unsigned char bytes[DIGEST_BYTES];
};

struct digest_text {
    char text[DIGEST_TEXT_LENGTH + 1];
};

struct digest digest_of(struct bytes content);
bool digest_equal(const struct digest *a, const struct digest *b);
bool digest_matches(const struct digest *digest, struct bytes content);
/* In hexadecimal: use as digest_format(d).text within one expression. */
struct digest_text digest_format(const struct digest *digest);

/* From digests to numbers. It starts as {0}. */
struct digest_map {
    struct digest_slot *slots;
    size_t count, capacity;
};

#define AUTO_DIGEST_MAP AUTO(digest_map_release)

/* Replaces any value from before. */
void digest_map_put(struct digest_map *map, const struct digest *key, uint32_t value);
/* `value` may be NULL. */
bool digest_map_get(const struct digest_map *map, const struct digest *key, uint32_t *value);
void digest_map_release(struct digest_map *map);
