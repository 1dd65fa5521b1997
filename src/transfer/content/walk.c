#include "transfer/content/walk.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    /* Milliseconds within which a second change could get the same time as the first. */
    FINE_CLOCK_TICK = 20,
    COARSE_CLOCK_TICK = 2000,
    RECENT = 10000,
};

#define BILLION INT64_C(1000000000)

struct walk {
    struct listing *listing;
    const struct walk_visitor *visitor;
    void *context;
};

int64_t nanoseconds_of(struct timespec time)
{
    int64_t limit = INT64_MAX / BILLION - 1;
    return MAX(MIN((int64_t)time.tv_sec, limit), -limit) * BILLION + time.tv_nsec;
}

struct timespec timespec_of(int64_t nanoseconds)
{
    int64_t rest = nanoseconds % BILLION;
    return (struct timespec){nanoseconds / BILLION - (rest < 0), rest < 0 ? rest + BILLION : rest};
}

/* No program can set the time of the last change, so it gives away an edit that kept size and mtime. */
static void describe_file(struct entry *entry, const struct stat *info)
{
    entry->size = (uint64_t)info->st_size;
    entry->mtime = nanoseconds_of(info->st_mtim);
    int64_t changed = nanoseconds_of(info->st_ctim), age = clock_wall() - changed / 1000000;
    int64_t facts[] = {info->st_size, entry->mtime, changed, (int64_t)info->st_ino};
    if (age > (info->st_ctim.tv_nsec ? FINE_CLOCK_TICK : COARSE_CLOCK_TICK))
        entry->stamp = XXH3_64bits(facts, sizeof facts) | 1;
    entry->recent = age < RECENT;
}

struct entry *walk_add(struct listing *listing, const struct walk_step *step)
{
    mode_t mode = step->info->st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return NULL;
    struct entry *entry = listing_add(listing, &(struct entry){.mode = mode & 0777}, step->path);
    if (S_ISREG(mode)) {
        describe_file(entry, step->info);
    } else if (S_ISDIR(mode)) {
        entry->kind = ENTRY_FOLDER;
    } else {
        char target[PATH_MAX + 1];
        ssize_t length = readlinkat(step->dir, step->name, target, sizeof target - 1);
        entry->failure = length < 0 ? errno : 0;
        target[MAX(length, 0)] = '\0';
        entry->kind = ENTRY_LINK;
        entry_set_target(entry, target);
    }
    return entry;
}

static int walk_folder(const struct walk *walk, int dir, const char *path, struct error *err);

static void descend(const struct walk *walk, const struct walk_step *step, enum walk_choice choice)
{
    struct listing *listing = walk->listing;
    size_t own = listing->count - 1;
    struct error why;
    AUTO_CLOSE int dir = openat(step->dir, step->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0)
        listing->entries[own].failure = errno;
    else if (walk_folder(walk, dir, step->path, &why) < 0)
        listing->entries[own].failure = why.code;
    else if (choice == WALK_THROUGH && listing->count == own + 1)
        entry_release(&listing->entries[--listing->count]);
}

static void visit(const struct walk *walk, int dir, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != ENOENT)
            listing_add(walk->listing, &(struct entry){.failure = errno}, path);
        return;
    }
    struct walk_step step = {dir, name, path, &info};
    enum walk_choice choice = walk->visitor->choose ? walk->visitor->choose(walk->context, &step) : WALK_TAKE;
    if (choice != WALK_SKIP && walk_add(walk->listing, &step) && S_ISDIR(info.st_mode))
        descend(walk, &step, choice);
}

static int walk_folder(const struct walk *walk, int dir, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (dir_list(dir, ".", &names, err) < 0)
        return -1;
    if (walk->visitor->enter)
        walk->visitor->enter(walk->context, dir, path, &names);
    for (size_t i = 0; i < names.count; i++)
        visit(walk, dir, path, names.items[i]);
    if (walk->visitor->leave)
        walk->visitor->leave(walk->context);
    return 0;
}

int walk_tree(struct listing *listing, const char *folder, const struct walk_visitor *visitor, void *context,
              struct error *err)
{
    static const struct walk_visitor everything = {0};
    AUTO_CLOSE int dir = dir_open(AT_FDCWD, folder, err);
    if (dir < 0)
        return -1;
    struct walk walk = {listing, visitor ? visitor : &everything, context};
    return walk_folder(&walk, dir, "", err) < 0 ? error_wrap(err, "in '%s'", folder) : 0;
}

static void make_relative(struct entry *link, const char *top)
{
    AUTO_FREE char *real = realpath(link->target, NULL);
    const char *inside = path_below(link->target, top);
    if (!inside && real)
        inside = path_below(real, top);
    if (!inside)
        return;
    AUTO_BUFFER struct buffer target = {0};
    for (const char *slash = link->path; (slash = strchr(slash, '/')); slash++)
        buffer_add_text(&target, "../");
    inside += strspn(inside, "/");
    buffer_add_text(&target, inside[0] ? inside : ".");
    entry_set_target(link, target.data);
}

void walk_relate_links(struct listing *listing, const char *top)
{
    FOR_EACH (entry, listing->entries, listing->count)
        if (entry->kind == ENTRY_LINK && !entry->failure && entry->target[0] == '/')
            make_relative(entry, top);
}
