/*
 * The gate's half of fetching: finds what a run has created or changed, and sends what the client asks for.
 */
#pragma once

#include "transfer/flow/messages.h"

/* What the logs are called among the outputs. */
#define FETCHED_LOGS "muster-logs"

struct outputs;

/* Tells the client which storage domain this host belongs to. */
int outputs_locate(struct link *link, const char *root, const json_t *request, struct error *err);
/* Sends the manifest of the outputs. `link` is borrowed. */
struct outputs *outputs_list(struct link *link, const char *root, const json_t *request, struct error *err);
int outputs_want(struct outputs *outputs, const struct message *want, struct error *err);
void outputs_pump(struct outputs *outputs);
/* Sets *outputs to NULL, which it may already be. */
void outputs_free(struct outputs **outputs);
