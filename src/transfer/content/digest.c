#include "transfer/content/digest.h"

/* The EVP functions that replace these would add megabytes and dlopen to the binary. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

struct digest_slot {
    struct digest key;
    uint32_t value_plus_one; /* 0: the slot is free */
};

struct digest digest_of(struct bytes content)
{
    struct digest digest;
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, content.data, content.length);
    SHA256_Final(digest.bytes, &state);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0;
}

bool digest_matches(const struct digest *digest, struct bytes content)
{
    struct digest actual = digest_of(content);
    return digest_equal(digest, &actual);
}

struct digest_text digest_format(const struct digest *digest)
{
    static const char digits[] = "0123456789abcdef";
    struct digest_text out = {{0}};
    for (size_t i = 0; i < DIGEST_BYTES; i++) {
        out.text[2 * i] = digits[digest->bytes[i] >> 4];
        out.text[2 * i + 1] = digits[digest->bytes[i] & 15];
    }
    return out;
}

static struct digest_slot *slot_for(const struct digest_map *map, const struct digest *key)
{
    size_t mask = map->capacity - 1, at = get_u64(key->bytes) & mask;
    while (map->slots[at].value_plus_one && !digest_equal(&map->slots[at].key, key))
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct digest_map *map)
{
    struct digest_map old = *map;
    map->capacity = MAX(old.capacity * 2, 64);
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    FOR_EACH (slot, old.slots, old.capacity)
        if (slot->value_plus_one)
            *slot_for(map, &slot->key) = *slot;
    free(old.slots);
}

void digest_map_put(struct digest_map *map, const struct digest *key, uint32_t value)
{
    if (map->count * 5 >= map->capacity * 4)
        grow(map);
    struct digest_slot *slot = slot_for(map, key);
    map->count += !slot->value_plus_one;
    *slot = (struct digest_slot){*key, value + 1};
}

bool digest_map_get(const struct digest_map *map, const struct digest *key, uint32_t *value)
{
    uint32_t found = map->count ? slot_for(map, key)->value_plus_one : 0;
    if (found && value)
        *value = found - 1;
    return found;
}

void digest_map_release(struct digest_map *map)
{
    free(map->slots);
    *map = (struct digest_map){0};
}
