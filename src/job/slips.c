#include "job/slips.h"

#include "base/text.h"

#define QUOTE_IT "put the whole value in quotes, or write it on the lines below 'key: |'"

/* What is known about a complaint. */
struct scene {
    const char *problem, *context; /* libyaml's words */
    const char *line;              /* the whole line that it points into */
    const char *rest;              /* that line, from the place on */
};

struct slip {
    const char *problem; /* part of libyaml's words */
    const char *text, *hint;
    bool at_context; /* the cause is where the construct began, not where the parser gave up */
};

static const struct slip slips[] = {
    {"unexpected end of stream", "this quote is never closed", "add the closing quote", true},
    {"unexpected document indicator", "this quote is never closed", "add the closing quote", true},
    {"unknown escape", "unknown escape in double quotes", "use single quotes, which keep every backslash"},
    {"invalid Unicode character escape", "this escape is not a whole character",
     "write the character itself, or use the form \\U0001F600"},
    {"hexdecimal", "unknown escape in double quotes", "use single quotes, which keep every backslash"},
    {"expected ':'", "this line has no key", "write 'key: value', or indent the line if it continues a value",
     true},
    {"mapping values are not allowed", "a ': ' where no key can start",
     "if it is part of the text, " QUOTE_IT "; if this is a key, line it up with its neighbours"},
    {"sequence entries are not allowed", "a '- ' where no list can start",
     "start the list on the next line, or write it as [a, b]"},
    {"expected ',' or ']'", "this list is not closed, or lacks a comma",
     "inside [...], put items that hold any of [ ] { } , in quotes", true},
    {"expected ',' or '}'", "this mapping is not closed, or lacks a comma",
     "inside {...}, put values that hold any of [ ] { } , in quotes", true},
    {"alphabetic or numeric", "YAML reads a leading * or & as an alias or anchor",
     "put the text in quotes, as in \"*.pyc\"", true},
    {"cannot start any token", "text cannot start with this character", "put it in quotes"},
    {"tag", "YAML reads a leading ! as a tag", "put the text in quotes", true},
};

const char *slip_lookalike(const char *text)
{
    static const struct {
        const char *character, *hint;
    } lookalikes[] = {
        {"\xc2\xa0", "it holds a no-break space (U+00A0); type an ordinary space"},
        {"\xe2\x80\xaf", "it holds a no-break space (U+202F); type an ordinary space"},
        {"\xe3\x80\x80", "it holds a wide space (U+3000); type an ordinary space"},
        {"\xe2\x80\x8b", "it holds an invisible character (U+200B); type it again"},
        {"\xef\xbb\xbf", "it holds an invisible character (U+FEFF); type it again"},
        {"\xef\xbc\x9a", "it holds a wide colon (U+FF1A); type ': '"},
        {"\xe2\x80\x9c", "it holds typographic quotes; type \" instead"},
        {"\xe2\x80\x98", "it holds typographic quotes; type ' instead"},
        {"\xe2\x80\x93", "it holds a typographic dash; type - instead"},
        {"\xe2\x80\x94", "it holds a typographic dash; type - or -- instead"},
    };
    for (size_t i = 0; i < ARRAY_LEN(lookalikes); i++)
        if (strstr(text, lookalikes[i].character))
            return lookalikes[i].hint;
    return NULL;
}

const char *slip_separator(const char *text)
{
    text += strspn(text, " ");
    size_t word = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (word && text[word] == ':' && text[word + 1] && !strchr(" \t", text[word + 1]))
        return "put a space after the colon: 'key: value'";
    if (word && text[word + strspn(text + word, " ")] == '=')
        return "YAML has 'key: value', not 'key=value'";
    return NULL;
}

