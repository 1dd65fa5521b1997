#include "job/parse.h"

#include "base/json.h"
#include "base/text.h"
#include "job/slips.h"

/* How much a value holds once its aliases are written out. */
struct extent {
    size_t values, bytes;
    int depth;
};

struct anchor {
    const struct value *value;
    struct extent extent;
};

struct reader {
    struct tree *tree;
    struct source source;
    yaml_parser_t parser;
    yaml_event_t event;  /* the current one */
    struct extent total; /* its depth is the deepest level reached inside the value being read */
    int depth;
    struct anchor *anchors;
    size_t anchor_count;
    json_t *anchor_places; /* name to index */
    struct error *err;
};

static const struct value *read_value(struct reader *reader);

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return 0;
    return slip_explain(&reader->source, &reader->parser, reader->err);
}

static struct origin here(const struct reader *reader)
{
    return source_origin(&reader->source, reader->event.start_mark.line, reader->event.start_mark.column);
}

static int account(struct reader *reader, struct extent more)
{
    reader->total.values += more.values;
    reader->total.bytes += more.bytes;
    reader->total.depth = MAX(reader->total.depth, reader->depth + more.depth);
    if (reader->total.depth > MAX_NESTING)
        return error_at(here(reader), reader->err, "nested more than %d levels deep", MAX_NESTING);
    if (reader->total.values > MAX_VALUES)
        return error_at(here(reader), reader->err, "more than %d values, counting each alias in full",
                        MAX_VALUES);
    if (reader->total.bytes > MAX_EXPANDED_BYTES)
        return error_at(here(reader), reader->err, "more than %s of text, counting each alias in full",
                        format_size(MAX_EXPANDED_BYTES).text);
    return 0;
}

static const struct value *read_alias(struct reader *reader)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    int64_t place = json_get_int(reader->anchor_places, name, -1);
    if (place >= 0)
        return account(reader, reader->anchors[place].extent) < 0 ? NULL : reader->anchors[place].value;
    error_at(here(reader), reader->err, "the alias *%.60s has no anchor that ends before it", name);
    error_hint(reader->err, "mark a value above with &%.60s, or put text that starts with * in quotes", name);
    return NULL;
}

/*
 * Options on further lines continue a command. Anything else there was probably meant as a line of its own.
 */
static bool looks_joined(const struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    for (size_t line = event->start_mark.line + 1; line <= event->end_mark.line; line++) {
        AUTO_FREE char *text = source_line(&reader->source, line, 0);
        char first = text[strspn(text, " \t")];
        if (first && first != '-')
            return true;
    }
    return event->end_mark.line > event->start_mark.line && strstr((char *)event->data.scalar.value, "\\ -");
}

static struct value *read_scalar(struct reader *reader)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length) {
        error_at(here(reader), reader->err, "text cannot hold a NUL character");
        return NULL;
    }
    if (account(reader, (struct extent){.values = 1, .bytes = strlen(text)}) < 0)
        return NULL;
    struct value *value = tree_text(reader->tree, text, here(reader));
    value->plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   !text_is((const char *)reader->event.data.scalar.tag, YAML_STR_TAG);
    value->joined = value->plain && looks_joined(reader);
    return value;
}

static int read_items(struct reader *reader, struct value *list)
{
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        const struct value *item = read_value(reader);
        if (!item)
            break;
        value_append(list, NULL, item);
    }
    return -1;
}

/* `places` maps each key of `map` to its index. */
static int add_entry(struct reader *reader, struct value *map, json_t *places, struct entry entry)
{
    if (map->count == MAX_KEYS)
        return error_at(entry.key->at, reader->err, "more than %d keys in one mapping", MAX_KEYS);
    json_object_set_new_nocheck(places, entry.key->text, json_integer((json_int_t)map->count));
    value_append(map, entry.key, entry.value);
    return 0;
}

static int merge(struct reader *reader, struct value *map, json_t *places, struct entry merged)
{
    const struct value *other;
    for (size_t i = 0; (other = value_item(merged.value, i)); i++) {
        if (other->form != FORM_MAP)
            return error_at(merged.key->at, reader->err, "<< takes a mapping or a list of mappings");
        FOR_EACH (entry, other->entries, other->count)
            if (!json_object_get(places, entry->key->text) && add_entry(reader, map, places, *entry) < 0)
                return -1;
    }
    return 0;
}

/* `written` maps the keys that this mapping spells out to their lines. */
static int check_key(struct reader *reader, const struct value *key, struct origin at, json_t *written)
{
    if (key->form != FORM_TEXT) {
        error_at(at, reader->err, "a key must be text");
        return error_hint(reader->err, "put text that starts with [ or { in quotes; {{...}} is not expanded");
    }
    int64_t line = json_get_int(written, key->text, -1);
    if (line < 0)
        return json_object_set_new_nocheck(written, key->text, json_integer(at.line));
    error_at(at, reader->err, "duplicate key '%.60s'", key->text);
    if (text_is(key->text, "<<"))
        return error_hint(reader->err, "merge several mappings with <<: [*a, *b]");
    return line ? error_hint(reader->err, "it is also on line %d; keep one", (int)line) : -1;
}

