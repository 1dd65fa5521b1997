#include "job/pattern.h"
#include "support/unit.h"

static bool matches(const char *text, struct bytes subject)
{
    struct pattern *pattern = pattern_compile(text, NULL);
    assert_non_null(pattern);
    bool found = pattern_matches(pattern, subject);
    pattern_free(pattern);
    return found;
}

static void matches_anywhere_in_any_bytes(void **state)
{
    assert_true(matches("step \\d+", bytes_of("at step 12, loss 3")));
    assert_false(matches("^step \\d+", bytes_of("at step 12")));
    assert_true(matches("step \\d", (struct bytes){"\xff\0\xc3 step 1", 10}));
    assert_true(matches("^.$", bytes_of("\xc3\xa9")));
    assert_true(matches("^$", (struct bytes){0}));
}

static void a_bad_pattern_is_explained(void **state)
{
    struct error err;
    assert_null(pattern_compile("step (\\d", &err));
    assert_contains(err.text, "missing closing parenthesis");
}

static void runaway_matches_are_given_up(void **state)
{
    AUTO_BUFFER struct buffer line = {0};
    for (int i = 0; i < 5000; i++)
        buffer_add_text(&line, "aaaaaaaaaaaaaaa-");
    buffer_add_text(&line, "ab");
    /* Each start is cheap enough for PCRE2's own limit; only the total is not. */
    assert_false(matches("(a+)+b", buffer_bytes(&line)));
    assert_true(matches("ab$", buffer_bytes(&line)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_anywhere_in_any_bytes),
        cmocka_unit_test(a_bad_pattern_is_explained),
        cmocka_unit_test(runaway_matches_are_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
