#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "support/site.h"
#include "transfer/workspace.h"

#define MIB (UINT64_C(1) << 20)

/* Compares kinds, modes, link targets and content, and the files' times. */
static void assert_same_tree(const char *a, const char *b)
{
    sh("describe() { cd \"$1\"; find . -mindepth 1 -printf '%%p %%y %%m %%l\\0' -type f -printf '%%p "
       "%%T@\\0' | sort -z; }\n"
       "(describe %s) >a.txt; (describe %s) >b.txt; diff -a a.txt b.txt; diff -r --no-dereference %s %s",
       a, b, a, b);
}

static void modes_links_empty_folders_and_odd_names_survive(void **state)
{
    struct site *site = *state;
    struct error err;
    put("p/a b/-rf\n\xff\xfe*'\"\\", "odd");
    put("p/a.b", "sorts between the folder and its content");
    put("p/a/run.sh", "#!/bin/sh\n");
    put("p/empty", "");
    put("p/twin", "odd");
    put_noise("p/large", 3 * MIB, 1);
    sh("cd p; mkdir -p void/inner; chmod 751 a/run.sh void; chmod 400 twin; chmod 555 a; cp large "
       "large-twin\n"
       "ln -s a/run.sh inner; ln -s loop loop; ln -s nowhere dangling; touch -d 1960-01-01 empty");
    site_hosts(site, "h0", "h1");
    assert_works(site_stage(site, "r", "", &err));
    assert_same_tree("p", "h0/runs/r/work");
    assert_same_tree("p", "h1/runs/r/work");
    assert_int_equal(site->notices.count, 0);
}

static void only_changed_files_and_chunks_are_sent(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 16 * MIB, 1);
    put_noise("p/small", MIB / 2, 2);
    assert_works(site_stage(site, "first", "", &err));
    assert_works(site_stage(site, "same", "", &err));
    assert_int_equal(site->uplink, 0);
    sh("{ head -c 5000000 p/large; echo inserted; tail -c +5000001 p/large; } >new; mv new p/renamed; rm "
       "p/large");
    assert_works(site_stage(site, "edited", "", &err));
    assert_in_range(site->uplink, 1, 2 * MIB);
    assert_same_tree("p", "h0/runs/edited/work");
}

static void the_uplink_carries_each_byte_once(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 4 * MIB, 1);
    put_noise("p/small", MIB / 2, 2);
    put_noise("set/small", MIB / 2, 3);
    site_hosts(site, "h0", "h1", "h2", "h3");
    assert_works(site_stage(site, "r", "data: {set: ../set}", &err));
    assert_in_range(site->uplink, 5 * MIB, 5 * MIB + MIB / 8);
    sh("for host in h0 h1 h2 h3; do cmp p/large $host/runs/r/work/large; diff -r set $host/runs/r/work/set/; "
       "done");
}

static void a_new_host_is_filled_by_an_old_one(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 4 * MIB, 1);
    assert_works(site_stage(site, "first", "", &err));
    site_hosts(site, "h1", "h0");
    assert_works(site_stage(site, "second", "", &err));
    assert_in_range(site->uplink, 0, MIB / 8);
    assert_same_tree("p", "h1/runs/second/work");
}

static void a_host_with_damaged_content_does_not_spread_it(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 4 * MIB, 1);
    put_noise("p/small", MIB / 2, 2);
    assert_works(site_stage(site, "first", "", &err));
    sh("for file in h0/store/objects/*/* h0/store/packs/*.pack; do\n"
       "    cp -p $file times; chmod u+w $file; printf XXXX | dd of=$file bs=1 seek=99999 conv=notrunc\n"
       "    touch -r times $file; chmod --reference times $file; rm -f times\n"
       "done");
    site_hosts(site, "h0", "h1");
    assert_works(site_stage(site, "second", "", &err));
    assert_same_tree("p", "h0/runs/second/work");
    assert_same_tree("p", "h1/runs/second/work");
}

