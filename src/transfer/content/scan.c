#include "transfer/content/scan.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/file.h"
#include "transfer/content/disk.h"
#include "transfer/content/parallel.h"

enum {
    /* A log or a lock file may be rewritten before it is sent, so recent small files are kept as read. */
    HELD_LIMIT = 16 << 20,
    SMALL_FILES_BATCH = 32,
    /* The flag keeps a file that has just become a pipe from blocking. */
    OPEN_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
};

/* A small file, or a segment of a large one. */
struct task {
    struct entry *entry;
    uint64_t offset;
    struct chunks chunks;
    int failure;
};

struct tasks {
    struct task *items;
    size_t count;
};

struct scan {
    int dir;
    struct tasks small, segments;
    atomic_size_t held;
    _Atomic uint64_t done;
    uint64_t total;
    struct progress *progress;
    pthread_t caller;
};

static void advance(struct scan *scan, size_t bytes)
{
    uint64_t done = atomic_fetch_add(&scan->done, bytes) + bytes;
    if (scan->progress && pthread_equal(pthread_self(), scan->caller))
        progress_update(scan->progress, done, scan->total);
}

static int read_small(struct scan *scan, struct entry *entry, struct buffer *content)
{
    AUTO_CLOSE int fd = openat(scan->dir, entry->path, OPEN_FLAGS);
    if (fd < 0)
        return errno;
    struct error why;
    buffer_resize(content, 0);
    if (pread_some(fd, 0, entry->recent ? CHUNK_MAX : entry->size, content, &why) < 0)
        return why.code;
    entry->size = content->length;
    entry->id = digest_of(buffer_bytes(content));
    if (entry->recent && atomic_fetch_add(&scan->held, entry->size) + entry->size <= HELD_LIMIT)
        entry->held = xmemdup(content->data, content->length);
    advance(scan, content->length);
    return 0;
}

static int read_small_batch(void *context, size_t first, size_t end, struct error *err)
{
    struct scan *scan = context;
    AUTO_BUFFER struct buffer content = {0};
    buffer_reserve(&content, 1);
    FOR_EACH (task, scan->small.items + first, end - first)
        task->entry->failure = read_small(scan, task->entry, &content);
    return 0;
}

static int read_segment(struct scan *scan, struct task *task)
{
    AUTO_CLOSE int fd = openat(scan->dir, task->entry->path, OPEN_FLAGS);
    if (fd < 0)
        return errno;
    AUTO_BUFFER struct buffer window = {0};
    uint64_t at = task->offset, end = MIN(at + CHUNK_SEGMENT, task->entry->size);
    while (at < end) {
        struct error why;
        size_t step = MIN(end - at, 4 * CHUNK_MAX), before = window.length;
        if (read_in_passing(fd, at, step, &window, &why) < 0)
            return why.code;
        if (window.length != before + step)
            return ESTALE;
        at += step;
        buffer_consume(&window, chunks_cut(&task->chunks, buffer_bytes(&window), GRAIN_FILE, at == end));
        advance(scan, step);
    }
    return 0;
}

static int read_segment_batch(void *context, size_t first, size_t end, struct error *err)
{
    struct scan *scan = context;
    FOR_EACH (task, scan->segments.items + first, end - first)
        task->failure = read_segment(scan, task);
    return 0;
}

static void join_segments(const struct tasks *segments)
{
    FOR_EACH (task, segments->items, segments->count) {
        struct entry *entry = task->entry;
        FOR_EACH (chunk, task->chunks.items, task->chunks.count)
            *ARRAY_PUSH(entry->chunks.items, entry->chunks.count) = *chunk;
        chunks_release(&task->chunks);
        entry->failure = entry->failure ? entry->failure : task->failure;
        if (task->offset + CHUNK_SEGMENT >= entry->size)
            entry->id = chunks_digest(&entry->chunks);
    }
}

static void add_tasks(struct scan *scan, struct entry *entry)
{
    struct tasks *tasks = entry_is_large(entry) ? &scan->segments : &scan->small;
    uint64_t offset = 0;
    do
        *ARRAY_PUSH(tasks->items, tasks->count) = (struct task){.entry = entry, .offset = offset};
    while ((offset += CHUNK_SEGMENT) < entry->size);
    scan->total += entry->size;
    entry->fresh = true;
}

static bool recall(struct entry *entry, const struct entry *old)
{
    if (!old || !entry->stamp || old->stamp != entry->stamp || old->size != entry->size)
        return false;
    entry->id = old->id;
    if (old->chunks.count)
        entry->chunks = (struct chunks){
            xmemdup(old->chunks.items, old->chunks.count * sizeof *old->chunks.items), old->chunks.count};
    return true;
}

size_t scan_files(struct listing *listing, const char *folder, const struct listing *known,
                  struct progress *progress)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct scan scan = {.dir = dir, .progress = progress, .caller = pthread_self()};
    FOR_EACH (entry, listing->entries, listing->count)
        if (entry->kind == ENTRY_FILE && !entry->failure && !recall(entry, listing_find(known, entry->path)))
            add_tasks(&scan, entry);
    parallel_for(scan.small.count, SMALL_FILES_BATCH, read_small_batch, &scan, NULL);
    parallel_for(scan.segments.count, 1, read_segment_batch, &scan, NULL);
    join_segments(&scan.segments);
    free(scan.small.items);
    free(scan.segments.items);

    size_t read = 0;
    FOR_EACH (entry, listing->entries, listing->count) {
        if (!entry->fresh)
            continue;
        const struct entry *old = listing_find(known, entry->path);
        entry->fresh = !old || !entry_same(old, entry);
        read++;
        if (entry->failure) {
            entry->size = entry->stamp = 0;
            chunks_release(&entry->chunks);
        }
    }
    return read;
}

void scan_files_cached(struct listing *listing, const char *folder, const char *cache,
                       struct progress *progress)
{
    AUTO_LISTING struct listing known = {0};
    bool ours = listing_load(&known, cache, NULL) == 0;
    size_t read = scan_files(listing, folder, &known, progress);
    listing_release(&known);
    if (read && ours)
        listing_save(listing, cache, NULL);
}

int source_read(struct source_reader *reader, const struct piece *piece, struct buffer *out)
{
    if (piece->entry->held) {
        buffer_add(out, piece->entry->held, piece->length);
        return 0;
    }
    if (reader->part != piece->part) {
        fd_close(&reader->dir);
        reader->part = piece->part;
        reader->dir = open(piece->part->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (reader->entry != piece->entry) {
        fd_close(&reader->fd);
        reader->entry = piece->entry;
        reader->fd = openat(reader->dir, piece->entry->path, OPEN_FLAGS);
    }
    size_t before = out->length;
    if (reader->fd < 0 || read_in_passing(reader->fd, piece->offset, piece->length, out, NULL) < 0)
        return -1;
    return out->length - before == piece->length ? 0 : -1;
}

void source_reader_release(struct source_reader *reader)
{
    fd_close(&reader->fd);
    fd_close(&reader->dir);
    *reader = SOURCE_READER;
}
