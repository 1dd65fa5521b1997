/* What an agent does to a task's output: redaction, thinning, the tail and the spool. */
#include <signal.h>
#include <sys/resource.h>

#include "agent/redactor.h"
#include "agent/redraw.h"
#include "agent/spool.h"
#include "agent/tail.h"
#include "base/text.h"
#include "support/dice.h"
#include "support/unit.h"

static void a_secret_is_hidden_however_it_is_split(void **state)
{
    static const char text[] = "hunthunter2 hunter2-long line\none hunter";
    AUTO_STRINGS struct strings secrets = {0};
    strings_split(&secrets, "hunter2|hunter2-long|line\none", '|');
    for (size_t first = 0; first < sizeof text; first++) {
        for (size_t second = first; second < sizeof text; second++) {
            AUTO_BUFFER struct buffer out = {0};
            struct redactor redactor = {&secrets};
            redactor_add(&redactor, (struct bytes){text, first}, &out);
            redactor_add(&redactor, (struct bytes){text + first, second - first}, &out);
            redactor_add(&redactor, bytes_of(text + second), &out);
            assert_string_equal(buffer_text(&out), "hunt*** *** *** ");
            redactor_finish(&redactor, &out);
            assert_string_equal(buffer_text(&out), "hunt*** *** *** hunter");
        }
    }
}

static char *redact_slowly(const struct strings *secrets, const char *text)
{
    struct buffer out = {0};
    while (*text) {
        size_t longest = 0;
        FOR_EACH (secret, secrets->items, secrets->count)
            if (text_starts(text, *secret))
                longest = MAX(longest, strlen(*secret));
        buffer_add(&out, longest ? REDACTED : text, longest ? strlen(REDACTED) : 1);
        text += MAX(longest, 1);
    }
    return buffer_take(&out);
}

static void overlapping_secrets_in_random_pieces_are_hidden(void **state)
{
    struct dice dice = {1};
    for (int round = 0; round < 5000; round++) {
        AUTO_STRINGS struct strings secrets = {0};
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer out = {0};
        for (int count = dice_between(&dice, 0, 3); count > 0; count--) {
            dice_fill(&dice, &text, (size_t)dice_between(&dice, 1, 6), "ab");
            strings_adopt(&secrets, buffer_take(&text));
        }
        struct redactor redactor = {&secrets};
        for (size_t done = 0; done < 60; done = text.length) {
            dice_fill(&dice, &text, (size_t)dice_between(&dice, 0, 8), "aabbc");
            redactor_add(&redactor, (struct bytes){text.data + done, text.length - done}, &out);
        }
        redactor_finish(&redactor, &out);
        AUTO_FREE char *expected = redact_slowly(&secrets, text.data);
        AUTO_FREE char *at_once = redact(&secrets, text.data);
        assert_string_equal(buffer_text(&out), expected);
        assert_string_equal(at_once, expected);
    }
}

static void thin(struct dice *dice, struct bytes data, struct buffer *out)
{
    AUTO(redraws_release) struct redraws redraws = {0};
    for (size_t done = 0, step; done < data.length; done += step) {
        step = (size_t)dice_between(dice, 1, MIN((int64_t)(data.length - done), 40));
        redraws_add(&redraws, (struct bytes){data.data + done, step}, out);
    }
    redraws_flush(&redraws, out);
}

static void a_progress_bar_keeps_its_first_states_and_its_last(void **state)
{
    static const char *const endings[] = {"", "\n", "\r", "\r\nnext\rline\n"};
    struct dice dice = {1};
    FOR_EACH (ending, endings, ARRAY_LEN(endings)) {
        AUTO_BUFFER struct buffer bar = {0};
        AUTO_BUFFER struct buffer expected = {0};
        AUTO_BUFFER struct buffer out = {0};
        for (int step = 1; step <= 5000; step++) {
            buffer_printf(&bar, "\r%d/5000%s", step, step == 5000 ? *ending : "");
            if (step <= 100 || step == 5000)
                buffer_printf(&expected, "\r%d/5000%s", step, step == 5000 ? *ending : "");
        }
        thin(&dice, buffer_bytes(&bar), &out);
        assert_string_equal(buffer_text(&out), expected.data);
    }
}

static void a_held_state_is_shown_after_a_while(void **state)
{
    AUTO(redraws_release) struct redraws redraws = {0};
    AUTO_BUFFER struct buffer out = {0};
    for (int i = 0; i < 100; i++)
        redraws_add(&redraws, bytes_of("\rx"), &out);
    assert_int_equal(redraws_delay(&redraws), -1);
    buffer_resize(&out, 0);
    redraws_add(&redraws, bytes_of("\rold\rne"), &out);
    assert_true(out.length == 0 && redraws_delay(&redraws) > 0);
    redraws_flush(&redraws, &out);
    redraws_add(&redraws, bytes_of("w"), &out);
    assert_string_equal(out.data, "\rnew");
}

