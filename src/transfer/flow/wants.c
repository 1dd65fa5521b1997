#include "transfer/flow/wants.h"

#include <errno.h>

#include "base/file.h"
#include "transfer/content/disk.h"

enum {
    PRESENT,
    ASKED_FOR,
    EQUAL_TO_ANOTHER,
};

void wants_reset(struct wants *wants, const struct pieces *pieces, piece_place_fn *place, void *context)
{
    wants_release(wants);
    *wants = (struct wants){.pieces = pieces, .place = place, .context = context};
    wants->state = xcalloc(pieces->count, sizeof *wants->state);
    /* These hold a number plus one, so that 0 ends a chain. */
    wants->next_equal = xcalloc(pieces->count, sizeof *wants->next_equal);
}

void wants_add(struct wants *wants, size_t number)
{
    const struct piece *piece = &wants->pieces->items[number];
    uint32_t first;
    if (digest_map_get(&wants->first, piece->id, &first) && wants->state[first] == ASKED_FOR) {
        wants->state[number] = EQUAL_TO_ANOTHER;
        wants->next_equal[number] = wants->next_equal[first];
        wants->next_equal[first] = (uint32_t)number + 1;
    } else {
        wants->state[number] = ASKED_FOR;
        wants->bytes += piece->length;
        digest_map_put(&wants->first, piece->id, (uint32_t)number);
    }
}

bool wants_lack(const struct wants *wants, size_t number)
{
    return wants->state[number] != PRESENT;
}

static bool asks_for(const struct wants *wants, size_t number)
{
    return wants->pieces && number < wants->pieces->count && wants->state[number] == ASKED_FOR;
}

void wants_bitmap(const struct wants *wants, struct buffer *bitmap)
{
    for (size_t number = 0; wants->bytes && number < wants->pieces->count; number++)
        if (asks_for(wants, number))
            bitmap_set(bitmap, number);
}

static bool step_to_equal(const struct wants *wants, size_t *number)
{
    size_t next = wants->next_equal[*number];
    *number = next - 1;
    return next;
}

static int place_all(struct wants *wants, size_t number, struct bytes content, struct error *err)
{
    wants->bytes -= wants->pieces->items[number].length;
    do {
        if (wants->place(wants->context, number, content, err) < 0)
            return -1;
        wants->state[number] = PRESENT;
    } while (step_to_equal(wants, &number));
    return 0;
}

int wants_deliver(struct wants *wants, size_t number, struct bytes content, struct error *err)
{
    if (!asks_for(wants, number))
        return 0;
    const struct piece *piece = &wants->pieces->items[number];
    if (content.length == piece->length && digest_matches(piece->id, content))
        return place_all(wants, number, content, err);
    error_set(err, "'%s' changed while it was being sent",
              piece->entry ? piece->entry->path : "the list of files");
    err->code = EBADMSG;
    return -1;
}

void wants_abandon(struct wants *wants, size_t number, void (*each)(void *context, size_t number))
{
    if (!asks_for(wants, number))
        return;
    wants->bytes -= wants->pieces->items[number].length;
    do {
        wants->state[number] = PRESENT;
        each(wants->context, number);
    } while (step_to_equal(wants, &number));
}

bool file_holds_piece(int fd, const struct piece *piece, struct buffer *scratch)
{
    buffer_resize(scratch, 0);
    return read_in_passing(fd, piece->offset, piece->length, scratch, NULL) == 0 &&
           scratch->length == piece->length && digest_matches(piece->id, buffer_bytes(scratch));
}

int wants_salvage(struct wants *wants, int dir, const char *name, const struct chunks *chunks,
                  struct error *err)
{
    AUTO_CLOSE int fd = -1;
    AUTO_BUFFER struct buffer content = {0};
    uint64_t offset = 0;
    FOR_EACH (chunk, chunks->items, chunks->count) {
        struct piece there = {.id = &chunk->id, .offset = offset, .length = chunk->length};
        uint32_t number;
        offset += chunk->length;
        if (!digest_map_get(&wants->first, &chunk->id, &number) || !asks_for(wants, number))
            continue;
        if (fd < 0 && (fd = openat(dir, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
            return 0;
        if (file_holds_piece(fd, &there, &content) &&
            place_all(wants, number, buffer_bytes(&content), err) < 0)
            return -1;
    }
    return 0;
}

void wants_release(struct wants *wants)
{
    free(wants->state);
    free(wants->next_equal);
    digest_map_release(&wants->first);
    *wants = (struct wants){0};
}
