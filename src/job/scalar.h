/* What a piece of text means, given the shape of its key. */
#pragma once

#include "job/keys.h"

/* Whether `value` stands for "not given". True for NULL. */
bool scalar_is_absent(const struct shape *shape, const struct value *value);
/* Checks the text. `number` gets a count, bytes, milliseconds, 0 or 1, a choice's place, or else 0. */
int scalar_read(const struct shape *shape, const char *text, int64_t *number, struct error *err);