static int read_entries(struct reader *reader, struct value *map)
{
    AUTO_JSON json_t *places = must(json_object());
    AUTO_JSON json_t *written = must(json_object());
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return 0;
        struct origin at = here(reader);
        struct entry entry = {.key = read_value(reader)};
        if (!entry.key || check_key(reader, entry.key, at, written) < 0 || advance(reader) < 0 ||
            !(entry.value = read_value(reader)))
            break;
        bool merges = entry.key->plain && text_is(entry.key->text, "<<");
        int64_t place = json_get_int(places, entry.key->text, -1);
        if (!merges && place >= 0)
            map->entries[place] = entry;
        else if ((merges ? merge : add_entry)(reader, map, places, entry) < 0)
            break;
    }
    return -1;
}

static struct value *read_container(struct reader *reader, enum form form)
{
    if (account(reader, (struct extent){.values = 1, .depth = 1}) < 0)
        return NULL;
    struct value *value = tree_value(reader->tree, form, here(reader));
    reader->depth++;
    int rc = form == FORM_MAP ? read_entries(reader, value) : read_items(reader, value);
    reader->depth--;
    return rc < 0 ? NULL : value;
}

static int check_tag(struct reader *reader, const char *tag)
{
    static const char *const harmless[] = {
        YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG,
        YAML_NULL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG,   "tag:yaml.org,2002:merge",
        NULL};
    for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
        if (text_is(tag, harmless[i]))
            return 0;
    error_at(here(reader), reader->err, "YAML reads '%.60s' as a tag, and muster knows no such tag", tag);
    return error_hint(reader->err, "put text that starts with ! in quotes");
}

struct properties {
    const yaml_char_t *anchor, *tag;
};

static struct properties properties_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (struct properties){event->data.scalar.anchor, event->data.scalar.tag};
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (struct properties){event->data.sequence_start.anchor, event->data.sequence_start.tag};
    return (struct properties){event->data.mapping_start.anchor, event->data.mapping_start.tag};
}

/* Reads the value that starts with the current event, and stops at its last one. */
static const struct value *read_value(struct reader *reader)
{
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(reader);
    struct properties properties = properties_of(&reader->event);
    if (check_tag(reader, (const char *)properties.tag) < 0)
        return NULL;
    AUTO_FREE char *name = xstrdup((const char *)properties.anchor);

    struct extent before = reader->total;
    reader->total.depth = reader->depth;
    struct value *value =
        type == YAML_SCALAR_EVENT
            ? read_scalar(reader)
            : read_container(reader, type == YAML_MAPPING_START_EVENT ? FORM_MAP : FORM_LIST);
    if (value && name) {
        value->anchored = true;
        struct extent extent = {reader->total.values - before.values, reader->total.bytes - before.bytes,
                                reader->total.depth - reader->depth};
        json_object_set_new_nocheck(reader->anchor_places, name,
                                    json_integer((json_int_t)reader->anchor_count));
        *ARRAY_PUSH(reader->anchors, reader->anchor_count) = (struct anchor){value, extent};
    }
    reader->total.depth = MAX(reader->total.depth, before.depth);
    return value;
}

/* Empty documents do not count, so a stray --- at either end is harmless. */
static const struct value *read_stream(struct reader *reader)
{
    struct value *nothing = tree_text(reader->tree, "", source_origin(&reader->source, 0, 0));
    nothing->plain = true;
    const struct value *root = nothing;
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct origin start = here(reader);
        const struct value *document = advance(reader) < 0 ? NULL : read_value(reader);
        if (!document)
            break;
        if (value_is_null(document))
            continue;
        if (root != nothing) {
            error_at(start, reader->err, "a second YAML document starts here");
            error_hint(reader->err, "a file holds one document: remove the ---, or split the file");
            break;
        }
        root = document;
    }
    return NULL;
}

static const struct value *parse(struct tree *tree, struct source source, struct bytes content,
                                 struct error *err)
{
    struct reader reader = {.tree = tree, .source = source, .err = err};
    reader.source.name = tree_keep(tree, xstrdup(source.name));
    const struct value *root = NULL;
    if (content.length > MAX_FILE_BYTES) {
        error_at(source_origin(&source, 0, 0), err, "more than %s", format_size(MAX_FILE_BYTES).text);
    } else if (source_decode(&reader.source, content, err) == 0) {
        struct bytes text = buffer_bytes(&reader.source.text);
        must(yaml_parser_initialize(&reader.parser) ? &reader.parser : NULL);
        yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text.data, text.length);
        reader.anchor_places = must(json_object());
        root = read_stream(&reader);
        yaml_event_delete(&reader.event);
        yaml_parser_delete(&reader.parser);
        json_decref(reader.anchor_places);
        free(reader.anchors);
    }
    source_release(&reader.source);
    return root;
}

const struct value *parse_file(struct tree *tree, const char *name, struct bytes content, struct error *err)
{
    return parse(tree, (struct source){.name = name}, content, err);
}

const struct value *parse_flag(struct tree *tree, const char *flag, const char *text, struct error *err)
{
    return parse(tree, (struct source){.name = flag, .is_flag = true}, bytes_of(text), err);
}
