/*
 * Conveniences over jansson. The readers take an object and a key, tolerate NULL and wrong types, and give
 * the fallback then, so a message from a peer can be read without checking each step.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/strings.h"

#define AUTO_JSON AUTO(json_decrefp)

/* json_pack for values known to be valid; give users' text through "o" and one of the next two. */
json_t *json_build(const char *format, ...) __attribute__((returns_nonnull));
/* Text for people: invalid UTF-8 is repaired. NULL gives null. */
json_t *json_text(const char *text);
/* Text that must keep its bytes: a string if it is UTF-8, else {"hex": "..."}. NULL gives null. */
json_t *json_exact(const char *text);
json_t *json_exact_list(const struct strings *list);
/* The reverse, for the caller to free; NULL for anything else. */
char *json_to_exact(const json_t *value);

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
bool json_get_bool(const json_t *object, const char *key);
/* Borrowed from `object`. */
const char *json_get_text(const json_t *object, const char *key, const char *fallback);
char *json_get_exact(const json_t *object, const char *key);
void json_get_exact_list(const json_t *object, const char *key, struct strings *list);

/* An error on its way to a peer, and back; the second returns -1. */
json_t *json_from_error(const struct error *err);
int json_to_error(const json_t *value, struct error *err);

/* On one line, without a newline. */
void json_append(struct buffer *out, const json_t *value);
json_t *json_parse(struct bytes text, struct error *err);
json_t *json_read_file(int dir, const char *name, struct error *err);
/* Indented, through file_replace. */
int json_write_file(int dir, const char *name, const json_t *value, struct error *err);
/* Every stored format has a "version": refuses one that is missing or newer than `known`. */
int json_check_version(const json_t *object, int known, const char *what, struct error *err);
