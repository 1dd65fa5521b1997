/* Text, lists and mappings that remember where they were written, in a file or in a flag. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

struct origin {
    const char *source; /* a file as the user named it, or a flag */
    int line, column;   /* from 1; 0 in a flag */
};

enum form {
    FORM_TEXT = 1,
    FORM_LIST = 2,
    FORM_MAP = 4,
};

struct entry {
    const struct value *key; /* text; NULL in a list */
    const struct value *value;
};

/* An alias makes two entries share one value, so a value does not change once it is part of another. */
struct value {
    enum form form;
    struct origin at;
    const char *text; /* exactly as typed; NULL unless the form is text */
    struct entry *entries;
    size_t count;
    bool plain;    /* text without quotes */
    bool joined;   /* plain text of several lines that do not look like one command line */
    bool anchored; /* marked &NAME */
    bool unparsed; /* the text of a --set, whose form depends on its key */
    bool draft;    /* made by map_draft */
};

/* Owns values and their text. Starts as {0}. */
struct tree {
    struct value **values;
    size_t count;
    struct strings texts;
};

#define AUTO_TREE AUTO(tree_release)

/* Takes over `text` and returns it. */
const char *tree_keep(struct tree *tree, char *text);
struct value *tree_value(struct tree *tree, enum form form, struct origin at);
struct value *tree_text(struct tree *tree, const char *text, struct origin at);
void tree_release(struct tree *tree);

/* Nothing, or an unquoted null or ~. True for NULL. */
bool value_is_null(const struct value *value);
void value_append(struct value *container, const struct value *key, const struct value *value);
/* A list's items, or anything else as the only item; NULL past the end. A null has no items. */
const struct value *value_item(const struct value *value, size_t index);

/* These three take NULL, and what is no mapping, for an empty mapping. */
const struct entry *map_find(const struct value *map, const char *key);
/* NULL if the key is missing or its value is null. */
const struct value *map_get(const struct value *map, const char *key);
const char *map_text(const struct value *map, const char *key);
/* Adds the keys of a mapping. */
void map_keys(const struct value *map, struct strings *keys);

/* A mapping with the entries of `map` that may be changed: a copy, unless it is such a draft already. */
struct value *map_draft(struct tree *tree, const struct value *map, struct origin at);
/* A new key is recorded as written where its value was. */
void map_put(struct tree *tree, struct value *draft, const char *key, const struct value *value);
void map_remove(struct value *draft, const char *key);

/* "FILE:LINE:COLUMN", or the flag; for the caller to free. */
char *origin_text(struct origin at);
/* Puts the origin in front of an error. */
int origin_prefix(struct origin at, struct error *err);
void origin_warn(struct origin at, struct strings *warnings, const char *format, ...) PRINTF_LIKE(3, 4);

/* Starts an error that names its place. */
#define error_at(at, err, ...) (error_fill((err), __VA_ARGS__), error_result(origin_prefix((at), (err))))
