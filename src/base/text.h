/* Looking at and presenting text. Whatever returns `char *` gives the caller a string to free. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

bool text_is(const char *a, const char *b); /* either may be NULL */
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
/* A whole decimal number with nothing around it, between `min` and `max`. */
bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value);
/* "s" unless `count` is 1. */
const char *plural(size_t count);

/* The length of the valid UTF-8 character at the front of `text`, or 0. */
size_t utf8_char_length(struct bytes text);
bool utf8_valid(struct bytes text);
/* The longest front part that does not end in the middle of a character. */
size_t utf8_whole_length(struct bytes text);
/* Valid UTF-8 without NUL: whatever is not becomes U+FFFD. */
char *utf8_repair(struct bytes text);
/*
 * Safe to show on one line of a terminal: control characters and invalid bytes become escapes such as \x1b.
 */
char *text_printable(const char *text);

/* The candidate that `word` is most likely a misspelling of, or NULL. The vector ends in NULL. */
const char *text_closest(const char *word, const char *const *candidates);

/* The one function that quotes for a POSIX shell. Harmless words stay bare. */
void shell_quote(struct buffer *out, const char *word);
/* A command line as a person would type it. */
char *shell_join(const struct strings *words);

/* Short texts returned by value: use as format_size(n).text within one expression. */
struct short_text {
    char text[48];
};
struct short_text format_size(uint64_t bytes);  /* 38.2 MiB */
struct short_text format_duration(int64_t ms);  /* 250ms, 41m, 3h 5m */
struct short_text format_signal(int signal_id); /* SIGSEGV */

char *hex_encode(const void *data, size_t length);
/* False unless `text` is exactly `length` bytes in hexadecimal. */
bool hex_decode(const char *text, void *data, size_t length);
/* `length` random characters from a lower-case alphabet without look-alikes. */
char *random_word(size_t length);
