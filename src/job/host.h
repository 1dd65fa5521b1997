/* One host as a user writes it. */
#pragma once

#include "job/plan.h"

/*
 * Reads [USER@]HOST[:PORT]. An IPv6 address needs brackets only before a port. Whatever passes is safe as an
 * argument of ssh and as a folder's name. On failure `host` is untouched.
 */
int host_parse(struct host *host, const char *text, struct error *err);
