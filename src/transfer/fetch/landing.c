#include "transfer/fetch/landing.h"

#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/disk.h"
#include "transfer/content/scan.h"
#include "transfer/content/walk.h"

enum {
    /* A stamp counts only once the clock has moved on; for a large file that is worth waiting for. */
    STAMP_WAIT = 25,
    WORTH_WAITING_BYTES = 32 << 20,
};

int landing_open(struct landing *landing, const char *to, const char *state, struct error *err)
{
    if (dir_make(AT_FDCWD, to, 0777, err) < 0 || (landing->dir = dir_open(AT_FDCWD, to, err)) < 0 ||
        dir_make(AT_FDCWD, state, 0700, err) < 0)
        return -1;
    if (!(landing->path = realpath(to, NULL)))
        return error_sys(err, "cannot open the folder '%s'", to);
    AUTO_FREE char *lock = path_join(state, "fetch.lock");
    landing->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    flock(landing->lock, LOCK_EX);
    return ledger_load(&landing->ledger, state, landing->path, err);
}

/* Borrowed, until the next call. */
static int parent_of(struct landing *landing, const char *path, bool create, struct error *err)
{
    AUTO_FREE char *folder = xstrndup(path, (size_t)(path_last_name(path) - path));
    if (landing->parent < 0 || !text_is(folder, landing->parent_path)) {
        fd_close(&landing->parent);
        string_set(&landing->parent_path, folder);
        landing->parent = parent_open(landing->dir, path, create, err);
    }
    return landing->parent;
}

enum occupant {
    NOBODY,
    OBSTACLE, /* on the way there */
};

/* One of the above, or a number that changes with whatever is at `path`, which is then added to `found`. */
static uint64_t look(struct landing *landing, const char *path, struct listing *found)
{
    struct error why;
    int parent = parent_of(landing, path, false, &why);
    if (parent < 0)
        return why.code == ENOTDIR ? OBSTACLE : NOBODY;
    struct stat info;
    if (fstatat(parent, path_last_name(path), &info, AT_SYMLINK_NOFOLLOW) < 0)
        return NOBODY;
    if (found && !walk_add(found, &(struct walk_step){parent, path_last_name(path), path, &info}))
        return OBSTACLE;
    int64_t facts[] = {info.st_size, nanoseconds_of(info.st_mtim), nanoseconds_of(info.st_ctim),
                       (int64_t)info.st_ino};
    return XXH3_64bits(facts, sizeof facts) | 2;
}

static bool is_as_fetched(const struct landing *landing, const struct entry *here)
{
    const struct entry *fetched = listing_find(&landing->ledger.files, here->path);
    return !here->failure && here->kind != ENTRY_FOLDER && fetched && entry_same(fetched, here);
}

/* Whether `now` could be `before` with more added. */
static bool has_only_grown(const struct entry *before, const struct entry *now)
{
    size_t settled = before->chunks.count ? before->chunks.count - 1 : 0;
    if (now->size < before->size || now->chunks.count < settled)
        return false;
    return !settled ||
           memcmp(before->chunks.items, now->chunks.items, settled * sizeof *now->chunks.items) == 0;
}

static enum delivery_state judge(const struct landing *landing, const struct delivery *delivery,
                                 const struct entry *here)
{
    if (!here)
        return delivery->occupant == OBSTACLE ? DELIVERY_KEPT : DELIVERY_DUE;
    if (!here->failure && entry_same(here, delivery->entry))
        return DELIVERY_PRESENT;
    if (delivery->barred || !is_as_fetched(landing, here))
        return DELIVERY_KEPT;
    /* Half a checkpoint must not replace a whole one. */
    return delivery->being_written && !has_only_grown(here, delivery->entry) ? DELIVERY_SPOILED
                                                                             : DELIVERY_DUE;
}

static bool stands_as_fetched(struct landing *landing, const char *path)
{
    AUTO_LISTING struct listing here = {0};
    look(landing, path, &here);
    scan_files(&here, landing->path, &landing->ledger.files, NULL);
    return here.count && is_as_fetched(landing, here.entries);
}

/* Moves a fetched file below hosts/HOST/, and notes that in `moved`. */
static bool set_aside(struct landing *landing, const char *path, const char *host, struct ledger *moved)
{
    AUTO_FREE char *aside = path_below_host(host, path);
    if (look(landing, aside, NULL) != NOBODY && !stands_as_fetched(landing, aside))
        return false;
    AUTO_CLOSE int to = parent_open(landing->dir, aside, true, NULL);
    int from = parent_of(landing, path, false, NULL);
    if (to < 0 || from < 0 || renameat(from, path_last_name(path), to, path_last_name(aside)) < 0)
        return false;
    ledger_add(moved, listing_find(&landing->ledger.files, path), aside, host)->stamp = 0;
    return true;
}

