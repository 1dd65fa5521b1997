/* Host lists such as a,b,gpu[01-04,07]. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Adds each name in `text` to `names`. */
int hostlist_expand(const char *text, struct strings *names, struct error *err);
/* The reverse, keeping the order, for the caller to free. */
char *hostlist_compress(const struct strings *names);
