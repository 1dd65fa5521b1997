/* How a file is read: encodings, anchors, slips and limits. */
#include <uchar.h>

#include "job/parse.h"
#include "support/job_fixture.h"

static void assert_sample(struct bytes content)
{
    struct error err = {0};
    AUTO_TREE struct tree tree = {0};
    const struct value *root = parse_file(&tree, "f", content, &err);
    assert_string_equal(err.text, "");
    assert_string_equal(map_text(root, "a"), "\xc3\xa9\xf0\x9f\x98\x80\ny\n");
    assert_int_equal(map_get(root, "b")->at.line, 4);
    assert_int_equal(map_get(root, "b")->at.column, 4);
}

static void every_line_end_reads_alike(void **state)
{
    assert_sample(bytes_of("a: |\n é😀\n y\nb: 1"));
    assert_sample(bytes_of("a: |\r\n é😀\r\n y\r\nb: 1\r\n\x1a"));
    assert_sample(bytes_of("a: |\r é😀\r y\rb: 1\r---\r"));
    assert_sample(bytes_of("\xef\xbb\xbf"
                           "a: |\n é😀\n y\n\xef\xbb\xbf"
                           "b: 1\n"));
}

static void utf16_reads_with_and_without_a_bom(void **state)
{
    static const char16_t text[] = u"\ufeffa: |\r\n é😀\r\n y\r\nb: 1\r\n";
    for (int variant = 0; variant < 4; variant++) {
        int first_shift = variant & 1 ? 8 : 0;
        AUTO_BUFFER struct buffer content = {0};
        for (const char16_t *unit = text + variant / 2; *unit; unit++) {
            buffer_add_char(&content, (char)(*unit >> first_shift));
            buffer_add_char(&content, (char)(*unit >> (8 - first_shift)));
        }
        assert_sample(buffer_bytes(&content));

        struct error err;
        AUTO_TREE struct tree tree = {0};
        assert_null(parse_file(&tree, "f", (struct bytes){content.data, content.length - 1}, &err));
        assert_contains(err.text, "not valid UTF-16");
    }
}

static void own_keys_beat_merged_ones_and_earlier_merges_win(void **state)
{
    const struct plan *plan = fixture_load(*state,
                                           "x-a: &a {A: a, B: a, C: a}\n"
                                           "x-b: &b {C: b, D: &d b}\n"
                                           "run: *d\n"
                                           "env:\n  A: own\n  <<: [*a, *b]\n  B: own\n",
                                           NULL);
    assert_strings(&plan->env, "A=own|B=own|C=a|D=b");
    assert_string_equal(plan->roles[0].run.text, "b");
}

static void slips_are_explained(void **state)
{
    const struct refusal refusals[] = {
        {"run: x\nenv:\n\tA: b\n", "muster.yaml:3:1: a tab", "spaces"},
        {"run: |\n\techo\n", "muster.yaml:2:1: a tab"},
        {"run: echo a: b\n", "muster.yaml:1:12: a ': '", "quotes"},
        {"run: x\nnodes:2\nprocs: 1\n", "muster.yaml:2:1: this line has no key", "space after the colon"},
        {"nodes:2\nrun: x\n", "muster.yaml:1:1: this line has no key", "space after the colon"},
        {"run: x\nnodes = 2\n", "muster.yaml:2:1: this line has no key", "not 'key=value'"},
        {"run: x\nnodes:\xc2\xa0"
         "2\n",
         "muster.yaml:2:1: this line has no key", "no-break space"},
        {"run: x\n\xc2\xa0nodes: 2\n", "muster.yaml:2:1: unknown key", "no-break space"},
        {"run: \"$X\" a\n", "muster.yaml:1:11: more text after", "whole value in quotes"},
        {"run: [ -f x ] && y\n", "muster.yaml:1:16: YAML gives &", "whole value in quotes"},
        {"run: \"x\nnodes: 2\n", "muster.yaml:1:6: this quote is never closed"},
        {"run: [a, b\n", "muster.yaml:1:6: this list is not closed"},
        {"ignore:\n - *.pyc\n", "muster.yaml:2:4: YAML reads a leading *", "quotes"},
        {"ignore:\n - !keep\n", "muster.yaml:2:4: YAML reads '!keep' as a tag", "quotes"},
        {"run: ! grep x y\n", "muster.yaml:1:6: YAML reads '!' as a tag"},
        {"hosts: [gpu[1-2]]\n", "muster.yaml:1:12: a bracket", "\"gpu[01-04]\""},
        {"roles:\n  a:\n    run: x\n   nodes: 2\n", "muster.yaml:4:4: this line does not fit", "indent"},
        {"run: \"\\d\"\n", "muster.yaml:1:7: unknown escape", "single quotes"},
        {"run: \"a\\0b\"\n", "muster.yaml:1:6: text cannot hold a NUL"},
        {"run: x\nname: é\x1b\n", "muster.yaml:2:8: a control character (U+001B)"},
        {"run: x # caf\xe9\n", "muster.yaml:1:13: this is not valid UTF-8", "save"},
        {"nodes: {{n}}\n", "muster.yaml:1:9: a key must be text"},
        {"run: x\nrun: y\n", "muster.yaml:2:1: duplicate key 'run'", "line 1"},
        {"run: *x\n", "muster.yaml:1:6: the alias *x has no anchor"},
        {"run: &x [*x]\n", "muster.yaml:1:10: the alias *x has no anchor"},
        {"<<: x\n", "muster.yaml:1:1: << takes a mapping"},
        {"run: x\n---\nrun: y\n", "muster.yaml:2:1: a second YAML document"},
        {"```yaml\nrun: x\n```\n", "muster.yaml:1:1: a Markdown code fence"},
        {"// note\nrun: x\n", "muster.yaml:1:1: // does not start a comment"},
        {"run: x\n<<<<<<< HEAD\nnodes: 2\n", "muster.yaml:2:1: a merge conflict marker"},
        {"- run: x\n", "muster.yaml:1:1: a job file must be a mapping"},
        {"# nothing\n", "muster.yaml:1:1: the job has nothing to run"},
    };
    assert_refusals(*state, refusals, ARRAY_LEN(refusals));
}

