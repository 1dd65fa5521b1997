/* What every unit test needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* A new empty folder. Declare it AUTO_SCRATCH to have it removed at the end of the scope. */
char *scratch_new(void);
void scratch_remove(char **path);
#define AUTO_SCRATCH AUTO(scratch_remove)

#define assert_contains(text, part)                                                                          \
    do {                                                                                                     \
        if (!strstr((text), (part)))                                                                         \
            fail_msg("'%s' does not contain '%s'", (text), (part));                                          \
    } while (0)

/* For a call that fills `err`, a struct error in scope. */
#define assert_works(call)                                                                                   \
    do {                                                                                                     \
        if ((call) < 0)                                                                                      \
            fail_msg("%s", err.text);                                                                        \
    } while (0)
