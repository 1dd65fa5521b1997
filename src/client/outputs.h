/* Bringing a run's outputs home, as `fetch` and `run --fetch` do. */
#pragma once

#include "client/record.h"

/*
 * Opens the sessions that are not open, copies, and says what it did. `to` may be NULL for muster-runs/RUN.
 * Hosts out of reach make it fail, after it has fetched from the others. `summary` is filled even then, if
 * any host was reached, for the caller to free.
 */
int outputs_fetch(struct client *client, const struct record *record, struct sessions *sessions,
                  const char *to, const struct strings *only, json_t **summary, struct error *err);