/* What `newer` says counts; the rest of the landing's ledger stays. Takes over `newer`. */
static void update_ledger(struct landing *landing, struct ledger *newer)
{
    struct ledger *old = &landing->ledger;
    ledger_sort(newer);
    size_t count = newer->files.count;
    FOR_EACH (entry, old->files.entries, old->files.count)
        if (!listing_find(&(struct listing){newer->files.entries, count}, entry->path))
            ledger_add(newer, entry, entry->path, ledger_source(old, entry->path));
    ledger_sort(newer);
    newer->folder = pointer_take(&old->folder);
    newer->stem = pointer_take(&old->stem);
    ledger_release(old);
    *old = *newer;
}

/*
 * An untouched file from an earlier fetch makes way for a folder, and for the hosts' differing versions of
 * it. One from a host that is out of reach may be the last copy, so it also makes way for another host's, and
 * is never lost.
 */
static void make_way(struct landing *landing, struct deliveries *deliveries, const struct strings *hosts)
{
    struct ledger moved = {0};
    FOR_EACH (delivery, deliveries->items, deliveries->count) {
        const char *path = delivery->own_path, *host = ledger_source(&landing->ledger, path);
        const struct entry *fetched = listing_find(&landing->ledger.files, path);
        bool parted = path != delivery->path, orphan = host && !strings_contain(hosts, host);
        bool displaced = parted || delivery->entry->kind == ENTRY_FOLDER;
        if (!fetched || !(displaced || (orphan && !entry_same(fetched, delivery->entry))) ||
            !stands_as_fetched(landing, path))
            continue;
        if ((parted || orphan) && host && set_aside(landing, path, host, &moved))
            continue;
        if (orphan)
            delivery->barred = !parted;
        else if (parent_of(landing, path, false, NULL) >= 0)
            unlinkat(landing->parent, path_last_name(path), 0);
    }
    update_ledger(landing, &moved);
}

/* Beside the file, and the same each time, so that the next fetch can go on with it. */
static struct short_text draft_name(const struct delivery *delivery)
{
    struct short_text name;
    struct digest id = digest_of(bytes_of(path_last_name(delivery->path)));
    snprintf(name.text, sizeof name.text, ".muster-%.16s.part", digest_format(&id).text);
    return name;
}

