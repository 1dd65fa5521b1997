#include "transfer/fetch/ledger.h"

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/scan.h"
#include "transfer/content/walk.h"

#define FILES_SUFFIX   ".fetched"
#define SOURCES_SUFFIX ".sources"
#define FOLDER_SUFFIX  ".folder"

int ledger_load(struct ledger *ledger, const char *state, const char *folder, struct error *err)
{
    struct digest name = digest_of(bytes_of(folder));
    *ledger = (struct ledger){xstrdup(folder), xasprintf("%s/%.16s", state, digest_format(&name).text)};
    AUTO_FREE char *files = xasprintf("%s" FILES_SUFFIX, ledger->stem);
    AUTO_FREE char *sources = xasprintf("%s" SOURCES_SUFFIX, ledger->stem);
    return listing_load(&ledger->files, files, err) < 0 ? -1 : listing_load(&ledger->sources, sources, err);
}

int ledger_save(const struct ledger *ledger, struct error *err)
{
    AUTO_FREE char *files = xasprintf("%s" FILES_SUFFIX, ledger->stem);
    AUTO_FREE char *sources = xasprintf("%s" SOURCES_SUFFIX, ledger->stem);
    AUTO_FREE char *folder = xasprintf("%s" FOLDER_SUFFIX, ledger->stem);
    if (file_publish(AT_FDCWD, folder, bytes_of(ledger->folder), err) < 0 ||
        listing_save(&ledger->sources, sources, err) < 0)
        return -1;
    return listing_save(&ledger->files, files, err);
}

const char *ledger_source(const struct ledger *ledger, const char *path)
{
    const struct entry *source = listing_find(&ledger->sources, path);
    return source ? source->target : NULL;
}

struct entry *ledger_add(struct ledger *ledger, const struct entry *entry, const char *path,
                         const char *source)
{
    if (source)
        entry_set_target(listing_add(&ledger->sources, &(struct entry){.kind = ENTRY_LINK}, path), source);
    return listing_add(&ledger->files, entry, path);
}

void ledger_sort(struct ledger *ledger)
{
    listing_sort(&ledger->files);
    listing_sort(&ledger->sources);
}

void ledger_release(struct ledger *ledger)
{
    listing_release(&ledger->files);
    listing_release(&ledger->sources);
    free(ledger->folder);
    free(ledger->stem);
    *ledger = (struct ledger){0};
}

static bool is_as_fetched(const struct entry *here, void *context)
{
    const struct ledger *ledger = context;
    return !here->failure && entry_same(here, listing_find(&ledger->files, here->path));
}

static void find_intact(struct ledger *ledger, struct listing *intact)
{
    AUTO_CLOSE int dir = dir_open(AT_FDCWD, ledger->folder, NULL);
    struct stat info;
    FOR_EACH (entry, ledger->files.entries, ledger->files.count)
        if (dir >= 0 && fstatat(dir, entry->path, &info, AT_SYMLINK_NOFOLLOW) == 0)
            walk_add(intact, &(struct walk_step){dir, entry->path, entry->path, &info});
    scan_files(intact, ledger->folder, &ledger->files, NULL);
    listing_filter(intact, is_as_fetched, ledger);
}

int ledgers_verify(const char *state, struct listing **intact, size_t *count, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, state, &names, NULL);
    FOR_EACH (name, names.items, names.count) {
        if (!text_ends(*name, FOLDER_SUFFIX))
            continue;
        AUTO_FREE char *path = path_join(state, *name);
        AUTO_BUFFER struct buffer folder = {0};
        AUTO(ledger_release) struct ledger ledger = {0};
        if (file_read(AT_FDCWD, path, 1 << 20, &folder, err) < 0 ||
            ledger_load(&ledger, state, buffer_text(&folder), err) < 0)
            return -1;
        find_intact(&ledger, ARRAY_PUSH(*intact, *count));
    }
    return 0;
}
