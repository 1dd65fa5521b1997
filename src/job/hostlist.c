#include "job/hostlist.h"

#include <ctype.h>

#include "base/buffer.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

enum {
    MAX_DIGITS = 9
};

/* A number as it was written: 007 has the width 3. */
struct numeral {
    long value;
    int width;
};

static bool take_numeral(const char **text, struct numeral *numeral)
{
    size_t width = strspn(*text, DIGITS);
    if (width == 0 || width > MAX_DIGITS)
        return false;
    *numeral = (struct numeral){strtol(*text, NULL, 10), (int)width};
    *text += width;
    return true;
}

/* Reads 7 or 01-04, and the blanks around it. */
static bool take_range(const char **text, struct numeral *first, struct numeral *last)
{
    *text += strspn(*text, BLANKS);
    if (!take_numeral(text, first))
        return false;
    *last = *first;
    if (**text == '-') {
        ++*text;
        if (!take_numeral(text, last))
            return false;
    }
    *text += strspn(*text, BLANKS);
    return **text == ',' || **text == ']';
}

/* The first bracket that opens ranges, or NULL. */
static const char *find_ranges(const char *text)
{
    const char *open = strchr(text, '[');
    while (open && open[strcspn(open, ":]")] == ':')
        open = strchr(open + 1, '[');
    return open;
}

static int add_name(char *name, struct strings *names, struct error *err)
{
    AUTO_FREE char *owned = name;
    if (names->count >= MAX_HOSTS)
        return error_set(err, "more than %d hosts", MAX_HOSTS);
    if (strlen(name) > MAX_HOST_NAME)
        return error_set(err, "a host name of more than %d bytes", MAX_HOST_NAME);
    strings_adopt(names, pointer_take(&owned));
    return 0;
}

/* Adds the names that start with `front` and go on as `rest` describes. */
static int expand(const char *front, const char *rest, struct strings *names, struct error *err)
{
    const char *open = find_ranges(rest);
    if (!open)
        return add_name(xasprintf("%s%s", front, rest), names, err);
    if (strlen(front) + (size_t)(open - rest) > MAX_HOST_NAME)
        return error_set(err, "a host name of more than %d bytes", MAX_HOST_NAME);

    const char *close = strchr(open, ']');
    for (const char *at = open; at != close;) {
        struct numeral first, last;
        at++;
        if (!take_range(&at, &first, &last)) {
            error_set(err, "'%.*s' is not a range of numbers", (int)MIN(close - open + 1, 60), open);
            return error_hint(err, "write it like gpu[01-04,07]");
        }
        if (last.value < first.value)
            return error_set(err, "the range %ld-%ld runs backwards", first.value, last.value);
        for (long n = first.value; n <= last.value; n++) {
            AUTO_FREE char *longer =
                xasprintf("%s%.*s%0*ld", front, (int)(open - rest), rest, first.width, n);
            if (expand(longer, close + 1, names, err) < 0)
                return -1;
        }
    }
    return 0;
}

/* Finds the comma, newline or end that closes the first item. */
static int item_length(const char *text, size_t *length, struct error *err)
{
    bool inside = false, paired = true;
    for (*length = 0; paired && text[*length] && (inside || !strchr(",\n", text[*length])); ++*length) {
        if (text[*length] == '[' || text[*length] == ']') {
            paired = inside == (text[*length] == ']');
            inside = !inside;
        }
    }
    if (paired && !inside)
        return 0;
    error_set(err, "the brackets in '%.*s' do not pair up", (int)MIN(*length, 80), text);
    return error_hint(err, "write it like gpu[01-04,07]");
}

int hostlist_expand(const char *text, struct strings *names, struct error *err)
{
    while (*(text += strspn(text, BLANKS ","))) {
        size_t length;
        if (item_length(text, &length, err) < 0)
            return -1;
        AUTO_FREE char *item = xstrndup(text, length);
        text += length;
        while (length && strchr(BLANKS, item[length - 1]))
            item[--length] = '\0';
        if (expand("", item, names, err) < 0)
            return -1;
    }
    return 0;
}

/* What names in one pair of brackets share: the text before and after a number. */
struct stem {
    const char *name;
    size_t front;
    const char *back;
};

static bool stem_numeral(const struct stem *stem, const char *name, struct numeral *numeral)
{
    if (strncmp(name, stem->name, stem->front) != 0)
        return false;
    name += stem->front;
    return take_numeral(&name, numeral) && strcmp(name, stem->back) == 0;
}

/* Whether two names differ in one number only. */
static bool stem_find(struct stem *stem, const char *name, const char *next)
{
    size_t front = 0;
    while (name[front] && name[front] == next[front])
        front++;
    while (front && isdigit((unsigned char)name[front - 1]))
        front--;
    *stem = (struct stem){name, front, name + front + strspn(name + front, DIGITS)};
    struct numeral numeral;
    return !strchr(name, '[') && stem_numeral(stem, name, &numeral) && stem_numeral(stem, next, &numeral);
}

static bool continues(struct numeral first, struct numeral last, struct numeral next)
{
    return next.value == last.value + 1 && next.width == snprintf(NULL, 0, "%0*ld", first.width, next.value);
}

/* Writes the names from `at` on that share the stem, and returns the place of the first that does not. */
static size_t add_ranges(struct buffer *out, const struct stem *stem, const struct strings *names, size_t at)
{
    buffer_add(out, stem->name, stem->front);
    struct numeral first, next;
    for (char mark = '['; at < names->count && stem_numeral(stem, names->items[at], &first); mark = ',') {
        struct numeral last = first;
        while (++at < names->count && stem_numeral(stem, names->items[at], &next) &&
               continues(first, last, next))
            last = next;
        buffer_printf(out, "%c%0*ld", mark, first.width, first.value);
        if (last.value != first.value)
            buffer_printf(out, "-%0*ld", last.width, last.value);
    }
    buffer_printf(out, "]%s", stem->back);
    return at;
}

char *hostlist_compress(const struct strings *names)
{
    struct buffer out = {0};
    for (size_t at = 0; at < names->count;) {
        struct stem stem;
        buffer_add_text(&out, at ? "," : "");
        if (at + 1 < names->count && stem_find(&stem, names->items[at], names->items[at + 1]))
            at = add_ranges(&out, &stem, names, at);
        else
            buffer_add_text(&out, names->items[at++]);
    }
    return buffer_take(&out);
}
