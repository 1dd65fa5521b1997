/* Packed Python environments: a .pex, or an archive of conda-pack's or venv-pack's. */
#pragma once

#include "transfer/store/store.h"

/*
 * Unpacks the archive named `id` unless that was done before. Returns the folder that holds its bin/, to
 * free.
 */
char *runtime_provide(const struct store *store, const struct digest *id, const char *archive,
                      struct error *err);
