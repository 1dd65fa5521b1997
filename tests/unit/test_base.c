#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "process/capture.h"
#include "support/dice.h"
#include "support/job_fixture.h"

static void run_in_sh(struct capture *capture, const struct strings *words)
{
    struct error err;
    AUTO_FREE char *line = shell_join(words);
    struct spawn how = {.argv = (const char *[]){"sh", "-c", line, NULL}};
    assert_works(capture_run(capture, &how, bytes_of(""), 0, &err));
}

static void a_real_shell_reads_quoted_words_back(void **state)
{
    struct dice dice = {1};
    AUTO_STRINGS struct strings words = {0};
    AUTO_BUFFER struct buffer expected = {0};
    strings_add_vector(&words, ARGS("printf", "%s\\0", "", "~", "*", "a=~", "#", "$HOME", "it's", "\\"));
    for (int i = 0; i < 2000; i++) {
        struct buffer word = {0};
        dice_fill(&dice, &word, (size_t)dice_between(&dice, 0, 6),
                  "'\"\\$`*?[]{}()~#!&|;<>=%,:- \t\n\xc3\xff\001a");
        strings_adopt(&words, buffer_take(&word));
    }
    FOR_EACH (word, words.items + 2, words.count - 2)
        buffer_add(&expected, *word, strlen(*word) + 1);
    AUTO_CAPTURE struct capture sh = {0};
    run_in_sh(&sh, &words);
    assert_int_equal(sh.out.length, expected.length);
    assert_memory_equal(sh.out.data, expected.data, expected.length);
}

static void harmless_words_stay_bare(void **state)
{
    AUTO_STRINGS struct strings words = {0};
    strings_add_vector(&words, ARGS("python", "--lr=1e-4", "a b"));
    AUTO_FREE char *line = shell_join(&words);
    assert_string_equal(line, "python --lr=1e-4 'a b'");
}

static void numbers_are_read_strictly(void **state)
{
    static const char *const refused[] = {"",    "-",   " 1", "1 ", "+1",
                                          "1.0", "0x1", "11", "-6", "99999999999999999999"};
    int64_t value;
    assert_true(text_to_int("-5", -5, 10, &value) && value == -5);
    assert_true(text_to_int("010", -5, 10, &value) && value == 10);
    FOR_EACH (text, refused, ARRAY_LEN(refused))
        assert_false(text_to_int(*text, -5, 10, &value));
}

static void utf8_is_judged_as_the_json_library_judges_it(void **state)
{
    struct dice dice = {1};
    for (int round = 0; round < 50000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        dice_fill(&dice, &text, (size_t)dice_between(&dice, 1, 4),
                  "a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xf0\xf4\xf5");
        AUTO_JSON json_t *theirs = json_string(text.data);
        assert_int_equal(utf8_valid(buffer_bytes(&text)), theirs != NULL);
        AUTO_FREE char *repaired = utf8_repair(buffer_bytes(&text));
        assert_true(utf8_valid(bytes_of(repaired)) && text_is(repaired, text.data) == (theirs != NULL));
        AUTO_JSON json_t *exact = json_exact(text.data);
        AUTO_FREE char *back = json_to_exact(exact);
        assert_string_equal(back, text.data);
    }
    assert_int_equal(utf8_whole_length(bytes_of("a\xf0\x9f\x98")), 1);
    assert_int_equal(utf8_whole_length(bytes_of("a\xf0\x9f\x98\x80")), 5);
}

static void control_characters_are_made_visible(void **state)
{
    AUTO_FREE char *shown = text_printable("\033[2J\n\t\xc3\xa9\xc2\x9b\xff\xc2");
    assert_string_equal(shown, "\\x1b[2J\\n\\t\xc3\xa9\\xc2\\x9b\\xff\\xc2");
}

static void quantities_are_short(void **state)
{
    static const struct {
        int64_t ms;
        const char *text;
    } durations[] = {{-1, "0s"},       {250, "250ms"},      {1500, "1.5s"},   {30000, "30s"},
                     {2460000, "41m"}, {11100000, "3h 5m"}, {259200000, "3d"}};
    FOR_EACH (each, durations, ARRAY_LEN(durations))
        assert_string_equal(format_duration(each->ms).text, each->text);
    assert_string_equal(format_size(1023).text, "1023 B");
    assert_string_equal(format_size(1536).text, "1.5 KiB");
    assert_string_equal(format_size(UINT64_MAX).text, "16 EiB");
    assert_string_equal(format_signal(SIGSEGV).text, "SIGSEGV");
    assert_string_equal(format_signal(99).text, "signal 99");
}

static void a_replaced_file_is_private_and_leaves_nothing_behind(void **state)
{
    struct error err;
    struct stat info;
    AUTO_BUFFER struct buffer content = {0};
    AUTO_STRINGS struct strings names = {0};
    fixture_write("d/file", "old");
    assert_works(file_replace(AT_FDCWD, "d/file", bytes_of("newer"), &err));
    assert_int_equal(file_replace(AT_FDCWD, "d", bytes_of("x"), &err), -1);
    assert_works(dir_list(AT_FDCWD, ".", &names, &err));
    assert_works(dir_list(AT_FDCWD, "d", &names, &err));
    assert_strings(&names, "d|file");
    assert_true(stat("d/file", &info) == 0 && (info.st_mode & 0777) == 0600);
    assert_works(file_read(AT_FDCWD, "d/file", 5, &content, &err));
    assert_string_equal(content.data, "newer");
    assert_int_equal(file_read(AT_FDCWD, "d/file", 4, &content, &err), -1);
    assert_int_equal(err.code, EFBIG);
}

static void removing_a_tree_follows_no_link(void **state)
{
    struct error err;
    fixture_write("outside/kept", "");
    fixture_write("tree/a/b/file", "");
    assert_int_equal(symlink("../outside", "tree/link") + symlink("outside", "link") + chmod("tree/a", 0), 0);
    assert_works(tree_remove(AT_FDCWD, "tree", &err));
    assert_works(tree_remove(AT_FDCWD, "link", &err));
    assert_works(tree_remove(AT_FDCWD, "tree", &err));
    assert_false(file_exists(AT_FDCWD, "tree") || file_exists(AT_FDCWD, "link"));
    assert_true(file_exists(AT_FDCWD, "outside/kept"));
}

static void paths_expand(void **state)
{
    static const char *const cases[][2] = {
        {"~", "/h"}, {"~/a/~", "/h/a/~"}, {"~bob", "~bob"}, {"$S/${S}x", "/s//sx"}, {"$1$/${S", "$1$/${S"}};
    struct error err;
    AUTO_STRINGS struct strings env = {0};
    strings_split(&env, "HOME=/h S=/s EMPTY=", ' ');
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *path = path_expand(cases[i][0], &env, &err);
        assert_string_equal(path, cases[i][1]);
    }
    assert_null(path_expand("$EMPTY/runs", &env, &err));
    assert_int_equal(err.code, ENOENT);
    assert_contains(err.text, "needs $EMPTY");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_real_shell_reads_quoted_words_back),
        JOB_TEST(harmless_words_stay_bare),
        JOB_TEST(numbers_are_read_strictly),
        JOB_TEST(utf8_is_judged_as_the_json_library_judges_it),
        JOB_TEST(control_characters_are_made_visible),
        JOB_TEST(quantities_are_short),
        JOB_TEST(a_replaced_file_is_private_and_leaves_nothing_behind),
        JOB_TEST(removing_a_tree_follows_no_link),
        JOB_TEST(paths_expand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
