#include <errno.h>

#include "base/file.h"
#include "journal/journal.h"
#include "support/dice.h"
#include "support/job_fixture.h"

#define RECORD(type, epoch, seq, more) "{\"type\":\"" type "\",\"epoch\":" #epoch ",\"seq\":" #seq more "}\n"
#define OPEN(epoch, seq)               RECORD("open", epoch, seq, ",\"version\":1")
#define LAYOUT(epoch, seq)                                                                                   \
    RECORD("layout", epoch, seq,                                                                             \
           ",\"groups\":[{\"kind\":\"gang\"}],\"tasks\":[{\"name\":\"w.0\",\"group\":0}]")
#define ATTEMPT(epoch, seq, number) RECORD("attempt", epoch, seq, ",\"group\":0,\"attempt\":" #number)
#define END(epoch, seq)             RECORD("end", epoch, seq, ",\"state\":\"failed\",\"exit_code\":7")
#define STARTED                     OPEN(1, 1) LAYOUT(1, 2) ATTEMPT(1, 3, 0)

static void load(struct run_state *run)
{
    struct error err;
    run_state_release(run);
    assert_works(journal_load(AT_FDCWD, "j", run, &err));
}

static void a_missing_journal_is_empty(void **state)
{
    AUTO_RUN_STATE struct run_state run = RUN_STATE_INIT;
    load(&run);
    assert_int_equal(run.epoch, 0);
    assert_int_equal(run.phase, RUN_STARTING);
}

static void a_follower_gets_each_record_once_wherever_the_tail_is_torn(void **state)
{
    static const char whole[] = STARTED END(1, 4);
    struct error err;
    assert_works(dir_make(AT_FDCWD, "j", 0700, &err));
    for (int nul_filled = 0; nul_filled < 2; nul_filled++) {
        struct journal_cursor cursor = {0};
        AUTO_BUFFER struct buffer lines = {0};
        for (size_t length = 0; length < sizeof whole; length++) {
            char shown[sizeof whole] = "";
            memcpy(shown, whole, length);
            struct bytes content = {shown, nul_filled ? sizeof shown : length};
            /* NFS may show a later block before an earlier one. */
            shown[sizeof shown - 1] = '\n';
            content.length -= content.length == sizeof shown && length == sizeof whole - 1;
            assert_works(file_publish(AT_FDCWD, "j/000001.jsonl", content, &err));
            assert_works(journal_read(AT_FDCWD, "j", &cursor, &lines, &err));
            assert_true(lines.length <= length && (!lines.length || whole[lines.length - 1] == '\n'));
        }
        assert_string_equal(buffer_text(&lines), whole);
    }
}

static void what_a_replaced_coordinator_wrote_later_is_left_out(void **state)
{
    AUTO_RUN_STATE struct run_state run = RUN_STATE_INIT;
    fixture_write("j/000001.jsonl", STARTED END(1, 4));
    fixture_write("j/000002.jsonl", "{\"type\":\"op");
    fixture_write("j/000003.jsonl", OPEN(3, 4));
    load(&run);
    assert_int_equal(run.epoch, 3);
    assert_false(run_state_ended(&run));
    assert_int_equal(run.tasks[0].phase, TASK_LOST);
}

static void stale_damaged_and_unknown_records_are_passed_over(void **state)
{
    AUTO_RUN_STATE struct run_state run = RUN_STATE_INIT;
    fixture_write("j/000001.jsonl", ATTEMPT(1, 9, 5) STARTED OPEN(2, 4) ATTEMPT(2, 5, 1) ATTEMPT(2, 5, 2)
                                        ATTEMPT(1, 6, 3) OPEN(1, 7) "{damaged\n[]\n" RECORD("novel", 2, 6, "")
                                            RECORD("exit", 2, 7, ",\"task\":1") END(2, 8));
    load(&run);
    assert_int_equal(run_state_attempt(&run), 1);
    assert_int_equal(run.phase, RUN_FAILED);
    assert_int_equal(run.exit_code, 7);
}

static void a_newer_format_is_refused(void **state)
{
    struct error err;
    AUTO_RUN_STATE struct run_state run = RUN_STATE_INIT;
    fixture_write("j/000001.jsonl", RECORD("open", 1, 1, ",\"version\":2"));
    assert_int_equal(journal_load(AT_FDCWD, "j", &run, &err), -1);
    assert_contains(err.text, "written by a newer muster");
    assert_contains(err.hint, "upgrade");
}

static void a_segment_has_one_writer(void **state)
{
    struct error err;
    struct segment segment, rival;
    assert_works(segment_create(&segment, AT_FDCWD, "j", 1, &err));
    assert_int_equal(segment_create(&rival, AT_FDCWD, "j", 1, &err), -1);
    assert_int_equal(err.code, EEXIST);
    assert_works(segment_append(&segment, bytes_of(STARTED), &err));
    assert_works(segment_append(&segment, bytes_of(END(1, 4)), &err));
    segment_close(&segment);
    AUTO_BUFFER struct buffer stored = {0};
    assert_works(file_read(AT_FDCWD, "j/000001.jsonl", 1 << 20, &stored, &err));
    assert_int_equal(stored.length, strlen(STARTED END(1, 4)));
    assert_string_equal(stored.data, STARTED END(1, 4));
}

static void damage_never_leaves_a_task_without_its_group(void **state)
{
    struct dice dice = {1};
    for (int round = 0; round < 5000; round++) {
        char text[] = STARTED RECORD("exit", 1, 4, ",\"task\":0")
            RECORD("failure", 1, 5, ",\"group\":0,\"consequences\":[0]") LAYOUT(1, 6) END(1, 7);
        for (int i = 0; i < 3; i++)
            text[dice_between(&dice, 0, sizeof text - 2)] = "0129-\"[{\n"[dice_between(&dice, 0, 8)];
        AUTO_RUN_STATE struct run_state run = RUN_STATE_INIT;
        journal_fold(&run, bytes_of(text), NULL, NULL, NULL);
        FOR_EACH (task, run.tasks, run.task_count)
            assert_true(task->name && (size_t)task->group < run.group_count);
    }
}

static void selectors_match_whole_names(void **state)
{
    struct task_status task = {.name = "worker.10"};
    assert_true(task_selected(&task, NULL) && task_selected(&task, "worker") &&
                task_selected(&task, "worker.10"));
    assert_false(task_selected(&task, "work") || task_selected(&task, "worker.1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_missing_journal_is_empty),
        JOB_TEST(a_follower_gets_each_record_once_wherever_the_tail_is_torn),
        JOB_TEST(what_a_replaced_coordinator_wrote_later_is_left_out),
        JOB_TEST(stale_damaged_and_unknown_records_are_passed_over),
        JOB_TEST(a_newer_format_is_refused),
        JOB_TEST(a_segment_has_one_writer),
        JOB_TEST(damage_never_leaves_a_task_without_its_group),
        JOB_TEST(selectors_match_whole_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
