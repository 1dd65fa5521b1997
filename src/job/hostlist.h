/* Host lists such as a,b,gpu[01-04,07]. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum {
    MAX_HOSTS = 50000,
    MAX_HOST_NAME = 400,
};

/*
 * Adds each name in `text` to `names`, up to MAX_HOSTS in all. Brackets that hold a colon are an IPv6 address
 * and stay as they are. On failure `names` may have grown.
 */
int hostlist_expand(const char *text, struct strings *names, struct error *err);
/* The reverse, keeping the order, for the caller to free. */
char *hostlist_compress(const struct strings *names);