static void lines_that_yaml_joins_draw_a_warning(void **state)
{
    struct fixture *fixture = *state;
    fixture_load(fixture, "run:\n  cd src\n  python train.py\n", NULL);
    assert_strings(
        &fixture->job.warnings,
        "muster.yaml:2:3: YAML joins the lines of 'run' into one; to keep them apart, start with |");
    fixture_load(fixture, "run: python train.py \\\n  --lr 1\n", NULL);
    assert_int_equal(fixture->job.warnings.count, 1);
    fixture_load(fixture, "run: python train.py\n  --lr 1\n", NULL);
    assert_int_equal(fixture->job.warnings.count, 0);
    fixture_load(fixture, "run: python train.py —lr 1\n", NULL);
    assert_contains(fixture->job.warnings.items[0], "typographic dash");
}

/* `line` is a format for the line's number and the one before. */
static void assert_too_much(struct fixture *fixture, const char *start, const char *line, int count,
                            const char *problem)
{
    AUTO_BUFFER struct buffer yaml = {0};
    buffer_add_text(&yaml, start);
    for (int i = 1; i <= count; i++)
        buffer_printf(&yaml, line, i, i - 1);
    assert_int_equal(fixture_try(fixture, buffer_text(&yaml), NULL), -1);
    assert_contains(fixture->err.text, "muster.yaml:");
    assert_contains(fixture->err.text, problem);
}

static void limits_are_enforced(void **state)
{
    assert_too_much(*state, "run: ", "[[[[[[[[[[", 100000, "nested more than 32");
    assert_too_much(*state, "x-0: &0 a\n", "x-%1$d: &%1$d [*%2$d]\n", 40, "nested more than 32");
    assert_too_much(*state, "x-0: &0 a\n", "x-%1$d: &%1$d [*%2$d, *%2$d, *%2$d]\n", 25, "200000 values");
    assert_too_much(*state, "env:\n", " V%d: x\n", MAX_KEYS + 1, "5000 keys");
    assert_too_much(*state, "run: x\n", "#%01000d\n", 5000, "more than 4 MiB");
    assert_too_much(*state, "run: x\nroles:\n", " r%d:\n", 1001, "more than 1000 roles");

    AUTO_FREE char *anchor = xasprintf("x-a: &a %0100000d\nx-b:\n", 0);
    assert_too_much(*state, anchor, "- *a\n", 200, "16 MiB of text");
    AUTO_FREE char *shared = xasprintf("run: %0100000d\nroles:\n", 0);
    assert_too_much(*state, shared, " r%d:\n", 400, "more than 32 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(every_line_end_reads_alike),
        JOB_TEST(utf16_reads_with_and_without_a_bom),
        JOB_TEST(own_keys_beat_merged_ones_and_earlier_merges_win),
        JOB_TEST(slips_are_explained),
        JOB_TEST(lines_that_yaml_joins_draw_a_warning),
        JOB_TEST(limits_are_enforced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
