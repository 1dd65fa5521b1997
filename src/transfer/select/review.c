#include "transfer/select/review.h"

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/walk.h"

enum {
    NAMED_AT_MOST = 5,
    SURPRISING_BYTES = 100 << 20,
    SURPRISING_FILES = 20000,
    LINK_DEPTH_LIMIT = 40,
};

static char *name_some(const struct strings *names)
{
    AUTO_BUFFER struct buffer out = {0};
    for (size_t i = 0; i < MIN(names->count, NAMED_AT_MOST); i++) {
        AUTO_FREE char *name = text_printable(names->items[i]);
        buffer_printf(&out, "%s%s", i ? ", " : "", name);
    }
    if (names->count > NAMED_AT_MOST)
        buffer_printf(&out, " and %zu more", names->count - NAMED_AT_MOST);
    return buffer_take(&out);
}

/*
 * Walks `way` from the folder `at` as a host will, through the listing's own links. Returns false if it
 * leaves the tree; a loop never does.
 */
static bool follow(const struct listing *listing, struct strings *at, const char *way, int *links_left)
{
    if (way[0] == '/')
        return false;
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, way, '/');
    for (size_t i = 0; i<names.count && * links_left> 0; i++) {
        if (text_is(names.items[i], "..")) {
            if (!at->count)
                return false;
            strings_remove(at, at->count - 1);
        } else if (!text_is(names.items[i], ".")) {
            strings_add(at, names.items[i]);
            AUTO_FREE char *path = strings_join(at, "/");
            const struct entry *entry = listing_find(listing, path);
            if (!entry || entry->kind != ENTRY_LINK)
                continue;
            strings_remove(at, at->count - 1);
            --*links_left;
            if (!follow(listing, at, entry->target, links_left))
                return false;
        }
    }
    return true;
}

void review_links(struct part *part, struct strings *notices)
{
    AUTO_STRINGS struct strings leaving = {0};
    walk_relate_links(&part->listing, part->source);
    FOR_EACH (entry, part->listing.entries, part->listing.count) {
        AUTO_STRINGS struct strings at = {0};
        int links_left = LINK_DEPTH_LIMIT;
        if (entry->kind == ENTRY_LINK && !follow(&part->listing, &at, entry->path, &links_left))
            strings_addf(&leaving, "%s -> %s", entry->path, entry->target);
    }
    if (!leaving.count)
        return;
    AUTO_FREE char *names = name_some(&leaving);
    strings_addf(notices,
                 "%zu symlink%s outside '%s': %s\n"
                 "only the link is shipped; to ship what it points to, name that under `data`",
                 leaving.count, leaving.count == 1 ? " leads" : "s lead", part->source, names);
}

void review_size(const struct part *part, struct strings *notices)
{
    const struct listing *listing = &part->listing;
    uint64_t bytes = listing_bytes(listing);
    size_t files = listing_files(listing);
    if (bytes < SURPRISING_BYTES && files < SURPRISING_FILES)
        return;
    const struct entry *top = listing->entries, *heaviest = top;
    uint64_t weight = 0, most = 0;
    FOR_EACH (entry, listing->entries, listing->count) {
        if (!strchr(entry->path, '/')) {
            top = entry;
            weight = 0;
        }
        weight += bytes >= SURPRISING_BYTES ? entry->size : entry->kind != ENTRY_FOLDER;
        if (weight > most) {
            most = weight;
            heaviest = top;
        }
    }
    if (!heaviest)
        return;
    AUTO_FREE char *share = bytes >= SURPRISING_BYTES ? xstrdup(format_size(most).text)
                                                      : xasprintf("%llu", (unsigned long long)most);
    strings_addf(notices,
                 "the code in '%s' is large: %s in %zu file%s, %s of them in '%s'\n"
                 "every run gets a copy of it; name data sets under `data`, and list the rest under `ignore`",
                 part->source, format_size(bytes).text, files, plural(files), share, heaviest->path);
}

static bool is_well_known(const char *name)
{
    return name[0] == '.' || text_is(name, "__pycache__") || text_is(name, "node_modules") ||
           text_ends(name, ".egg-info");
}

void review_omissions(const struct omissions *omitted, struct strings *notices)
{
    AUTO_STRINGS struct strings folders = {0};
    FOR_EACH (omission, omitted->items, omitted->count)
        if (omission->ignored_folder && !strchr(omission->path, '/') && !is_well_known(omission->path))
            strings_addf(&folders, "%s/", omission->path);
    if (!folders.count)
        return;
    AUTO_FREE char *names = name_some(&folders);
    strings_addf(notices, "ignored by git, and so not shipped: %s\nif the job reads %s, name it under `data`",
                 names, folders.count == 1 ? "it" : "one");
}
