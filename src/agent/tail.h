/* The end of a task's output, kept to say why it died. No I/O here. */
#pragma once

#include "base/buffer.h"

/* `recent` starts as {0}, and stays small. */
void tail_add(struct buffer *recent, struct bytes data);
/*
 * The last traceback if it is near the end, else the last lines: as a terminal would show them, without
 * colours or a final newline, and valid UTF-8. For the caller to free.
 */
char *tail_text(const struct buffer *recent);
