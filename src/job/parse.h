/* YAML to a tree. Scalars stay text: what they mean depends on their key (job/check.h). */
#pragma once

#include "base/buffer.h"
#include "job/tree.h"

enum {
    MAX_FILE_BYTES = 4 << 20,
    MAX_NESTING = 32,
    MAX_KEYS = 5000, /* in one mapping */
    /* With every alias counted as a copy. */
    MAX_VALUES = 200000,
    MAX_EXPANDED_BYTES = 16 << 20,
};

/* `tree` owns the result. A file without content gives a null value; failure gives NULL. */
const struct value *parse_file(struct tree *tree, const char *name, struct bytes content, struct error *err);
/* The same for the value of a flag: every origin is the flag itself. */
const struct value *parse_flag(struct tree *tree, const char *flag, const char *text, struct error *err);
