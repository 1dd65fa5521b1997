#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "support/site.h"

#define MIB         (UINT64_C(1) << 20)
#define AUTO_RESULT AUTO(fetch_result_release)

static void assert_fetched(const char *expected)
{
    sh("cd out; found=$(find . -mindepth 1 -printf '%%P\\n' | LC_ALL=C sort | xargs); echo $found; test "
       "\"$found\" = '%s'",
       expected);
}

static void assert_unfetched(struct site *site, const char *expected)
{
    AUTO_STRINGS struct strings paths = {0};
    struct error err;
    struct transfer_site view = site_view(site);
    assert_works(
        transfer_unfetched(&view, &(struct fetch_request){.run = "r", .state = "state/r"}, &paths, &err));
    AUTO_FREE char *joined = strings_join(&paths, " ");
    assert_string_equal(joined, expected);
}

static void outputs_are_what_the_run_created_or_changed(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    put("p/src/same.py", "same");
    put("p/touched", "touched");
    put("p/sly", "aaaa");
    put("p/removed", "removed");
    put("set/labels", "labels");
    assert_works(site_stage(site, "r", "data: {in/set: ../set}", &err));
    put("h0/runs/r/logs/worker.0", "log");
    put("h0/runs/r/work/ckpt/model", "weights");
    put("h0/runs/r/work/src/__pycache__/same.pyc", "compiled");
    sh("cd h0/runs/r/work; touch touched; rm removed; mkdir void; ln -s ckpt/model latest; mkfifo pipe; "
       "chmod 750 ckpt/model\n"
       "cp -p sly ../../../times; printf bbbb >sly; touch -r ../../../times sly");
    assert_unfetched(site, "ckpt/model latest sly");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_fetched("ckpt ckpt/model latest muster-logs muster-logs/worker.0 sly void");
    assert_int_equal(result.files, 4);
    assert_file("out/latest", "weights");
    assert_file("out/sly", "bbbb");
    sh("test $(stat -c %%a out/ckpt/model) = 750");
    assert_unfetched(site, "");

    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_int_equal(result.files + site->downlink, 0);
    assert_int_equal(result.unchanged, 4);
    put("h0/runs/r/work/ckpt/model", "better");
    assert_unfetched(site, "ckpt/model");
}

static void a_file_that_the_user_changed_is_kept(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    sh("cd h0/runs/r/work; echo 1 | tee edited untouched deleted");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    sh("cp -p out/edited times; echo u >out/edited; touch -r times out/edited; echo u >out/foreign; rm "
       "out/deleted\n"
       "cd h0/runs/r/work; echo 2 | tee edited untouched foreign");
    for (int again = 0; again < 2; again++) {
        assert_works(site_fetch(site, "r", NULL, &result, &err));
        AUTO_FREE char *kept = strings_join(&result.kept, " ");
        assert_string_equal(kept, "edited foreign");
    }
    sh("cd out; test \"$(cat edited foreign untouched deleted | xargs)\" = 'u u 2 1'");
    assert_unfetched(site, "edited foreign");
}

static void hosts_merge_and_only_differing_files_part(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    site_hosts(site, "h0", "h1", "h1");
    assert_works(site_stage(site, "r", "", &err));
    sh("for h in h0 h1; do (cd $h/runs/r/work; mkdir d; echo $h >d/$h; echo same | tee d/same d/later) done");
    put("h0/runs/r/work/kind", "file");
    put("h1/runs/r/work/kind/inner", "folder");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_fetched("d d/h0 d/h1 d/later d/same hosts hosts/a hosts/a/kind kind kind/inner");
    put("h1/runs/r/work/d/later", "differs");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/hosts/a/d/later", "same\n");
    assert_file("out/hosts/b/d/later", "differs");
    assert_false(file_exists(AT_FDCWD, "out/d/later"));
    assert_unfetched(site, "");
}

static void nothing_is_written_through_a_symlink(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    sh("mkdir outside out; ln -s ../outside h0/runs/r/work/was-link; ln -s ../outside out/users; ln -s "
       "../outside/f out/f");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    sh("cd h0/runs/r/work; rm was-link; mkdir was-link users; echo x | tee was-link/file users/file f");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/was-link/file", "x\n");
    AUTO_FREE char *kept = strings_join(&result.kept, " ");
    assert_string_equal(kept, "f users/file");
    sh("rmdir outside");
}

static void only_selects_by_pattern_or_folder(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    put("h0/runs/r/work/a/b/model.pt", "1");
    put("h0/runs/r/work/a/notes", "2");
    put("h0/runs/r/work/plots/loss", "3");
    put("h0/runs/r/logs/worker.0", "4");
    assert_works(site_fetch(site, "r", "*.pt", &result, &err));
    assert_fetched("a a/b a/b/model.pt");
    assert_works(site_fetch(site, "r", "./plots/", &result, &err));
    assert_fetched("a a/b a/b/model.pt plots plots/loss");
    assert_unfetched(site, "a/notes");
}

