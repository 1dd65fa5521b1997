#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "support/site.h"
#include "transfer/content/scan.h"
#include "transfer/content/walk.h"

/* The files and links of a snapshot's code, in the order of their bytes. */
static char *shipped_files(struct site *site, const char *job, const char *separator)
{
    struct error err;
    AUTO_PLAN struct plan plan = {0};
    AUTO_STRINGS struct strings paths = {0};
    site_plan(&plan, job);
    struct snapshot *snapshot = site_snapshot(site, &plan, &err);
    if (!snapshot)
        fail_msg("%s", err.text);
    const struct listing *code = &manifest_find(snapshot_manifest(snapshot), PART_WORK)->listing;
    FOR_EACH (entry, code->entries, code->count)
        if (entry->kind != ENTRY_FOLDER)
            strings_add(&paths, entry->path);
    snapshot_free(snapshot);
    strings_sort(&paths);
    return strings_join(&paths, separator);
}

static void assert_shipped(struct site *site, const char *job, const char *expected)
{
    AUTO_FREE char *files = shipped_files(site, job, " ");
    assert_string_equal(files, expected);
}

static void assert_why(struct site *site, const char *job, const char *path, bool expected, const char *words)
{
    struct error err;
    AUTO_PLAN struct plan plan = {0};
    AUTO_BUFFER struct buffer reason = {0};
    bool shipped;
    site_plan(&plan, job);
    struct snapshot *snapshot = site_snapshot(site, &plan, &err);
    assert_works(snapshot_explain(snapshot, path, &shipped, &reason, &err));
    snapshot_free(snapshot);
    assert_contains(reason.data, words);
    assert_int_equal(shipped, expected);
}

static void assert_notice(const struct site *site, const char *words)
{
    AUTO_FREE char *notices = strings_join(&site->notices, "\n");
    assert_contains(notices, words);
}

static size_t below(uint64_t *seed, size_t bound)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed >> 33) % bound;
}

#define ONE_OF(seed, array) ((array)[below(seed, ARRAY_LEN(array))])

static const char *const names[] = {"a",   "b",  "ab", "a.py", "b.py", "data", "A", "a b", "a ",
                                    "[a]", "a*", "!a", "#a",   "a-",   "7",    "é", ".a",  "a\\"};

static void random_rules(uint64_t *seed, const char *path)
{
    static const char *const wildcards[] = {"*",     "*",     "**",          "**",           "***",  "a*",
                                            "*.py",  "?",     "??",          "*b*",          "[ab]", "[!a]",
                                            "[^a]*", "[a-c]", "[c-a]",       "[]a]",         "[a-]", "[a",
                                            "a\\ ",  "\\!a",  "[[:digit:]]", "[[:upper:]b]", "\\#a", "a\\*",
                                            "\\[a]", "**.py", "a[\\-]",      "a\\\\",        "",     "*a*b"};
    static const char *const starts[] = {"", "", "", "", "!", "!", "/", "!/", " ", "#"};
    static const char *const ends[] = {"\n", "\n", "\n", "/\n", "/\n", "  \n", "\r\n", "/ \n"};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t lines = 1 + below(seed, 5); lines > 0; lines--) {
        buffer_add_text(&text, ONE_OF(seed, starts));
        for (size_t depth = below(seed, 2) ? 1 : 2 + below(seed, 2); depth > 0; depth--)
            buffer_printf(&text, "%s%s", below(seed, 2) ? ONE_OF(seed, names) : ONE_OF(seed, wildcards),
                          depth > 1 ? "/" : "");
        buffer_add_text(&text, ONE_OF(seed, ends));
    }
    put(path, text.data);
}

static void random_tree(uint64_t *seed, const char *folder, int depth, struct buffer *to_track)
{
    AUTO_FREE char *rules = path_join(folder, ".gitignore");
    assert_int_equal(dir_make(AT_FDCWD, folder, 0755, NULL), 0);
    if (depth == 0 || below(seed, 3) == 0)
        random_rules(seed, rules);
    for (size_t count = depth ? 5 : 9; count > 0; count--) {
        AUTO_FREE char *path = path_join(folder, ONE_OF(seed, names));
        if (file_exists(AT_FDCWD, path))
            continue;
        if (depth < 3 && below(seed, 3) == 0) {
            random_tree(seed, path, depth + 1, to_track);
            continue;
        }
        if (below(seed, 12))
            put(path, "");
        else
            assert_int_equal(symlink(".", path), 0);
        if (below(seed, 15) == 0)
            buffer_printf(to_track, "%s\n", path + strlen("p/"));
    }
}

