/* muster's own words, which go to stderr, and colour. */
#pragma once

#include "base/error.h"

enum colour {
    COLOUR_RESET,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_BLUE,
    COLOUR_MAGENTA,
    COLOUR_CYAN,
};

/* A terminal that understands escape sequences. */
bool console_is_terminal(int fd);
/* Columns, or 0 if unknown. */
int console_width(int fd);
/* The escape sequence, or "" for a pipe, a dumb terminal or NO_COLOR. */
const char *console_colour(int fd, enum colour colour);

/*
 * Prints "muster: TEXT" and a newline; further lines of the text are indented. Control characters other than
 * the newline are shown as escapes, so users' text cannot drive the terminal.
 */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
void say_warning(const char *format, ...) PRINTF_LIKE(1, 2);
/* The text, then the hint on a line of its own. */
void say_error(const struct error *err);
