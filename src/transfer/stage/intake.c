#include "transfer/stage/intake.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/parallel.h"
#include "transfer/store/fill.h"
#include "transfer/store/pins.h"

enum {
    WRITE_BATCH = 16,
    LOOK_BATCH = 256,
};

struct arrival {
    const struct piece *piece;
    char *content;
};

/* Sessions that have left something below incoming/. */
struct leftovers {
    struct strings dead, alive;
};

static struct digest object_key(const struct piece *piece)
{
    struct digest key = piece->entry->id;
    uint32_t variant = part_is_shared(piece->part) ? piece->entry->mode : 0;
    put_u32(key.bytes + 8, get_u32(key.bytes + 8) ^ variant);
    return key;
}

static struct store_name partial_of(const char *session, const struct piece *piece)
{
    struct store_name object = object_name(piece->part, piece->entry);
    return partial_name(session, &object);
}

static int open_partial(struct intake *intake, const struct piece *piece, struct error *err)
{
    if (intake->writing == piece->entry && intake->write_fd >= 0)
        return 0;
    if (intake->write_fd >= 0 && close(fd_take(&intake->write_fd)) < 0)
        return error_sys(err, "cannot write");
    struct store_name name = partial_of(intake->store->session, piece);
    intake->writing = piece->entry;
    intake->write_fd = openat(intake->store->dir, name.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return intake->write_fd < 0 ? error_sys(err, "cannot create '%s'", name.text) : 0;
}

static int publish(struct intake *intake, const struct piece *piece, struct error *err)
{
    /* Just verified, so it need not be again when it is copied. */
    ((struct entry *)piece->entry)->fresh = true;
    if (open_partial(intake, piece, err) < 0)
        return -1;
    return object_publish(intake->store, piece->part, piece->entry, &intake->write_fd, err);
}

static int place_chunk(struct intake *intake, const struct piece *piece, struct bytes content,
                       struct error *err)
{
    if (open_partial(intake, piece, err) < 0)
        return -1;
    if ((part_is_shared(piece->part) ? write_ahead : pwrite_all)(intake->write_fd, content, piece->offset,
                                                                 err) < 0)
        return -1;
    struct digest key = object_key(piece);
    uint32_t lacking = 0;
    digest_map_get(&intake->objects, &key, &lacking);
    digest_map_put(&intake->objects, &key, --lacking);
    return lacking ? 0 : publish(intake, piece, err);
}

static int place(void *context, size_t number, struct bytes content, struct error *err)
{
    struct intake *intake = context;
    const struct piece *piece = &intake->pieces.items[number];
    struct packs *packs = &intake->store->packs;
    int rc = 0;
    if (!piece->entry)
        memcpy(intake->encoded.data + piece->offset, content.data, content.length);
    if (!piece->entry || !is_object(piece->part, piece->entry))
        rc = packs_find(packs, piece->id) ? 0 : packs_add(packs, piece->id, content, err);
    else if (entry_is_large(piece->entry))
        rc = place_chunk(intake, piece, content, err);
    else
        *ARRAY_PUSH(intake->arrivals, intake->arrival_count) =
            (struct arrival){piece, xmemdup(content.data, content.length)};
    return rc < 0 ? error_wrap(err, "in '%s'", intake->store->path) : 0;
}

static int write_arrivals(void *context, size_t first, size_t end, struct error *err)
{
    const struct intake *intake = context;
    FOR_EACH (arrival, intake->arrivals + first, end - first) {
        const struct piece *piece = arrival->piece;
        if (object_write(intake->store, piece->part, piece->entry,
                         (struct bytes){arrival->content, piece->length}, err) < 0)
            return -1;
    }
    return 0;
}

/* Creating a file is mostly waiting, above all on a network's disk, so several are created side by side. */
int intake_flush(struct intake *intake, struct error *err)
{
    int rc = parallel_for(intake->arrival_count, WRITE_BATCH, write_arrivals, intake, err);
    while (intake->arrival_count)
        free(intake->arrivals[--intake->arrival_count].content);
    if (rc < 0 || packs_flush(&intake->store->packs, err) < 0)
        return error_wrap(err, "in '%s'", intake->store->path);
    return 0;
}

int intake_begin(struct intake *intake, struct store *store, struct bytes outline, struct error *err)
{
    *intake = (struct intake){.store = store, .write_fd = -1, .read_fd = -1, .pack_reader = PACK_READER};
    if (!chunks_decode(&intake->outline, outline) || chunks_length(&intake->outline) > UINT32_MAX)
        return error_set(err, "received a damaged message");
    pieces_add_chunks(&intake->pieces, &intake->outline, NULL, NULL);
    wants_reset(&intake->wants, &intake->pieces, place, intake);
    buffer_reserve(&intake->encoded, chunks_length(&intake->outline));
    intake->offsets = xcalloc(intake->pieces.count, sizeof *intake->offsets);
    bool pack_removed = false;
    for (size_t number = 0; number < intake->pieces.count; number++) {
        const struct piece *piece = &intake->pieces.items[number];
        intake->offsets[number] = piece->offset;
        if (!packs_read(&store->packs, &intake->pack_reader, piece->id, &intake->encoded)) {
            wants_add(&intake->wants, number);
            pack_removed |= packs_find(&store->packs, piece->id) != NULL;
        }
        buffer_resize(&intake->encoded, piece->offset + piece->length);
    }
    pack_reader_release(&intake->pack_reader);
    return pack_removed ? store_load_packs(store, err) : 0;
}

static void find_leftovers(const struct store *store, struct leftovers *leftovers)
{
    AUTO_STRINGS struct strings sessions = {0};
    dir_list(store->dir, STORE_INCOMING, &sessions, NULL);
    for (size_t i = 0; i < sessions.count; i++)
        if (!text_is(sessions.items[i], store->session))
            strings_add(store_session_alive(store, sessions.items[i]) ? &leftovers->alive : &leftovers->dead,
                        sessions.items[i]);
}

/* Takes over what an interrupted transfer received of the object. Returns a descriptor, or -1. */
static int adopt_partial(const struct store *store, const struct strings *dead, const struct piece *piece)
{
    struct store_name own = partial_of(store->session, piece);
    for (size_t i = 0; i < dead->count; i++) {
        if (renameat(store->dir, partial_of(dead->items[i], piece).text, store->dir, own.text) == 0) {
            mode_set(store->dir, own.text, 0600);
            return openat(store->dir, own.text, O_RDONLY | O_CLOEXEC);
        }
    }
    return -1;
}

static int survey_object(struct intake *intake, size_t first, const struct strings *dead, struct error *err)
{
    const struct piece *pieces = &intake->pieces.items[first];
    const struct entry *entry = pieces->entry;
    struct digest key = object_key(pieces);
    if (digest_map_get(&intake->objects, &key, NULL))
        return 0;
    AUTO_CLOSE int partial = entry_is_large(entry) ? adopt_partial(intake->store, dead, pieces) : -1;
    AUTO_BUFFER struct buffer scratch = {0};
    uint32_t lacking = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < entry_piece_count(entry); i++) {
        if (partial >= 0 && file_holds_piece(partial, &pieces[i], &scratch))
            continue;
        wants_add(&intake->wants, first + i);
        bytes += pieces[i].length;
        lacking++;
    }
    demand_add(&intake->demand, bytes);
    digest_map_put(&intake->objects, &key, lacking);
    return lacking ? 0 : publish(intake, pieces, err);
}