/* Whether the slip is plain to see in the line itself, whatever the parser made of it. */
static bool explain_line(const struct scene *scene, struct origin at, struct error *err)
{
    size_t indent = strspn(scene->line, " \t");
    const char *text = NULL, *hint = NULL;
    if (memchr(scene->line, '\t', indent) || scene->rest[0] == '\t') {
        text = "a tab where YAML needs spaces";
        hint = "indent with spaces only";
    } else if (text_starts(scene->line, "<<<<<<<") || text_starts(scene->line, "=======")) {
        text = "a merge conflict marker";
        hint = "resolve the conflict";
    } else if (text_starts(scene->line, "```")) {
        text = "a Markdown code fence";
        hint = "remove the lines with ```";
    } else if (text_starts(scene->line + indent, "//")) {
        text = "// does not start a comment in YAML";
        hint = "use #";
    } else if ((scene->rest[0] == '[' || scene->rest[0] == '{') && strstr(scene->problem, "expected ','")) {
        text = "a bracket in the middle of an item";
        hint = "put the item in quotes, as in [\"gpu[01-04]\"]";
    } else if (text_starts(scene->rest, "& ") || strstr(scene->problem, "comment or line break")) {
        text = "YAML gives &, | and > a meaning of their own here";
        hint = QUOTE_IT;
    }
    if (text) {
        error_at(at, err, "%s", text);
        error_hint(err, "%s", hint);
    }
    return text;
}

static void explain_words(const struct scene *scene, struct origin at, struct origin context_at,
                          struct error *err)
{
    FOR_EACH (slip, &slips[0], ARRAY_LEN(slips)) {
        if (strstr(scene->problem, slip->problem) || strstr(scene->context, slip->problem)) {
            error_at(slip->at_context ? context_at : at, err, "%s", slip->text);
            error_hint(err, "%s", slip->hint);
            return;
        }
    }
    if (!strstr(scene->context, "block mapping") && !strstr(scene->context, "block collection")) {
        error_at(at, err, "not valid YAML: %s", scene->problem);
    } else if (strlen(scene->rest) + strspn(scene->line, " ") >= strlen(scene->line)) {
        error_at(at, err, "this line does not fit the lines above");
        error_hint(err, "indent the keys of one mapping, and the items of one list, by the same amount");
    } else {
        error_at(at, err, "more text after the end of a quoted or bracketed value");
        error_hint(err, QUOTE_IT);
    }
}

/* A line without a proper key runs on into the next one, and only there does the parser notice. */
static bool explain_missing_key(const struct source *source, size_t line, struct error *err)
{
    AUTO_FREE char *text = source_line(source, line, 0);
    if (!strstr(text, ": ") &&
        explain_line(&(struct scene){"", "", text, ""}, source_origin(source, line, 0), err))
        return true;
    const char *hint = slip_lookalike(text) ? slip_lookalike(text) : slip_separator(text);
    if (!hint || strstr(text, ": ") || text[strspn(text, " ")] == '#')
        return false;
    error_at(source_origin(source, line, strspn(text, " ")), err, "this line has no key");
    error_hint(err, "%s", hint);
    return true;
}

int slip_explain(const struct source *source, const yaml_parser_t *parser, struct error *err)
{
    must((void *)parser->problem);
    if (parser->error == YAML_READER_ERROR) {
        error_at(source_origin_of_byte(source, parser->problem_offset), err,
                 "a control character (U+%04X), which YAML does not allow", (unsigned)parser->problem_value);
        return error_hint(err, "remove it, or write it as an escape inside double quotes");
    }
    yaml_mark_t mark = parser->problem_mark, context = parser->context ? parser->context_mark : mark;
    AUTO_FREE char *line = source_line(source, mark.line, 0);
    AUTO_FREE char *rest = source_line(source, mark.line, mark.column);
    struct scene scene = {parser->problem, parser->context ? parser->context : "", line, rest};
    struct origin at = source_origin(source, mark.line, mark.column);

    if (strstr(scene.problem, "expected ':'") && explain_missing_key(source, context.line, err))
        return -1;
    if (strstr(scene.problem, "mapping values") && mark.line &&
        explain_missing_key(source, mark.line - 1, err))
        return -1;
    if (!explain_line(&scene, at, err))
        explain_words(&scene, at, source_origin(source, context.line, context.column), err);
    return -1;
}
