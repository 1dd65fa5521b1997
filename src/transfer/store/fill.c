#include "transfer/store/fill.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/disk.h"
#include "transfer/content/parallel.h"
#include "transfer/content/walk.h"
#include "transfer/flow/wants.h"

enum {
    BATCH = 128,
    COPY_STEP = 64 << 20,
    TREE_MODE = 0555,
};

struct filling {
    const struct store *store;
    const struct part *part;
    int dir;
    const atomic_bool *cancelled;
    atomic_bool spoiled; /* the rest goes on, so that one pass finds all that is wrong */
};

/* False if the kernel cannot do it. It shares the blocks where the file system can. */
static bool copy_unseen(const struct filling *filling, int from, int to, uint64_t size)
{
    off_t in = 0, out = 0;
    while ((uint64_t)in < size)
        if (*filling->cancelled || copy_file_range(from, &in, to, &out, COPY_STEP, 0) <= 0)
            return false;
    return true;
}

static int copy_object(struct filling *filling, const struct entry *entry, int to, struct buffer *scratch,
                       struct error *err)
{
    struct store_name object = object_name(filling->part, entry);
    AUTO_CLOSE int from = openat(filling->store->dir, object.text, O_RDONLY | O_CLOEXEC);
    if (from >= 0 && entry->fresh && copy_unseen(filling, from, to, entry->size))
        return 0;
    struct chunk whole = {entry->id, (uint32_t)entry->size};
    struct chunks chunks = entry_is_large(entry) ? entry->chunks : (struct chunks){&whole, 1};
    uint64_t offset = 0;
    FOR_EACH (chunk, chunks.items, chunks.count) {
        struct piece piece = {.id = &chunk->id, .offset = offset, .length = chunk->length};
        if (*filling->cancelled)
            return error_set(err, "interrupted");
        if (from < 0 || !file_holds_piece(from, &piece, scratch)) {
            /* With its seal broken it is no object any more, but its sound chunks can still be salvaged. */
            utimensat(filling->store->dir, object.text, NULL, 0);
            filling->spoiled = true;
            return 0;
        }
        if (pwrite_all(to, buffer_bytes(scratch), offset, err) < 0)
            return -1;
        offset += chunk->length;
    }
    return 0;
}

static int write_file(struct filling *filling, const struct entry *entry, struct pack_reader *reader,
                      struct buffer *scratch, struct error *err)
{
    bool shared = part_is_shared(filling->part);
    /* Where there are no hard links, or too many already, a copy will do. */
    if (shared && entry->size &&
        linkat(filling->store->dir, object_name(filling->part, entry).text, filling->dir, entry->path, 0) ==
            0)
        return 0;
    AUTO_CLOSE int fd = openat(filling->dir, entry->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_sys(err, "cannot create it");
    buffer_resize(scratch, 0);
    int rc = 0;
    if (entry->size && is_object(filling->part, entry))
        rc = copy_object(filling, entry, fd, scratch, err);
    else if (entry->size && !packs_read(&filling->store->packs, reader, &entry->id, scratch))
        filling->spoiled = true;
    else
        rc = write_all(fd, buffer_bytes(scratch), err);
    return rc < 0 ? -1 : file_finish(&fd, entry->mode, shared ? SEAL_TIME : entry->mtime, err);
}

static int write_batch(void *context, size_t first, size_t end, struct error *err)
{
    struct filling *filling = context;
    AUTO_PACK_READER struct pack_reader reader = PACK_READER;
    AUTO_BUFFER struct buffer scratch = {0};
    if (*filling->cancelled)
        return error_set(err, "interrupted");
    FOR_EACH (entry, filling->part->listing.entries + first, end - first) {
        if (entry->kind == ENTRY_FILE && write_file(filling, entry, &reader, &scratch, err) < 0)
            return error_wrap(err, "'%s'", entry->path);
        if (entry->kind == ENTRY_LINK && symlinkat(entry->target, filling->dir, entry->path) < 0)
            return error_sys(err, "cannot create the link '%s'", entry->path);
    }
    return 0;
}

static void seal_folder(int dir, const char *path)
{
    utimensat(dir, path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, timespec_of(SEAL_TIME)}, 0);
}

