/* Replaces secrets in a stream, however they are split between writes. No I/O here. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

#define REDACTED "***"

struct redactor {
    const struct strings *secrets; /* the values, none empty; borrowed */
    struct buffer held;            /* what may be the beginning of one */
};

/*
 * Adds to `secrets` the forms in which a value tends to be printed: without any white space around it, which
 * comes from files and is often stripped or escaped, and each long line of it by itself.
 */
void redactor_learn(struct strings *secrets, const char *value);
/* Appends to `out` whatever is known to be safe. */
void redactor_add(struct redactor *redactor, struct bytes data, struct buffer *out);
/* At the end of the stream: appends what was held, and releases it. */
void redactor_finish(struct redactor *redactor, struct buffer *out);
/* The same for one whole text, for the caller to free. */
char *redact(const struct strings *secrets, const char *text);
