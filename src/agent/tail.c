#include "agent/tail.h"

#include "base/text.h"

enum {
    KEPT = 16384,
    PLAIN_LINES = 12,
    TRACEBACK_LINES = 40,
    LONGEST_LINE = 500,
};

void tail_add(struct buffer *recent, struct bytes data)
{
    size_t skipped = data.length > KEPT ? data.length - KEPT : 0;
    if (skipped)
        buffer_resize(recent, 0);
    else if (recent->length > 2 * KEPT)
        buffer_consume(recent, recent->length - KEPT);
    buffer_add(recent, data.data + skipped, data.length - skipped);
}

/* `text` begins with ESC. Never ends within a character. */
static size_t escape_length(const char *text)
{
    if (text[1] == ']') {
        /* A title or a link, up to BEL or the next sequence. */
        size_t length = 2 + strcspn(text + 2, "\a\033");
        return length + (text[length] == '\a');
    }
    size_t length = text[1] == '[' ? 2 + strspn(text + 2, "0123456789:;<=>?") : 1;
    while (text[length] >= ' ' && text[length] <= '/')
        length++;
    return length + (text[length] >= '0' && text[length] <= '~');
}

/* The line as it stands after its last redraw, without escape sequences. */
static char *as_shown(const char *line)
{
    size_t end = strlen(line), start;
    while (end && strchr("\r \t", line[end - 1]))
        end--;
    for (start = end; start && line[start - 1] != '\r';)
        start--;
    struct buffer shown = {0};
    for (size_t at = start; at < end; at++) {
        if (line[at] == '\033')
            at += escape_length(line + at) - 1;
        else
            buffer_add_char(&shown, line[at]);
    }
    if (shown.length > LONGEST_LINE) {
        buffer_resize(&shown, utf8_whole_length((struct bytes){shown.data, LONGEST_LINE}));
        buffer_add_text(&shown, "...");
    }
    return buffer_take(&shown);
}

char *tail_text(const struct buffer *recent)
{
    AUTO_FREE char *text = utf8_repair(buffer_bytes(recent));
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, '\n');
    size_t first = lines.count - MIN(lines.count, PLAIN_LINES);
    for (size_t i = 0; i < lines.count; i++)
        if (strstr(lines.items[i], "Traceback (most recent call last)") &&
            lines.count - i <= 3 * TRACEBACK_LINES)
            first = MAX(i, lines.count - MIN(lines.count, TRACEBACK_LINES));
    struct buffer tail = {0};
    for (size_t i = first; i < lines.count; i++) {
        AUTO_FREE char *line = as_shown(lines.items[i]);
        if (line[0])
            buffer_printf(&tail, "%s%s", tail.length ? "\n" : "", line);
    }
    return buffer_take(&tail);
}