/* TRANSFER_SEEDS=5000 tries harder. */
static void the_rules_give_what_git_lists(void **state)
{
    struct site *site = *state;
    int64_t seeds = 200;
    text_to_int(getenv("TRANSFER_SEEDS") ? getenv("TRANSFER_SEEDS") : "", 1, INT32_MAX, &seeds);
    for (int64_t number = 0; number < seeds; number++) {
        uint64_t seed = (uint64_t)number;
        AUTO_BUFFER struct buffer to_track = {0}, listed = {0};
        assert_int_equal(tree_remove(AT_FDCWD, "p", NULL), 0);
        random_tree(&seed, "p", 0, &to_track);
        random_rules(&seed, "p/sub/.gitignore");
        random_tree(&seed, "p/sub/dir", 1, &to_track);
        random_rules(&seed, "p/.git/info/exclude");
        random_rules(&seed, ".config/git/ignore");
        put("p/sub/dir/tracked", "");
        buffer_add_text(&to_track, "sub/dir/tracked\n");
        put("to-track", to_track.data);
        const char *folder = number % 4 ? "." : "sub/dir";
        sh("cd p; git init -q --template=; tr '\\n' '\\0' <../to-track | git update-index --add -z --stdin\n"
           "git -C %s ls-files -z -co --exclude-standard | LC_ALL=C sort -z | tr '\\0' '\\n' >../listed",
           folder);
        assert_int_equal(file_read(AT_FDCWD, "listed", 1 << 20, &listed, NULL), 0);
        buffer_resize(&listed, listed.length - 1);
        AUTO_FREE char *job = xasprintf("code: %s", folder), *ours = shipped_files(site, job, "\n");
        if (!text_is(ours, listed.data)) {
            put("ours", ours);
            sh("echo seed %d; echo >>ours; diff listed ours || { grep -r . --include=*ignore "
               "--include=exclude .; false; }",
               (int)number);
        }
    }
}

static void a_rule_for_data_leaves_a_nested_data_folder_alone(void **state)
{
    struct site *site = *state;
    put("p/.gitignore", "# sets\ndata/*\n!data/README\n*.log\n");
    put("p/src/.gitignore", "!keep.log\n");
    sh("cd p; mkdir -p data src/x/data; touch data/set data/README src/x/data/loader.py a.log src/keep.log");
    assert_shipped(site, "", ".gitignore data/README src/.gitignore src/keep.log src/x/data/loader.py");
    assert_why(site, "", "p/data/set", false, "'data/*' at .gitignore:2 matches it");
    assert_why(site, "", "p/src/keep.log", true, "no rule leaves it out");
    assert_why(site, "", ".gitconfig", false, "outside");
}

static void ignore_wins_over_musterignore_which_wins_over_git(void **state)
{
    struct site *site = *state;
    put("p/.gitignore", ".*\n*.env\nsets/\nbuild/\n");
    put("p/.musterignore", "!a.env\ndocs/\n");
    sh("cd p; mkdir -p sets/deep docs build; touch a.env b.env sets/big sets/deep/small docs/x docs/y "
       "build/z tracked\n"
       "git init -q; git add docs tracked");
    assert_shipped(site, "", "a.env tracked");
    assert_notice(site, "not shipped: build/, sets/\nif the job reads one, name it under `data`");
    const char *job = "ignore: [a.env, '!b.env', '!sets/deep/small', '!docs/x', '!build/', tracked]";
    assert_shipped(site, job, "b.env build/z docs/x sets/deep/small");
    assert_why(site, job, "p/sets/big", false, "'sets/' at .gitignore:3");
    assert_why(site, job, "p/tracked", false, "'tracked' under `ignore`");
    assert_why(site, "", "p/docs/x", false, "its folder 'docs' is left out: 'docs/' at .musterignore:2");
}

static void a_submodule_follows_its_own_rules(void **state)
{
    struct site *site = *state;
    put("lib/.gitignore", "*.o\n");
    put("p/.gitignore", "*.txt\n");
    sh("cd lib; git init -q; touch notes.txt blob.o; git add -f .; git commit -qm 1\n"
       "cd ../p; git init -q; git submodule -q add ../lib lib; touch lib/built.o lib/new.txt top.txt");
    assert_shipped(site, "", ".gitignore .gitmodules lib/.gitignore lib/blob.o lib/new.txt lib/notes.txt");
}

static void a_repository_of_dotfiles_above_has_no_say(void **state)
{
    put(".gitignore", "*\n");
    put("p/train.py", "");
    sh("git init -q");
    assert_shipped(*state, "", "train.py");
}

static void some_things_are_never_shipped(void **state)
{
    struct site *site = *state;
    put("p/env/pyvenv.cfg", "");
    put("p/conda/conda-meta/history", "");
    put("p/muster-runs/x/out", "");
    put("p/set/labels", "");
    put("p/env.pex", "");
    put("p/train.py", "");
    put(".muster/store/x", "");
    put("state/x", "");
    sh("mkfifo p/pipe");
    const char *job = "ignore: ['!*']\ndata: {set: set}\nruntime: env.pex";
    assert_shipped(site, job, "train.py");
    assert_why(site, job, "p/env/pyvenv.cfg", false, "virtualenv");
    assert_why(site, job, "p/set/labels", true, "`data` 'set'");
    assert_why(site, job, "p/env.pex", true, "`runtime`");
    assert_shipped(site, "code: ..\nignore: [p]", ".gitconfig");
}