static void hosts_that_share_a_disk_receive_once(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 2 * MIB, 1);
    site_hosts(site, "h0", "h0", "h0");
    assert_works(site_stage(site, "r", "", &err));
    assert_in_range(site->uplink, 2 * MIB, 2 * MIB + MIB / 8);
    assert_same_tree("p", "h0/runs/r/work");
}

static void an_interrupted_transfer_resumes(void **state)
{
    struct site *site = *state;
    struct error err;
    for (uint64_t i = 0; i < 8; i++) {
        AUTO_FREE char *name = xasprintf("p/a%d", (int)i);
        put_noise(name, MIB / 2, 10 + i);
    }
    put_noise("p/large", 16 * MIB, 1);
    site->cut_after = 14 * MIB;
    assert_int_equal(site_stage(site, "cut", "", &err), -1);
    assert_int_equal(err.code, ECANCELED);
    site_hosts(site, "h0");
    assert_works(site_stage(site, "again", "", &err));
    assert_in_range(site->uplink, 4 * MIB, 9 * MIB);
    assert_same_tree("p", "h0/runs/again/work");
}

static void a_run_that_edits_its_files_changes_no_other(void **state)
{
    struct site *site = *state;
    struct error err;
    const char *job = "data: {in/set: ../set, one.txt: ../set/labels}";
    put("p/train.py", "code");
    put_noise("p/large", 2 * MIB, 1);
    put("set/labels", "labels");
    assert_works(site_stage(site, "first", job, &err));
    assert_works(site_stage(site, "second", job, &err));
    sh("cd h0/runs/first/work; test \"$(stat -Lc %%a in/set in/set/labels one.txt | xargs)\" = '555 444 "
       "444'\n"
       "test in/set/labels -ef ../../second/work/in/set/labels; echo x >>train.py; echo x >>large");
    assert_file("h0/runs/second/work/train.py", "code");
    sh("cd h0/runs/first/work; chmod u+w in/set in/set/labels; printf LABELS >in/set/labels; touch "
       "in/set/extra");
    assert_works(site_stage(site, "third", job, &err));
    assert_file("h0/runs/third/work/train.py", "code");
    assert_file("h0/runs/third/work/one.txt", "labels");
    sh("cmp p/large h0/runs/third/work/large; diff -r set h0/runs/third/work/in/set/");
}

static void a_file_that_changes_after_the_snapshot_is_never_torn(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_PLAN struct plan plan = {0};
    site_plan(&plan, "");
    put("p/status", "at submission");
    put_noise("p/large", 2 * MIB, 1);
    struct snapshot *snapshot = site_snapshot(site, &plan, &err);
    put("p/status", "later");
    sh("echo appended >>p/large");
    assert_works(site_stage_snapshot(site, "r", &plan, snapshot, &err));
    assert_file("h0/runs/r/work/status", "at submission");

    put_noise("p/large", 2 * MIB, 2);
    site_hosts(site, "h1");
    assert_int_equal(site_stage_snapshot(site, "r", &plan, snapshot, &err), -1);
    assert_contains(err.text, "a: 'large' changed while it was being sent");
    assert_false(file_exists(AT_FDCWD, "h1/runs/r/work"));
    snapshot_free(snapshot);
}

static void a_write_that_is_refused_names_host_path_and_size(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 4 * MIB, 1);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * MIB, before.rlim_max});
    int rc = site_stage(site, "refused", "", &err);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(rc, -1);
    assert_contains(err.text, "a: not enough space in '");
    assert_contains(err.text, "/h0', where 8");
    sh("test -z \"$(find h0 -size +100k)\"");
    site_hosts(site, "h0");
    assert_works(site_stage(site, "r", "", &err));
    assert_same_tree("p", "h0/runs/r/work");
}

