/* What the fetches of one run have put into one folder. It is kept in the run's state folder. */
#pragma once

#include "transfer/content/listing.h"

struct ledger {
    char *folder; /* absolute */
    char *stem;   /* of its own files */
    struct listing files;
    struct listing sources; /* for each of `files`, a link whose target is the host that it came from */
};

int ledger_load(struct ledger *ledger, const char *state, const char *folder, struct error *err);
int ledger_save(const struct ledger *ledger, struct error *err);
/* NULL if that is not known. */
const char *ledger_source(const struct ledger *ledger, const char *path);
/* Adds an entry; ledger_sort has to follow before the next look-up. */
struct entry *ledger_add(struct ledger *ledger, const struct entry *entry, const char *path,
                         const char *source);
void ledger_sort(struct ledger *ledger);
void ledger_release(struct ledger *ledger);

/*
 * For each folder that the run was fetched to, what is still there just as it was fetched. The caller
 * releases each listing, and frees the array.
 */
int ledgers_verify(const char *state, struct listing **intact, size_t *count, struct error *err);