/* Every parent is one of the folders made here first, so no path leads through a link. */
static int fill(const struct store *store, const struct part *part, const char *folder,
                const atomic_bool *cancelled, struct error *err)
{
    if (tree_remove(AT_FDCWD, folder, err) < 0 || dir_make(AT_FDCWD, folder, 0755, err) < 0)
        return -1;
    AUTO_CLOSE int dir = dir_open(AT_FDCWD, folder, err);
    if (dir < 0)
        return -1;
    const struct listing *listing = &part->listing;
    FOR_EACH (entry, listing->entries, listing->count)
        if (entry->kind == ENTRY_FOLDER && mkdirat(dir, entry->path, 0700) < 0)
            return error_sys(err, "cannot create the folder '%s/%s'", folder, entry->path);
    struct filling filling = {.store = store, .part = part, .dir = dir, .cancelled = cancelled};
    if (parallel_for(listing->count, BATCH, write_batch, &filling, err) < 0)
        return error_wrap(err, "in '%s'", folder);
    if (filling.spoiled) {
        errno = ESTALE;
        return error_sys(err, "content keeps disappearing from '%s'", store->path);
    }
    for (size_t i = listing->count; i-- > 0;) {
        const struct entry *entry = &listing->entries[i];
        if (entry->kind == ENTRY_FOLDER)
            mode_set(dir, entry->path, entry->mode);
        if (entry->kind == ENTRY_FOLDER && part_is_shared(part))
            seal_folder(dir, entry->path);
    }
    return 0;
}

int fill_copy(const struct store *store, const struct part *part, const char *folder,
              const atomic_bool *cancelled, struct error *err)
{
    if (fill(store, part, folder, cancelled, err) == 0)
        return 0;
    tree_remove(AT_FDCWD, folder, NULL);
    return -1;
}

static int check_batch(void *context, size_t first, size_t end, struct error *err)
{
    const struct filling *tree = context;
    FOR_EACH (entry, tree->part->listing.entries + first, end - first) {
        struct stat info;
        if (fstatat(tree->dir, entry->path, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
            !is_sealed(&info, entry, entry->mode))
            return error_set(err, "'%s' was changed", entry->path);
    }
    return 0;
}

bool tree_intact(const struct store *store, const struct part *part, const struct store_name *tree)
{
    AUTO_CLOSE int dir = dir_open(store->dir, tree->text, NULL);
    struct stat info;
    struct filling checking = {.part = part, .dir = dir};
    return dir >= 0 && fstat(dir, &info) == 0 &&
           is_sealed(&info, &(struct entry){.kind = ENTRY_FOLDER}, TREE_MODE) &&
           parallel_for(part->listing.count, BATCH, check_batch, &checking, NULL) == 0;
}

static int install(const struct store *store, const struct part *part, const struct store_name *tree,
                   const char *draft, struct error *err)
{
    if (renameat(AT_FDCWD, draft, store->dir, tree->text) == 0 || tree_intact(store, part, tree))
        return 0;
    AUTO_FREE char *damaged = xasprintf("%s~~%s", tree->text, store->session);
    renameat(store->dir, tree->text, store->dir, damaged);
    int rc = 0;
    if (renameat(AT_FDCWD, draft, store->dir, tree->text) < 0 && errno != ENOTEMPTY && errno != EEXIST)
        rc = error_sys(err, "cannot create '%s/%s'", store->path, tree->text);
    tree_remove(store->dir, damaged, NULL);
    return rc;
}

int tree_build(const struct store *store, const struct part *part, const struct store_name *tree,
               const atomic_bool *cancelled, struct error *err)
{
    /* Beside its final place, because a read-only folder cannot be moved to another parent. */
    AUTO_FREE char *draft = xasprintf("%s/%s.%s", store->path, tree->text, store->session);
    int rc = fill(store, part, draft, cancelled, err);
    if (rc == 0) {
        chmod(draft, TREE_MODE);
        seal_folder(AT_FDCWD, draft);
        rc = install(store, part, tree, draft, err);
    }
    tree_remove(AT_FDCWD, draft, NULL);
    return rc;
}
