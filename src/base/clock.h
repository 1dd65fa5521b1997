/* Time, in milliseconds. */
#pragma once

#include <stdint.h>

#define NEVER INT64_MAX

/* For deadlines: never goes back, and counts while the machine is suspended. */
int64_t clock_now(void);
/* For people: since 1970. */
int64_t clock_wall(void);
