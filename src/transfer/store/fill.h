/*
 * Turns what is in the store into folders. err->code is ESTALE if content turned out to be missing or
 * damaged; it is then no longer in the store, and can be received again.
 */
#pragma once

#include <stdatomic.h>

#include "transfer/store/store.h"

/* Makes `folder` anew, as a copy that a run may change. */
int fill_copy(const struct store *store, const struct part *part, const char *folder,
              const atomic_bool *cancelled, struct error *err);

/* Whether the shared, read-only tree is there and untouched. */
bool tree_intact(const struct store *store, const struct part *part, const struct store_name *tree);
/* Makes it, in place of any that is not. */
int tree_build(const struct store *store, const struct part *part, const struct store_name *tree,
               const atomic_bool *cancelled, struct error *err);
