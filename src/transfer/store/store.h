/*
 * ROOT/store, which any number of runs and collectors use at once; docs/transfer.md has its layout. Nothing
 * in it relies on locks for being correct. Names here start at the store's folder.
 */
#pragma once

#include <sys/stat.h>

#include "transfer/content/manifest.h"
#include "transfer/store/packs.h"

#define STORE_FOLDER   "store"
#define STORE_INCOMING "incoming"
#define STORE_OBJECTS  "objects"
#define STORE_PACKS    "packs"
#define STORE_RECIPES  "recipes"
#define STORE_RUNTIMES "runtimes"
#define STORE_SETUPS   "setups"
#define STORE_TREES    "trees"

/* The mtime of whatever is finished and shared: 2001-09-09. Any write gives itself away by changing it. */
#define SEAL_TIME INT64_C(1000000000000000000)

/* One user of the store, with a folder of its own below incoming/. */
struct store {
    char *path;
    int dir, packs_dir, lock;
    char *session;
    struct packs packs;
};

#define NO_STORE   ((struct store){.dir = -1, .packs_dir = -1, .lock = -1, .packs = NO_PACKS})
#define AUTO_STORE AUTO(store_close)

/* Creates it if need be. The packs are not loaded yet. */
int store_open(struct store *store, const char *root, struct error *err);
int store_load_packs(struct store *store, struct error *err);
/* Whether the user with that folder below incoming/ may still be at work. */
bool store_session_alive(const struct store *store, const char *session);
/* Removes what this user has half received. Otherwise that stays, for the next one to resume. */
void store_drop_incoming(struct store *store);
void store_close(struct store *store);

struct store_name {
    char text[128];
};

/* Shared and large files are objects; the others lie in packs. */
bool is_object(const struct part *part, const struct entry *entry);
struct store_name object_name(const struct part *part, const struct entry *entry);
/* Where a session assembles the object. */
struct store_name partial_name(const char *session, const struct store_name *object);
struct store_name tree_name(const struct part *part);

/* Whether a file or folder looks as it did when it was sealed. */
bool is_sealed(const struct stat *info, const struct entry *entry, mode_t mode);
bool object_present(const struct store *store, const struct part *part, const struct entry *entry);
int object_write(const struct store *store, const struct part *part, const struct entry *entry,
                 struct bytes content, struct error *err);
/* Seals the session's partial file, which `fd` is open on and which is complete, and makes it the object. */
int object_publish(const struct store *store, const struct part *part, const struct entry *entry, int *fd,
                   struct error *err);
/* The chunks of the large object that a file in recipes/ stands for, and its name. */
bool recipe_read(const struct store *store, const char *file, struct chunks *chunks,
                 struct store_name *object);
