#include "transfer/select/git.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "process/terminal.h"
#include "transfer/content/listing.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    CHECKOUT_KEPT_SECONDS = 24 * 60 * 60
};

struct git_call {
    struct strings argv, env;
};

static void git_call_release(struct git_call *call)
{
    strings_release(&call->argv);
    strings_release(&call->env);
}

static struct spawn git_prepare(struct git_call *call, const char *folder, const char *const *words)
{
    strings_add(&call->argv, "git");
    strings_add_vector(&call->argv, words);
    env_inherit(&call->env);
    /* Inside a hook these name another repository. */
    for (const char *const *name = WORDS("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"); *name; name++)
        env_unset(&call->env, *name);
    env_set(&call->env, "GIT_OPTIONAL_LOCKS", "0");
    return (struct spawn){
        .argv = strings_vector(&call->argv), .env = strings_vector(&call->env), .folder = folder};
}

static int git_verdict(int exit_code, const char *complaint, struct error *err)
{
    if (exit_code == 0)
        return 0;
    if (exit_code == 128 + SIGINT) {
        errno = ECANCELED;
        return error_sys(err, "git was interrupted");
    }
    return complaint[0] ? error_set(err, "git says: %s", complaint)
                        : error_set(err, "git exited with status %d", exit_code);
}

static int git_start(struct capture *capture, const char *folder, const char *const *words, struct error *err)
{
    AUTO(git_call_release) struct git_call call = {0};
    struct spawn how = git_prepare(&call, folder, words);
    return capture_start(capture, &how, err);
}

static int git_finish(struct capture *capture, struct error *err)
{
    if (capture_finish(capture, bytes_of(""), 0, err) < 0)
        return -1;
    return git_verdict(capture->exit_code, buffer_text(&capture->errors), err);
}

/* `line`, which may be NULL, gets the first line of the output. */
static int git_run(const char *folder, const char *const *words, char **line, struct error *err)
{
    AUTO_CAPTURE struct capture capture = {0};
    if (git_start(&capture, folder, words, err) < 0 || git_finish(&capture, err) < 0)
        return -1;
    if (line)
        *line = xstrndup(buffer_text(&capture.out), strcspn(buffer_text(&capture.out), "\n"));
    return 0;
}

/* For what reaches a server: git and ssh may ask for a password, if there is a terminal to ask on. */
static int git_run_attended(const char *folder, const char *const *words, struct error *err)
{
    AUTO_CLOSE int terminal = terminal_open();
    FILE *errors = terminal < 0 ? NULL : tmpfile();
    if (!errors)
        return git_run(folder, words, NULL, err);
    AUTO(git_call_release) struct git_call call = {0};
    struct spawn how = git_prepare(&call, folder, words);
    how.errors = fileno(errors);
    how.group = SPAWN_OWN_GROUP;
    pid_t pid = spawn(&how, err);
    int exit_code = pid < 0 ? 0 : spawn_exit_code(terminal_wait(terminal, pid));
    AUTO_BUFFER struct buffer complaint = {0};
    pread_some(how.errors, 0, sizeof err->text, &complaint, NULL);
    fclose(errors);
    return pid < 0 ? -1 : git_verdict(exit_code, buffer_text(&complaint), err);
}

char *git_find_top(const char *folder)
{
    AUTO_FREE char *top = xstrdup(folder);
    for (char *slash; (slash = strrchr(top, '/')); *slash = '\0') {
        AUTO_FREE char *mark = path_join(top, ".git");
        if (file_exists(AT_FDCWD, mark))
            return pointer_take(&top);
    }
    return NULL;
}

static char *default_user_excludes(void)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (config && config[0])
        return path_join(config, "git/ignore");
    return path_join(home ? home : "/", ".config/git/ignore");
}

/* In a submodule or a linked work tree, .git is a file that leads elsewhere. */
static char *find_own_excludes(const char *top)
{
    AUTO_FREE char *mark = path_join(top, ".git"), *path = NULL;
    struct stat info;
    if (stat(mark, &info) == 0 && S_ISREG(info.st_mode))
        git_run(top, WORDS("rev-parse", "--git-path", "info/exclude"), &path, NULL);
    return path_join(top, path ? path : ".git/info/exclude");
}

static int by_path(const void *a, const void *b)
{
    return path_compare(*(char *const *)a, *(char *const *)b);
}

int git_facts_read(struct git_facts *facts, const char *top, struct error *err)
{
    AUTO_CAPTURE struct capture files = {0};
    AUTO_FREE char *configured = NULL;
    int rc =
        git_start(&files, top, WORDS("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"), err);
    if (rc == 0)
        git_run(top, WORDS("config", "--path", "core.excludesFile"), &configured, NULL);
    facts->user_excludes = configured ? path_join(top, configured) : default_user_excludes();
    facts->own_excludes = find_own_excludes(top);
    if (rc < 0 || git_finish(&files, err) < 0)
        return -1;
    for (size_t at = 0; at < files.out.length; at += strlen(files.out.data + at) + 1)
        strings_add(&facts->tracked, files.out.data + at);
    if (facts->tracked.count)
        qsort(facts->tracked.items, facts->tracked.count, sizeof *facts->tracked.items, by_path);
    return 0;
}

static int by_lying_below(const void *folder, const void *item)
{
    const char *path = *(char *const *)item;
    return path_below(path, folder) ? 0 : path_compare(folder, path);
}

bool git_facts_track(const struct git_facts *facts, const char *path)
{
    const struct strings *tracked = &facts->tracked;
    return tracked->count && bsearch(path, tracked->items, tracked->count, sizeof(char *), by_lying_below);
}

