/* A list of owned strings. It starts as {0}; strings_vector gives it in the form that exec takes. */
#pragma once

#include "base/alloc.h"

struct strings {
    char **items;
    size_t count;
};

#define AUTO_STRINGS AUTO(strings_release)

/* Adds a copy. */
void strings_add(struct strings *list, const char *text);
/* Adds `text` itself, which the list will free. */
void strings_adopt(struct strings *list, char *text);
void strings_addf(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);
void strings_add_all(struct strings *list, const struct strings *more);
/* Adds copies from a vector that ends in NULL. */
void strings_add_vector(struct strings *list, const char *const *vector);
/* Adds the pieces of `text` between separators, leaving out empty ones. */
void strings_split(struct strings *list, const char *text, char separator);
void strings_remove(struct strings *list, size_t index);
bool strings_contain(const struct strings *list, const char *text);
/* By bytes. */
void strings_sort(struct strings *list);
char *strings_join(const struct strings *list, const char *separator);
/* Ends in NULL; valid until the list changes. */
const char *const *strings_vector(const struct strings *list);
void strings_release(struct strings *list);

/* An environment is such a list of NAME=VALUE. */
const char *env_get(const struct strings *env, const char *name);
void env_set(struct strings *env, const char *name, const char *value);
void env_setf(struct strings *env, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
void env_unset(struct strings *env, const char *name);
/* Sets every variable of `more`. */
void env_merge(struct strings *env, const struct strings *more);
/* Adds this process's own variables. */
void env_inherit(struct strings *env);