static void binary_data_is_not_thinned(void **state)
{
    struct dice dice = {1};
    AUTO_BUFFER struct buffer data = {0};
    AUTO_BUFFER struct buffer out = {0};
    dice_fill(&dice, &data, 2 << 20, NULL);
    for (int i = 0; i < 1000; i++)
        buffer_add(&data, &(int32_t){'\r'}, sizeof(int32_t));
    for (int i = 0; i < 1000; i++)
        buffer_add_text(&data, "a line from DOS\r\n");
    thin(&dice, buffer_bytes(&data), &out);
    assert_int_equal(out.length, data.length);
    assert_memory_equal(out.data, data.data, data.length);
}

static char *tail_of(struct bytes output)
{
    AUTO_BUFFER struct buffer recent = {0};
    tail_add(&recent, output);
    return tail_text(&recent);
}

static void a_tail_is_what_a_terminal_would_show(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"1%\r50%\r99%\r\n\n  done  \n", "99%\n  done"},
        {"\033[1;31mred\033(B\033[m \033[38:5:9mtoo\033[?25h", "red too"},
        {"\033]8;;file:///a.py\033\\a.py\033]8;;\a:3", "a.py:3"},
        {"\033[\xc3\xa9 \xff \033[", "\xc3\xa9 \xef\xbf\xbd "},
        {"a\nb\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\nm\n", "b\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\nm"},
        {"step\n[rank2]: Traceback (most recent call last):\n  File\nValueError\n",
         "[rank2]: Traceback (most recent call last):\n  File\nValueError"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *tail = tail_of(bytes_of(cases[i][0]));
        assert_string_equal(tail, cases[i][1]);
    }
}

static void a_tail_of_anything_is_small_and_valid(void **state)
{
    struct dice dice = {1};
    AUTO_BUFFER struct buffer recent = {0};
    for (int round = 0; round < 200; round++) {
        AUTO_BUFFER struct buffer output = {0};
        dice_fill(&dice, &output, (size_t)dice_between(&dice, 0, 20000),
                  round % 2 ? NULL : "\033[]\xc3\xa9;1");
        tail_add(&recent, buffer_bytes(&output));
        AUTO_FREE char *tail = tail_text(&recent);
        assert_true(recent.length <= 64 << 10 && strlen(tail) < 8000 && utf8_valid(bytes_of(tail)));
    }
}

/* Returns whether the spool was ever full. */
static bool pass_through_spool(struct bytes stream)
{
    struct dice dice = {1};
    AUTO(spool_release) struct spool spool = SPOOL_INIT;
    bool was_full = false;
    for (size_t added = 0, turn = 0; spool.confirmed < stream.length; turn++) {
        bool outage = turn / 40 % 2 == 0;
        size_t step = (size_t)dice_between(&dice, 0, MIN((int64_t)(stream.length - added), 65536));
        step = spool_full(&spool) ? 0 : step;
        spool_add(&spool, (struct bytes){stream.data + added, step});
        added += step;
        was_full |= spool_full(&spool);
        assert_int_equal(spool_length(&spool), added - spool.confirmed);
        assert_true(spool.front.length < 2 * (size_t)SPOOL_WINDOW &&
                    (spool.front.length || added == spool.confirmed));
        assert_int_equal(memcmp(buffer_text(&spool.front), stream.data + spool.confirmed, spool.front.length),
                         0);
        if (!outage)
            spool_confirm(&spool,
                          spool.confirmed + (size_t)dice_between(&dice, 0, (int64_t)spool.front.length));
        spool_confirm(&spool, spool.confirmed / 2);
    }
    assert_int_equal(spool.file, -1);
    return was_full;
}

static void a_spool_keeps_every_byte_even_on_a_full_disk(void **state)
{
    AUTO_BUFFER struct buffer stream = {0};
    dice_fill(&(struct dice){2}, &stream, 6 << 20, NULL);
    assert_false(pass_through_spool(buffer_bytes(&stream)));

    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, before.rlim_max}), 0);
    bool was_full = pass_through_spool(buffer_bytes(&stream));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(was_full);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_hidden_however_it_is_split),
        cmocka_unit_test(overlapping_secrets_in_random_pieces_are_hidden),
        cmocka_unit_test(a_progress_bar_keeps_its_first_states_and_its_last),
        cmocka_unit_test(a_held_state_is_shown_after_a_while),
        cmocka_unit_test(binary_data_is_not_thinned),
        cmocka_unit_test(a_tail_is_what_a_terminal_would_show),
        cmocka_unit_test(a_tail_of_anything_is_small_and_valid),
        cmocka_unit_test(a_spool_keeps_every_byte_even_on_a_full_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