void git_facts_release(struct git_facts *facts)
{
    free(facts->user_excludes);
    free(facts->own_excludes);
    strings_release(&facts->tracked);
    *facts = (struct git_facts){0};
}

void git_state_start(struct capture *capture, const char *folder)
{
    const char *const *words = WORDS("status", "--porcelain=v2", "--branch", "--no-ahead-behind",
                                     "--untracked-files=normal", "--", ".", ":(exclude)muster-runs");
    if (git_start(capture, folder, words, NULL) < 0)
        capture_release(capture);
}

json_t *git_state_finish(struct capture *capture)
{
    if (capture->pid <= 0 || git_finish(capture, NULL) < 0)
        return json_null();
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buffer_text(&capture->out), '\n');
    const char *commit = NULL, *label = "# branch.oid ";
    bool dirty = false;
    for (size_t i = 0; i < lines.count; i++) {
        if (text_starts(lines.items[i], label) && !text_ends(lines.items[i], "(initial)"))
            commit = lines.items[i] + strlen(label);
        dirty |= lines.items[i][0] != '#';
    }
    return commit ? json_build("{s:o, s:b}", "commit", json_text(commit), "dirty", dirty) : json_null();
}

static int resolve(const char *mirror, const char *ref, char **commit)
{
    AUTO_FREE char *name = xasprintf("%s^{commit}", ref);
    return git_run(mirror, WORDS("rev-parse", "--verify", "--quiet", name), commit, NULL);
}

/* A server gives out a branch, a tag or a whole commit id; anything else has to be found in the history. */
static int fetch_commit(const char *mirror, const char *url, const char *ref, char **commit,
                        struct error *err)
{
    if (strlen(ref) >= 40 && !ref[strspn(ref, "0123456789abcdef")] && resolve(mirror, ref, commit) == 0)
        return 0;
    AUTO_FREE char *refspec = xasprintf("+%s:refs/muster/wanted", ref);
    int rc = git_run_attended(mirror, WORDS("fetch", "--quiet", "--no-tags", "--depth=1", "--", url, refspec),
                              err);
    if (rc < 0 && err->code)
        return -1;
    if (rc == 0 && resolve(mirror, "refs/muster/wanted", commit) == 0)
        return 0;
    const char *const *everything = WORDS("fetch", "--quiet", "--prune", "--depth=2147483647", "--", url,
                                          "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*");
    if (git_run_attended(mirror, everything, err) < 0)
        return error_hint(err, "check that 'git ls-remote' can read that address");
    if (resolve(mirror, ref, commit) == 0)
        return 0;
    error_set(err, "it has no branch, tag or commit '%s'", ref);
    return error_hint(err, "check code.ref, and that it has been pushed");
}

static int check_out(const char *folder, const char *mirror, const char *url, const char *commit,
                     struct error *err)
{
    AUTO_FREE char *draft = xasprintf("%s.tmp", folder), *modules = path_join(draft, ".gitmodules");
    AUTO_FREE char *refspec = xasprintf("%s:refs/muster/wanted", commit);
    if (tree_remove(AT_FDCWD, draft, err) < 0 || dir_make(AT_FDCWD, draft, 0700, err) < 0 ||
        git_run(mirror, WORDS("update-ref", "refs/muster/wanted", commit), NULL, err) < 0 ||
        git_run(draft, WORDS("init", "--quiet"), NULL, err) < 0 ||
        git_run(draft, WORDS("remote", "add", "--", "origin", url), NULL, err) < 0 ||
        git_run(draft, WORDS("fetch", "--quiet", "--depth=1", mirror, refspec), NULL, err) < 0 ||
        git_run(draft, WORDS("checkout", "--quiet", "--detach", commit), NULL, err) < 0)
        return -1;
    if (file_exists(AT_FDCWD, modules) &&
        git_run_attended(draft, WORDS("submodule", "--quiet", "update", "--init", "--recursive"), err) < 0)
        return -1;
    return rename(draft, folder) < 0 ? error_sys(err, "cannot create '%s'", folder) : 0;
}

static void drop_old_checkouts(int dir)
{
    AUTO_STRINGS struct strings names = {0};
    dir_list(dir, ".", &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        struct stat info;
        if (!text_is(names.items[i], "mirror") && fstatat(dir, names.items[i], &info, 0) == 0 &&
            S_ISDIR(info.st_mode) && info.st_mtime < time(NULL) - CHECKOUT_KEPT_SECONDS)
            tree_remove(dir, names.items[i], NULL);
    }
}

char *git_checkout(const char *url, const char *ref, const char *cache, struct error *err)
{
    struct digest name = digest_of(bytes_of(url));
    AUTO_FREE char *home = xasprintf("%s/%.16s", cache, digest_format(&name).text);
    AUTO_FREE char *mirror = path_join(home, "mirror"), *commit = NULL;
    if (dir_make(AT_FDCWD, mirror, 0700, err) < 0)
        return NULL;
    AUTO_CLOSE int dir = dir_open(AT_FDCWD, home, err);
    if (dir < 0)
        return NULL;
    /* Where there are no locks, git's own make one of two submissions fail instead of wait. */
    AUTO_CLOSE int lock = openat(dir, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    flock(lock, LOCK_EX);

    if ((!file_exists(dir, "mirror/HEAD") &&
         git_run(mirror, WORDS("init", "--quiet", "--bare"), NULL, err) < 0) ||
        fetch_commit(mirror, url, ref ? ref : "HEAD", &commit, err) < 0)
        return NULL;
    AUTO_FREE char *folder = path_join(home, commit);
    if (utimensat(dir, commit, NULL, 0) < 0 && check_out(folder, mirror, url, commit, err) < 0)
        return NULL;
    drop_old_checkouts(dir);
    return pointer_take(&folder);
}