static void data_is_never_linked_through_a_symlink(void **state)
{
    struct site *site = *state;
    struct error err;
    put("set/labels", "labels");
    sh("mkdir h0 h0/elsewhere; ln -s ../../../elsewhere p/in");
    assert_int_equal(site_stage(site, "r", "data: {in/set: ../set}", &err), -1);
    assert_contains(err.text, "data 'in/set'");
    sh("rmdir h0/elsewhere");
}

static void a_workdir_gets_only_the_links_that_it_lacks(void **state)
{
    struct site *site = *state;
    struct error err;
    AUTO_PLAN struct plan plan = {0};
    put("p/train.py", "code");
    put("theirs/mine/file", "the user's");
    put("remote/file", "remote");
    const char *const versions[] = {"one", "two"};
    FOR_EACH (version, versions + 0, 2) {
        put("set/labels", *version);
        plan_release(&plan);
        site_plan(&plan, "data: {set: ../set, mine: ../set, far: {remote: ~/remote}}");
        plan.target.workdir = path_join(site->scratch, "theirs");
        struct snapshot *snapshot = site_snapshot(site, &plan, &err);
        assert_works(site_stage_snapshot(site, *version, &plan, snapshot, &err));
        snapshot_free(snapshot);
        assert_file("theirs/set/labels", *version);
    }
    assert_file("theirs/far/file", "remote");
    sh("test \"$(ls theirs theirs/mine | xargs)\" = 'theirs: far mine set theirs/mine: file'; test ! -e "
       "h0/runs/two/work");
}

static void pythonpath_is_shipped_beside_the_working_directory(void **state)
{
    struct site *site = *state;
    struct error err;
    const char *job = "pythonpath: [../lib, ../package, ../project]";
    put("lib/module.py", "");
    put("package/__init__.py", "");
    put("project/pyproject.toml", "");
    put("project/src/inner/__init__.py", "");
    assert_works(site_stage(site, "r", job, &err));
    AUTO_PLAN struct plan plan = {0};
    AUTO_STRINGS struct strings env = {0};
    site_plan(&plan, job);
    env_set(&env, "PYTHONPATH", "/theirs");
    workspace_environment(&plan, plan.roles, "h0/runs/r", &env);
    assert_string_equal(
        env_get(&env, "PYTHONPATH"),
        "h0/runs/r/pythonpath/1/lib:h0/runs/r/pythonpath/2:h0/runs/r/pythonpath/3/project/src:"
        "h0/runs/r/pythonpath/3/project:/theirs");
    sh("test -f h0/runs/r/pythonpath/2/package/__init__.py; rmdir h0/runs/r/work");
}

static void a_runtime_is_unpacked_only_where_its_roles_can_run(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 2 * MIB, 1);
    put_noise("cpu/bin/python", 2 * MIB, 2);
    put_noise("gpu/bin/python", 2 * MIB, 3);
    sh("tar -C cpu -cf cpu.tar .; tar -C gpu -cf gpu.tar .");
    site_hosts(site, "h0", "h1", "h2", "h2");
    assert_works(site_stage(site, "r",
                            "roles: {ps: {runtime: ../cpu.tar, nodes: 1}, worker: {runtime: ../gpu.tar, "
                            "nodes: 2}, last: {runtime: ../cpu.tar}}",
                            &err));
    assert_in_range(site->uplink, 6 * MIB, 6 * MIB + MIB / 4);
    sh("unpacked() { for env in cpu gpu; do for python in $1/store/runtimes/*.*/bin/python; do\n"
       "    if cmp -s $python $env/bin/python; then echo $env; fi; done; done | xargs; }\n"
       "test \"$(unpacked h0), $(unpacked h1), $(unpacked h2)\" = 'cpu, gpu, cpu gpu'\n"
       "test $(ls h1/store/objects/*/* | wc -l) = 2");
}