static void a_large_output_resumes_and_sends_only_new_chunks(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    put_noise("h0/runs/r/work/step-1", 16 * MIB, 1);
    site->cut_after = 10 * MIB;
    assert_int_equal(site_fetch(site, "r", NULL, &result, &err), -1);
    assert_false(file_exists(AT_FDCWD, "out/step-1"));
    site_hosts(site, "h0");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_in_range(site->downlink, 4 * MIB, 9 * MIB);
    sh("cd h0/runs/r/work; { echo header; cat step-1; } >step-2; echo more >>step-1");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_in_range(site->downlink, 1, 3 * MIB);
    sh("diff -r h0/runs/r/work out");
}

static void a_fetched_copy_counts_only_while_it_is_intact(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    sh("cd h0/runs/r/work; echo w | tee cut gone safe");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    sh("cd out; : >cut; rm gone; touch safe");
    assert_unfetched(site, "cut gone");
}

static void what_came_from_a_host_out_of_reach_is_never_replaced(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    site_hosts(site, "h0", "h1");
    assert_works(site_stage(site, "r", "", &err));
    put("h0/runs/r/work/shard", "first");
    put("h1/runs/r/work/shard", "second");
    site_hosts(site, "h0");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    site_hosts(site, "blank", "h1");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/hosts/a/shard", "first");
    assert_file("out/shard", "second");

    site_hosts(site, "h0", "h1");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_fetched("hosts hosts/a hosts/a/shard hosts/b hosts/b/shard");
    assert_int_equal(result.files, 0);
    assert_unfetched(site, "");
}

static void a_save_in_progress_does_not_replace_a_whole_file(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    put("h0/runs/r/work/last.pt", "all of the weights");
    put("h0/runs/r/work/events", "1");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    AUTO_CLOSE int saving = open("h0/runs/r/work/last.pt", O_WRONLY | O_TRUNC);
    AUTO_CLOSE int logging = open("h0/runs/r/work/events", O_WRONLY | O_APPEND);
    assert_works(write_all(saving, bytes_of("half"), &err));
    assert_works(write_all(logging, bytes_of("2"), &err));
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/last.pt", "all of the weights");
    assert_file("out/events", "12");
    assert_string_equal(result.notices.items[0], "not fetched: last.pt (it is being rewritten)");
    fd_close(&saving);
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/last.pt", "half");
}

static void outputs_in_odd_places_are_fetched_or_named(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    site_hosts(site, "h0", "h1");
    assert_works(site_stage(site, "r", "", &err));
    sh("for h in h0 h1; do echo $h >$h/runs/r/work/shard; done\n"
       "cd h0/runs/r/work; echo a >hosts; echo w >step; ln -s $PWD/step last; echo w >../astray");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/hosts/a/hosts", "a\n");
    sh("test $(readlink out/last) = step");
    assert_int_equal(result.notices.count, 1);
    assert_contains(result.notices.items[0], "runs/r/astray (it is outside the working directory");
}

static void outputs_outlive_a_purge_of_musters_own_files(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_works(site_stage(site, "r", "", &err));
    put("h0/runs/r/work/model", "weights");
    sh("cd h0/runs/r; mkdir seats; rm owner staged.json manifest plan.json; rm -f work/muster.yaml");
    assert_unfetched(site, "model");
    assert_works(site_fetch(site, "r", NULL, &result, &err));
    assert_file("out/model", "weights");
}

static void a_run_whose_folder_is_gone_says_so(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_RESULT struct fetch_result result = {0};
    assert_int_equal(site_fetch(site, "r", NULL, &result, &err), -1);
    assert_string_equal(err.text, "the run's folder is gone from a");
    assert_unfetched(site, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(outputs_are_what_the_run_created_or_changed),
        site_test(a_file_that_the_user_changed_is_kept),
        site_test(hosts_merge_and_only_differing_files_part),
        site_test(nothing_is_written_through_a_symlink),
        site_test(only_selects_by_pattern_or_folder),
        site_test(a_large_output_resumes_and_sends_only_new_chunks),
        site_test(a_fetched_copy_counts_only_while_it_is_intact),
        site_test(what_came_from_a_host_out_of_reach_is_never_replaced),
        site_test(a_save_in_progress_does_not_replace_a_whole_file),
        site_test(outputs_in_odd_places_are_fetched_or_named),
        site_test(outputs_outlive_a_purge_of_musters_own_files),
        site_test(a_run_whose_folder_is_gone_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