static uint64_t drafted_bytes(struct landing *landing, const struct delivery *delivery)
{
    struct stat info;
    int parent = entry_is_large(delivery->entry) ? parent_of(landing, delivery->path, false, NULL) : -1;
    if (parent < 0 || fstatat(parent, draft_name(delivery).text, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    return MIN((uint64_t)info.st_blocks * 512, delivery->entry->size);
}

int landing_judge(struct landing *landing, struct deliveries *deliveries, const struct strings *hosts,
                  struct error *err)
{
    AUTO_LISTING struct listing here = {0};
    AUTO_PROGRESS struct progress progress = progress_start("comparing");
    make_way(landing, deliveries, hosts);
    FOR_EACH (delivery, deliveries->items, deliveries->count)
        delivery->occupant = look(landing, delivery->path, &here);
    scan_files(&here, landing->path, &landing->ledger.files, &progress);
    struct demand demand = {0};
    FOR_EACH (delivery, deliveries->items, deliveries->count) {
        const struct entry *found = listing_find(&here, delivery->path);
        delivery->state = judge(landing, delivery, found);
        if (delivery->state == DELIVERY_DUE)
            demand_add(&demand, delivery->entry->size - drafted_bytes(landing, delivery));
    }
    if (demand_check(&demand, landing->dir, landing->path, err) < 0)
        return error_hint(err, "fetch to another disk with --to, or less with --only");
    return 0;
}

static int open_draft(struct landing *landing, const struct delivery *delivery, struct error *err)
{
    if (landing->writing == delivery && landing->draft >= 0)
        return 0;
    if (landing->draft >= 0 && close(fd_take(&landing->draft)) < 0)
        return error_sys(err, "cannot write");
    int parent = parent_of(landing, delivery->path, true, err);
    if (parent < 0)
        return -1;
    int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    landing->writing = delivery;
    landing->draft = openat(parent, draft_name(delivery).text, flags, 0600);
    if (landing->draft < 0 && unlinkat(parent, draft_name(delivery).text, 0) == 0)
        landing->draft = openat(parent, draft_name(delivery).text, flags, 0600);
    return landing->draft < 0 ? error_sys(err, "cannot create it") : 0;
}

static int finish_draft(struct landing *landing, const struct delivery *delivery, struct error *err)
{
    const struct entry *entry = delivery->entry;
    if (entry->kind == ENTRY_LINK) {
        int parent = parent_of(landing, delivery->path, true, err);
        if (parent < 0)
            return -1;
        unlinkat(parent, draft_name(delivery).text, 0);
        return symlinkat(entry->target, parent, draft_name(delivery).text) < 0
                   ? error_sys(err, "cannot link it")
                   : 0;
    }
    if (open_draft(landing, delivery, err) < 0)
        return -1;
    /* The host's copy may be removed next, so a checkpoint has to be on the disk. */
    if (ftruncate(landing->draft, (off_t)entry->size) < 0 ||
        (entry_is_large(entry) && fdatasync(landing->draft) < 0))
        return error_sys(err, "cannot write");
    return file_finish(&landing->draft, entry->mode, entry->mtime, err);
}

static int publish(struct landing *landing, struct delivery *delivery, struct error *err)
{
    if (finish_draft(landing, delivery, err) < 0)
        return -1;
    /* The user may have been at it while the content was on its way. */
    delivery->state =
        look(landing, delivery->path, NULL) == delivery->occupant ? DELIVERY_WRITTEN : DELIVERY_KEPT;
    struct short_text draft = draft_name(delivery);
    if (delivery->state == DELIVERY_KEPT) {
        unlinkat(landing->parent, draft.text, 0);
    } else if (renameat(landing->parent, draft.text, landing->parent, path_last_name(delivery->path)) < 0) {
        delivery->state = DELIVERY_DUE;
        return error_sys(err, "cannot create it");
    }
    return 0;
}

static int blame(const struct landing *landing, const struct delivery *delivery, struct error *err)
{
    error_wrap(err, "'%s/%s' (%s)", landing->path, delivery->path, format_size(delivery->entry->size).text);
    return is_out_of_space(err) ? error_hint(err, "make room and fetch again, which goes on from here") : -1;
}

static int make_folder(struct landing *landing, struct delivery *delivery, struct error *err)
{
    int parent = parent_of(landing, delivery->path, true, err);
    if (parent < 0)
        return -1;
    if (mkdirat(parent, path_last_name(delivery->path), delivery->entry->mode | 0700) < 0 && errno != EEXIST)
        return error_sys(err, "cannot create it");
    delivery->state = DELIVERY_PRESENT;
    return 0;
}

int landing_begin(struct landing *landing, struct delivery *delivery, struct wants *wants, struct error *err)
{
    const struct entry *entry = delivery->entry;
    bool resumed = drafted_bytes(landing, delivery) && open_draft(landing, delivery, NULL) == 0;
    AUTO_BUFFER struct buffer scratch = {0};
    for (size_t number = delivery->first_piece; number < delivery->first_piece + entry_piece_count(entry);
         number++) {
        if (!resumed || !file_holds_piece(landing->draft, &wants->pieces->items[number], &scratch)) {
            wants_add(wants, number);
            delivery->lacking++;
        }
    }
    if (!delivery->lacking &&
        (entry->kind == ENTRY_FOLDER ? make_folder : publish)(landing, delivery, err) < 0)
        return blame(landing, delivery, err);
    return 0;
}

int landing_salvage(const struct landing *landing, struct wants *wants, struct error *err)
{
    FOR_EACH (entry, landing->ledger.files.entries, landing->ledger.files.count)
        if (wants->bytes && wants_salvage(wants, landing->dir, entry->path, &entry->chunks, err) < 0)
            return -1;
    return 0;
}

int landing_write(struct landing *landing, struct delivery *delivery, uint64_t offset, struct bytes content,
                  struct error *err)
{
    if (delivery->state != DELIVERY_DUE)
        return 0;
    if (open_draft(landing, delivery, err) < 0 || write_ahead(landing->draft, content, offset, err) < 0 ||
        (--delivery->lacking == 0 && publish(landing, delivery, err) < 0))
        return blame(landing, delivery, err);
    return 0;
}

void landing_spoil(struct landing *landing, struct delivery *delivery)
{
    if (delivery->state != DELIVERY_DUE)
        return;
    delivery->state = DELIVERY_SPOILED;
    int parent = parent_of(landing, delivery->path, false, NULL);
    if (parent >= 0)
        unlinkat(parent, draft_name(delivery).text, 0);
}

/* The stamp that spares reading the file next time, if it is still as it was written or judged. */
static uint64_t stamp_of(struct landing *landing, const struct delivery *delivery)
{
    AUTO_LISTING struct listing here = {0};
    uint64_t occupant = look(landing, delivery->path, &here);
    if (!here.count)
        return 0;
    bool untouched = delivery->state == DELIVERY_PRESENT ? occupant == delivery->occupant
                                                         : here.entries->mtime == delivery->entry->mtime;
    return untouched ? here.entries->stamp : 0;
}

int landing_record(struct landing *landing, const struct deliveries *deliveries, struct error *err)
{
    uint64_t written = 0;
    fd_close(&landing->draft);
    FOR_EACH (delivery, deliveries->items, deliveries->count)
        written += delivery->state == DELIVERY_WRITTEN ? delivery->entry->size : 0;
    if (written > WORTH_WAITING_BYTES)
        poll(NULL, 0, STAMP_WAIT);

    struct ledger present = {0};
    FOR_EACH (delivery, deliveries->items, deliveries->count)
        if ((delivery->state == DELIVERY_WRITTEN || delivery->state == DELIVERY_PRESENT) &&
            delivery->entry->kind != ENTRY_FOLDER)
            ledger_add(&present, delivery->entry, delivery->path, delivery->host)->stamp =
                stamp_of(landing, delivery);
    update_ledger(landing, &present);
    return ledger_save(&landing->ledger, err);
}

void landing_close(struct landing *landing)
{
    fd_close(&landing->draft);
    fd_close(&landing->parent);
    fd_close(&landing->dir);
    fd_close(&landing->lock);
    ledger_release(&landing->ledger);
    free(landing->parent_path);
    free(landing->path);
    *landing = NO_LANDING;
}