static void gc_drops_what_no_run_uses_and_nothing_else(void **state)
{
    struct site *site = *state;
    struct error err;
    const char *job = "data: {set: ../set}";
    put_noise("p/stays", MIB / 2, 1);
    for (uint64_t i = 0; i < 2; i++) {
        put_noise("p/small", MIB / 2, 10 + i);
        put_noise("p/large", 2 * MIB, 20 + i);
        put_noise("set/large", 2 * MIB, 30 + i);
        assert_works(site_stage(site, i ? "new" : "old", job, &err));
    }
    assert_int_equal(site_gc(site), 0);
    assert_works(tree_remove(AT_FDCWD, "h0/runs/old", &err));
    assert_in_range(site_gc(site), 4 * MIB + MIB / 2, 4 * MIB + MIB / 2 + 4096);
    sh("cmp set/large h0/runs/new/work/set/large");
    assert_works(site_stage(site, "again", job, &err));
    assert_int_equal(site->uplink, 0);

    site_hosts(site, "h0");
    assert_works(tree_remove(AT_FDCWD, "h0/runs", &err));
    site_gc(site);
    sh("test \"$(find h0/store ! -type d)\" = h0/store/format.json");
}

static void gc_puts_back_what_a_dead_collector_left_in_the_trash(void **state)
{
    struct site *site = *state;
    struct error err;
    put("set/labels", "labels");
    assert_works(site_stage(site, "r", "data: {set: ../set}", &err));
    sh("cd h0/store/trees; mv * \"$(ls)~dead\"");
    assert_int_equal(site_gc(site), 0);
    assert_file("h0/runs/r/work/set/labels", "labels");
}

static void many_launches_leave_few_packs(void **state)
{
    struct site *site = *state;
    struct error err;
    for (int i = 0; i < 40; i++) {
        AUTO_FREE char *name = xasprintf("p/%d", i);
        put(name, name);
        assert_works(site_stage(site, name + 2, "", &err));
    }
    sh("test $(ls h0/store/packs | wc -l) -lt 30");
    assert_works(site_stage(site, "same", "", &err));
    assert_int_equal(site->uplink, 0);
    assert_same_tree("p", "h0/runs/same/work");
}

static void newer_formats_are_refused_and_left_alone(void **state)
{
    struct site *site = *state;
    struct error err;
    put_noise("p/large", 2 * MIB, 1);
    assert_works(site_stage(site, "r", "", &err));
    sh("printf 'MMAN\\2' | dd of=h0/runs/r/manifest conv=notrunc");
    uint64_t freed;
    struct transfer_site view = site_view(site);
    assert_int_equal(transfer_gc(&view, &freed, &err), -1);
    assert_contains(err.text, "newer muster");
    sh("cmp p/large h0/store/objects/*/*");
    put("h0/store/format.json", "{\"version\": 2}");
    assert_int_equal(site_stage(site, "next", "", &err), -1);
    assert_contains(err.text, "newer muster");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(modes_links_empty_folders_and_odd_names_survive),
        site_test(only_changed_files_and_chunks_are_sent),
        site_test(the_uplink_carries_each_byte_once),
        site_test(a_new_host_is_filled_by_an_old_one),
        site_test(a_host_with_damaged_content_does_not_spread_it),
        site_test(hosts_that_share_a_disk_receive_once),
        site_test(an_interrupted_transfer_resumes),
        site_test(a_run_that_edits_its_files_changes_no_other),
        site_test(a_file_that_changes_after_the_snapshot_is_never_torn),
        site_test(a_write_that_is_refused_names_host_path_and_size),
        site_test(data_is_never_linked_through_a_symlink),
        site_test(a_workdir_gets_only_the_links_that_it_lacks),
        site_test(pythonpath_is_shipped_beside_the_working_directory),
        site_test(a_runtime_is_unpacked_only_where_its_roles_can_run),
        site_test(gc_drops_what_no_run_uses_and_nothing_else),
        site_test(gc_puts_back_what_a_dead_collector_left_in_the_trash),
        site_test(many_launches_leave_few_packs),
        site_test(newer_formats_are_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