static void links_that_leave_the_project_are_reported(void **state)
{
    struct site *site = *state;
    struct error err;
    put("p/a/file", "inside");
    sh("cd p; ln -s \"$PWD/a/file\" a/absolute; ln -s .. a/up; ln -s a/up/../x sly; ln -s /etc out; ln -s l1 "
       "l2; ln -s l2 l1");
    assert_works(site_stage(site, "r", "", &err));
    assert_notice(site, "2 symlinks lead outside");
    assert_notice(site, "out -> /etc, sly -> a/up/../x\n");
    sh("test \"$(readlink h0/runs/r/work/a/absolute)\" = ../a/file");
}

static void large_code_draws_a_warning_that_names_the_culprit(void **state)
{
    struct site *site = *state;
    sh("cd p; mkdir images; truncate -s 101M images/all; echo x >train.py");
    assert_shipped(site, "", "images/all train.py");
    assert_notice(site, "101 MiB of them in 'images'");
}

static void assert_git_state(struct site *site, const char *job, const char *ref, bool dirty)
{
    struct error err;
    AUTO_PLAN struct plan plan = {0};
    site_plan(&plan, job);
    struct snapshot *snapshot = site_snapshot(site, &plan, &err);
    AUTO_JSON json_t *summary = snapshot_summary(snapshot);
    const json_t *git = json_object_get(summary, "git");
    snapshot_free(snapshot);
    sh("test $(git -C p rev-parse '%s^{commit}') = '%s'", ref, json_get_text(git, "commit", ""));
    assert_int_equal(json_get_bool(git, "dirty"), dirty);
}

static void the_commit_and_uncommitted_changes_are_recorded(void **state)
{
    put("p/train.py", "1");
    sh("cd p; git init -q; git add .; git commit -qm 1");
    put("p/muster-runs/x/out", "");
    assert_git_state(*state, "", "HEAD", false);
    put("p/train.py", "2");
    assert_git_state(*state, "", "HEAD", true);
}

static void code_comes_from_git_at_any_kind_of_ref(void **state)
{
    struct site *site = *state;
    struct error err;
    sh("mkdir lib; cd lib; git init -q; touch module; git add .; git commit -qm 1; cd ../p; git init -q -b "
       "main\n"
       "touch one; git add .; git commit -qm 1; git tag -am 1 v1; git submodule -q add ../lib lib; git "
       "commit -qm 2\n"
       "touch uncommitted; git rev-parse HEAD~ >../whole; git rev-parse --short HEAD~ >../short");
    AUTO_BUFFER struct buffer whole = {0}, brief = {0};
    file_read(AT_FDCWD, "whole", 100, &whole, NULL);
    file_read(AT_FDCWD, "short", 100, &brief, NULL);
    whole.data[whole.length - 1] = brief.data[brief.length - 1] = '\0';
    const char *const refs[] = {"main", whole.data, "v1", brief.data, "main~1"};
    FOR_EACH (ref, refs + 0, ARRAY_LEN(refs)) {
        AUTO_FREE char *job = xasprintf("code: {git: 'file://%s/p', ref: '%s'}", site->scratch, *ref);
        assert_shipped(site, job, ref == refs ? ".gitmodules lib/module one" : "one");
        assert_git_state(site, job, *ref, false);
    }
    AUTO_FREE char *job = xasprintf("code: {git: 'file://%s/p', ref: nope}", site->scratch);
    assert_int_equal(site_stage(site, "r", job, &err), -1);
    assert_contains(err.text, "no branch, tag or commit 'nope'");
}

/* Lists p/ once its one file is old enough to have a stamp. */
static struct listing settled_listing(void)
{
    for (struct listing listing = {0};; poll(NULL, 0, 5)) {
        assert_int_equal(walk_tree(&listing, "p", NULL, NULL, NULL), 0);
        if (listing.entries->stamp)
            return listing;
        listing_release(&listing);
    }
}

static void a_file_is_read_again_only_after_a_change_however_sly(void **state)
{
    put("p/file", "aaaa");
    AUTO_LISTING struct listing first = settled_listing(), second = settled_listing();
    assert_int_equal(scan_files(&first, "p", &(struct listing){0}, NULL), 1);
    assert_int_equal(scan_files(&second, "p", &first, NULL), 0);
    assert_true(entry_same(first.entries, second.entries));
    sh("cp -p p/file times; printf bbbb >p/file; touch -r times p/file");
    AUTO_LISTING struct listing third = settled_listing();
    assert_int_equal(scan_files(&third, "p", &second, NULL), 1);
    assert_false(entry_same(first.entries, third.entries));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(the_rules_give_what_git_lists),
        site_test(a_rule_for_data_leaves_a_nested_data_folder_alone),
        site_test(ignore_wins_over_musterignore_which_wins_over_git),
        site_test(a_submodule_follows_its_own_rules),
        site_test(a_repository_of_dotfiles_above_has_no_say),
        site_test(some_things_are_never_shipped),
        site_test(links_that_leave_the_project_are_reported),
        site_test(large_code_draws_a_warning_that_names_the_culprit),
        site_test(the_commit_and_uncommitted_changes_are_recorded),
        site_test(code_comes_from_git_at_any_kind_of_ref),
        site_test(a_file_is_read_again_only_after_a_change_however_sly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
