/* Hints for a word that is not known. Both set only the error's hint, and return -1. */
#pragma once

#include "job/keys.h"

/* The closest choice, or else all of them. `choices` ends in NULL. */
int suggest_word(const char *word, const char *const *choices, struct error *err);
/* For a key that `shape` lacks: a misspelling, another launcher's word, or a key that belongs elsewhere. */
int suggest_key(const struct shape *shape, const char *word, struct error *err);
