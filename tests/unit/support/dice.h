/* Random numbers that one seed repeats exactly, on any machine. */
#pragma once

#include "base/buffer.h"

struct dice {
    uint64_t state;
};

/* From `low` to `high`, both included. */
int dice_between(struct dice *dice, int64_t low, int64_t high);
bool dice_chance(struct dice *dice, int percent);
/* Appends `length` bytes, drawn from `alphabet`, or from all 256 if it is NULL. */
void dice_fill(struct dice *dice, struct buffer *out, size_t length, const char *alphabet);