struct lookup {
    const struct store *store;
    const struct part *part;
    bool *present; /* for each entry */
};

static int look_up(void *context, size_t first, size_t end, struct error *err)
{
    const struct lookup *lookup = context;
    for (size_t i = first; i < end; i++) {
        const struct entry *entry = &lookup->part->listing.entries[i];
        lookup->present[i] = !entry->size || (is_object(lookup->part, entry)
                                                  ? object_present(lookup->store, lookup->part, entry)
                                                  : packs_find(&lookup->store->packs, &entry->id) != NULL);
    }
    return 0;
}

static int survey_part(struct intake *intake, const struct part *part, size_t *number,
                       const struct strings *dead, struct error *err)
{
    size_t index = (size_t)(part - intake->manifest.parts);
    struct shared_tree *tree = &intake->trees[index];
    bool withheld = bitmap_has(buffer_bytes(&intake->withheld), index);
    if (part_is_shared(part)) {
        tree->name = tree_name(part);
        tree->intact = tree_intact(intake->store, part, &tree->name);
    }
    bool settled = tree->intact || withheld;
    AUTO_FREE bool *present = xcalloc(part->listing.count, sizeof *present);
    if (!settled)
        parallel_for(part->listing.count, LOOK_BATCH, look_up, &(struct lookup){intake->store, part, present},
                     NULL);
    FOR_EACH (entry, part->listing.entries, part->listing.count) {
        size_t first = *number;
        *number += entry_piece_count(entry);
        if (!part_is_shared(part))
            demand_add(&intake->demand, entry->size);
        if (settled || present[entry - part->listing.entries])
            continue;
        if (is_object(part, entry)) {
            if (survey_object(intake, first, dead, err) < 0)
                return -1;
        } else {
            wants_add(&intake->wants, first);
            intake->demand.bytes += entry->size;
        }
    }
    return 0;
}

