/* Keeps the store small, beside any runs and other collectors that use it. */
#pragma once

#include "transfer/store/store.h"

/* Drops what no run below `root` uses, and adds its size to *freed. */
int store_collect(const char *root, uint64_t *freed, struct error *err);
/* Joins small packs once launches have left so many that loading them takes time. The packs are loaded. */
int store_tidy(struct store *store, struct error *err);
