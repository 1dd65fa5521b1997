#include "job/source.h"

#include "base/text.h"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    DOS_END_OF_FILE = 0x1a,
};

struct encoding {
    size_t width; /* of a code unit */
    bool big_endian;
};

static uint32_t unit_at(struct bytes raw, size_t at, struct encoding encoding)
{
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.width; i++)
        unit = unit << 8 | (unsigned char)raw.data[at + (encoding.big_endian ? i : encoding.width - 1 - i)];
    return unit;
}

/* Without a BOM, the first character tells: in a YAML file it is ASCII. */
static struct encoding detect_encoding(struct bytes raw)
{
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    FOR_EACH (encoding, &wide[0], ARRAY_LEN(wide)) {
        uint32_t first = raw.length >= encoding->width ? unit_at(raw, 0, *encoding) : 0;
        if (first == BYTE_ORDER_MARK || (first > 0 && first < 0x80))
            return *encoding;
    }
    return (struct encoding){1, false};
}

/* Each of these reads the character at `at` and returns its length in bytes, or 0 if there is none. */
static size_t read_utf8(struct bytes raw, size_t at, uint32_t *character)
{
    size_t length = utf8_char_length((struct bytes){raw.data + at, raw.length - at});
    *character = (unsigned char)raw.data[at] & (length > 1 ? 0xffU >> (length + 1) : 0xffU);
    for (size_t i = 1; i < length; i++)
        *character = *character << 6 | (raw.data[at + i] & 0x3f);
    return length;
}

static size_t read_wide(struct bytes raw, size_t at, struct encoding encoding, uint32_t *character)
{
    if (raw.length - at < encoding.width)
        return 0;
    *character = unit_at(raw, at, encoding);
    if (*character < 0xd800 || *character > 0xdfff)
        return *character <= 0x10ffff ? encoding.width : 0;
    uint32_t low = encoding.width == 2 && raw.length - at >= 4 ? unit_at(raw, at + 2, encoding) : 0;
    if (*character > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0;
    *character = 0x10000 + ((*character - 0xd800) << 10) + (low - 0xdc00);
    return 4;
}

static void add_character(struct source *source, uint32_t character)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_add_char(&source->text, (char)(leads[more] | character >> (6 * more)));
    while (more--)
        buffer_add_char(&source->text, (char)(0x80 | (character >> (6 * more) & 0x3f)));
    if (character == '\n')
        *ARRAY_PUSH(source->line_starts, source->line_count) = source->text.length;
}

static int refuse_encoding(const struct source *source, struct encoding encoding, struct error *err)
{
    error_at(source_origin_of_byte(source, source->text.length), err, "this is not valid UTF-%zu",
             encoding.width * 8);
    return source->is_flag ? -1 : error_hint(err, "save the file as UTF-8");
}

int source_decode(struct source *source, struct bytes raw, struct error *err)
{
    struct encoding encoding = detect_encoding(raw);
    *ARRAY_PUSH(source->line_starts, source->line_count) = 0;
    uint32_t character = 0, previous = 0;
    for (size_t at = 0, length; at < raw.length; at += length, previous = character) {
        length =
            encoding.width == 1 ? read_utf8(raw, at, &character) : read_wide(raw, at, encoding, &character);
        if (length == 0)
            return refuse_encoding(source, encoding, err);
        /* Files that were joined with cat have a BOM at the start of each part. */
        bool starts_line = source->line_starts[source->line_count - 1] == source->text.length;
        bool dropped = (character == BYTE_ORDER_MARK && starts_line) ||
                       (character == '\n' && previous == '\r') ||
                       (character == DOS_END_OF_FILE && at + length == raw.length);
        if (!dropped)
            add_character(source, character == '\r' ? '\n' : character);
    }
    return 0;
}

void source_release(struct source *source)
{
    buffer_release(&source->text);
    free(source->line_starts);
    *source = (struct source){0};
}

struct origin source_origin(const struct source *source, size_t line, size_t column)
{
    if (source->is_flag)
        return (struct origin){source->name};
    return (struct origin){source->name, (int)line + 1, (int)column + 1};
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

struct origin source_origin_of_byte(const struct source *source, size_t offset)
{
    size_t line = source->line_count - 1, column = 0;
    while (source->line_starts[line] > offset)
        line--;
    for (size_t at = source->line_starts[line]; at < MIN(offset, source->text.length); at++)
        column += starts_character(source->text.data[at]);
    return source_origin(source, line, column);
}

char *source_line(const struct source *source, size_t line, size_t column)
{
    const char *text =
        line < source->line_count ? buffer_text(&source->text) + source->line_starts[line] : "";
    while (column && *text && *text != '\n')
        column -= starts_character(*++text);
    return xstrndup(text, strcspn(text, "\n"));
}