/* Other versions of a large file, and what other sessions are receiving, may hold chunks that are missing. */
static int salvage(struct intake *intake, const struct strings *alive, struct error *err)
{
    const struct store *store = intake->store;
    bool large_missing = false;
    FOR_EACH (piece, intake->pieces.items, intake->pieces.count) {
        if (!piece->entry || piece->offset || !entry_is_large(piece->entry))
            continue;
        struct digest key = object_key(piece);
        if (!digest_map_get(&intake->objects, &key, NULL))
            continue;
        large_missing = true;
        for (size_t i = 0; i < alive->count; i++)
            if (wants_salvage(&intake->wants, store->dir, partial_of(alive->items[i], piece).text,
                              &piece->entry->chunks, err) < 0)
                return -1;
    }
    AUTO_STRINGS struct strings recipes = {0};
    if (large_missing)
        dir_list(store->dir, STORE_RECIPES, &recipes, NULL);
    for (size_t i = 0; i < recipes.count && intake->wants.bytes; i++) {
        AUTO_CHUNKS struct chunks chunks = {0};
        struct store_name object;
        if (recipe_read(store, recipes.items[i], &chunks, &object) &&
            wants_salvage(&intake->wants, store->dir, object.text, &chunks, err) < 0)
            return -1;
    }
    return 0;
}

static int pin(struct intake *intake, const char *folder, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, FOLDER_MANIFEST);
    if (manifest_decode(&intake->manifest, buffer_bytes(&intake->encoded), err) < 0)
        return -1;
    intake->trees = xcalloc(intake->manifest.count, sizeof *intake->trees);
    pieces_add_manifest(&intake->pieces, &intake->manifest);
    return file_publish(AT_FDCWD, path, buffer_bytes(&intake->encoded), err);
}

static int survey(struct intake *intake, const struct leftovers *leftovers, struct error *err)
{
    wants_reset(&intake->wants, &intake->pieces, place, intake);
    digest_map_release(&intake->objects);
    intake->demand = (struct demand){0};
    size_t number = intake->outline.count;
    FOR_EACH (part, intake->manifest.parts, intake->manifest.count)
        if (survey_part(intake, part, &number, &leftovers->dead, err) < 0)
            return -1;
    if (demand_check(&intake->demand, intake->store->dir, intake->store->path, err) < 0) {
        intake->demand = (struct demand){0};
        return -1;
    }
    return salvage(intake, &leftovers->alive, err);
}

int intake_survey(struct intake *intake, const char *folder, struct error *err)
{
    pack_reader_release(&intake->pack_reader);
    fd_close(&intake->read_fd);
    if ((intake->trees ? store_load_packs(intake->store, err) : pin(intake, folder, err)) < 0)
        return -1;
    struct leftovers leftovers = {0};
    find_leftovers(intake->store, &leftovers);
    int rc = survey(intake, &leftovers, err);
    strings_release(&leftovers.dead);
    strings_release(&leftovers.alive);
    return intake_flush(intake, rc < 0 ? &(struct error){0} : err) < 0 ? -1 : rc;
}

static bool read_object(struct intake *intake, const struct piece *piece, struct buffer *out)
{
    if (intake->reading != piece->entry || intake->read_fd < 0) {
        const struct store *store = intake->store;
        fd_close(&intake->read_fd);
        intake->reading = piece->entry;
        if (entry_is_large(piece->entry))
            intake->read_fd =
                openat(store->dir, partial_of(store->session, piece).text, O_RDONLY | O_CLOEXEC);
        if (intake->read_fd < 0)
            intake->read_fd =
                openat(store->dir, object_name(piece->part, piece->entry).text, O_RDONLY | O_CLOEXEC);
    }
    return intake->read_fd >= 0 && pread_some(intake->read_fd, piece->offset, piece->length, out, NULL) == 0;
}

enum piece_state intake_read(struct intake *intake, size_t number, bool surveying, struct buffer *out)
{
    if (number < intake->outline.count) {
        if (!surveying && wants_lack(&intake->wants, number))
            return PIECE_LATER;
        buffer_add(out, intake->encoded.data + intake->offsets[number], intake->outline.items[number].length);
        return PIECE_READY;
    }
    if (surveying || !intake->trees)
        return PIECE_LATER;
    if (number >= intake->pieces.count)
        return PIECE_GONE;
    if (wants_lack(&intake->wants, number))
        return PIECE_LATER;
    const struct piece *piece = &intake->pieces.items[number];
    bool found = is_object(piece->part, piece->entry)
                     ? read_object(intake, piece, out)
                     : packs_read(&intake->store->packs, &intake->pack_reader, piece->id, out);
    return found ? PIECE_READY : PIECE_GONE;
}

void intake_release(struct intake *intake)
{
    if (!intake->store)
        return;
    fd_close(&intake->write_fd);
    fd_close(&intake->read_fd);
    pack_reader_release(&intake->pack_reader);
    digest_map_release(&intake->objects);
    wants_release(&intake->wants);
    pieces_release(&intake->pieces);
    free(intake->trees);
    free(intake->arrivals);
    buffer_release(&intake->unused);
    buffer_release(&intake->withheld);
    free(intake->offsets);
    manifest_release(&intake->manifest);
    buffer_release(&intake->encoded);
    chunks_release(&intake->outline);
    *intake = (struct intake){0};
}
