#include "transfer/select/select.h"

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/walk.h"
#include "transfer/select/git.h"
#include "transfer/select/ignore.h"

enum {
    IGNORE_FILE_LIMIT = 100 << 20
};

struct repository {
    struct git_facts facts;
    struct rules user_excludes, own_excludes;
};

/* Why something is left out; `rule` is NULL if it is not. */
struct verdict {
    const struct rules *rules;
    const struct rule *rule;
    bool by_git; /* which a tracked file overrides */
};

/* One folder on the way down, from the top of the repository or else of the selection. */
struct level {
    struct level *up;
    char *folder;
    struct rules git, muster;
    struct repository *repository; /* if one begins here */
    struct verdict inherited;      /* for a folder that is entered only for the exceptions in it */
};

struct selector {
    const struct selection *selection;
    struct rules ignore;
    struct level *level;
    struct verdict pending; /* for the folder that is entered next */
    struct omissions *omitted;
    struct strings *notices;
};

void omissions_add(struct omissions *omissions, const char *path, const char *reason)
{
    *ARRAY_PUSH(omissions->items, omissions->count) = (struct omission){xstrdup(path), xstrdup(reason)};
}

const struct omission *omissions_find(const struct omissions *omissions, const char *path)
{
    const struct omission *best = NULL;
    FOR_EACH (omission, omissions->items, omissions->count)
        if (path_below(path, omission->path) && (!best || strlen(omission->path) > strlen(best->path)))
            best = omission;
    return best;
}

void omissions_release(struct omissions *omissions)
{
    FOR_EACH (omission, omissions->items, omissions->count) {
        free(omission->path);
        free(omission->reason);
    }
    free(omissions->items);
    *omissions = (struct omissions){0};
}

static void load_rules(const struct selector *selector, struct rules *rules, const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || read_all(fd, IGNORE_FILE_LIMIT, &text, NULL) < 0)
        return;
    const char *inside = path_below(path, selector->selection->folder);
    rules->origin = xstrdup(inside ? inside : path);
    rules_parse(rules, buffer_bytes(&text));
}

static struct repository *open_repository(const struct selector *selector, const char *top)
{
    struct repository *repository = xcalloc(1, sizeof *repository);
    struct error why;
    if (git_facts_read(&repository->facts, top, &why) < 0)
        strings_addf(selector->notices, "files that '%s' tracks although they are ignored are left out: %s",
                     top, why.text);
    load_rules(selector, &repository->user_excludes, repository->facts.user_excludes, 0);
    load_rules(selector, &repository->own_excludes, repository->facts.own_excludes, 0);
    return repository;
}

/* `names` is NULL for a folder that has not been listed. */
static void push_level(struct selector *selector, const char *folder, const struct strings *names)
{
    struct level *level = xmalloc(sizeof *level);
    *level = (struct level){.up = selector->level, .folder = xstrdup(folder), .inherited = selector->pending};
    selector->level = level;
    selector->pending = (struct verdict){0};
    if (!selector->selection->is_code)
        return;
    if (names ? strings_contain(names, ".git") : !level->up) {
        level->repository = open_repository(selector, folder);
        if (level->inherited.by_git)
            level->inherited = (struct verdict){0};
    }
    if (!names || strings_contain(names, ".gitignore")) {
        AUTO_FREE char *path = path_join(folder, ".gitignore");
        load_rules(selector, &level->git, path, O_NOFOLLOW);
    }
    if (!names || strings_contain(names, ".musterignore")) {
        AUTO_FREE char *path = path_join(folder, ".musterignore");
        load_rules(selector, &level->muster, path, 0);
    }
}

static void pop_level(void *context)
{
    struct selector *selector = context;
    struct level *level = selector->level;
    selector->level = level->up;
    if (level->repository) {
        git_facts_release(&level->repository->facts);
        rules_release(&level->repository->user_excludes);
        rules_release(&level->repository->own_excludes);
        free(level->repository);
    }
    rules_release(&level->git);
    rules_release(&level->muster);
    free(level->folder);
    free(level);
}

static bool consult(struct verdict *verdict, const struct rules *rules, const char *folder, const char *path,
                    bool is_folder)
{
    verdict->rules = rules;
    verdict->rule = rules->count ? rules_match(rules, path_below(path, folder), is_folder) : NULL;
    return verdict->rule;
}

static struct verdict ask_muster(const struct selector *selector, const char *path, bool is_folder)
{
    struct verdict verdict = {0};
    if (consult(&verdict, &selector->ignore, selector->selection->folder, path, is_folder))
        return verdict;
    for (const struct level *level = selector->level; level; level = level->up)
        if (consult(&verdict, &level->muster, level->folder, path, is_folder))
            break;
    return verdict;
}

static struct verdict ask_git(const struct level *level, const char *path, bool is_folder)
{
    struct verdict verdict = {.by_git = true};
    for (; level && !consult(&verdict, &level->git, level->folder, path, is_folder); level = level->up) {
        if (!level->repository)
            continue;
        if (!consult(&verdict, &level->repository->own_excludes, level->folder, path, is_folder))
            consult(&verdict, &level->repository->user_excludes, level->folder, path, is_folder);
        break;
    }
    return verdict;
}

static bool is_tracked(const struct level *level, const char *path)
{
    while (level && !level->repository)
        level = level->up;
    return level && git_facts_track(&level->repository->facts, path_below(path, level->folder));
}

static bool has_exceptions(const struct selector *selector, const char *folder)
{
    for (const struct level *level = selector->level; level; level = level->up)
        if (rules_reach_into(&level->muster, path_below(folder, level->folder)))
            return true;
    return rules_reach_into(&selector->ignore, path_below(folder, selector->selection->folder));
}

static struct verdict judge(const struct selector *selector, const char *path, bool is_folder)
{
    struct verdict verdict = ask_muster(selector, path, is_folder);
    if (!verdict.rule)
        verdict = selector->level->inherited;
    if (!verdict.rule)
        verdict = ask_git(selector->level, path, is_folder);
    return verdict.rule && !verdict.rule->negated ? verdict : (struct verdict){0};
}

static bool holds(const struct walk_step *step, const char *name)
{
    AUTO_FREE char *path = path_join(step->name, name);
    return file_exists(step->dir, path);
}

static const char *standing_reason(const struct selection *selection, const struct walk_step *step,
                                   const char *path)
{
    mode_t mode = step->info->st_mode;
    FOR_EACH (never, selection->never->items, selection->never->count)
        if (text_is(never->path, path))
            return never->reason;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return "it is a socket, a pipe or a device";
    if (text_is(step->name, ".git"))
        return "git's own records are never shipped";
    if (!selection->is_code || !S_ISDIR(mode))
        return NULL;
    if (text_is(step->name, "muster-runs"))
        return "fetched outputs are never shipped";
    if (holds(step, "pyvenv.cfg") || holds(step, "conda-meta/history"))
        return "a virtualenv or conda environment is never shipped as code; pack it and name it as `runtime`";
    return NULL;
}

static void note_verdict(const struct selector *selector, const struct walk_step *step,
                         struct verdict verdict, bool whole_folder)
{
    AUTO_FREE char *reason = verdict.rules->origin
                                 ? xasprintf("'%s' at %s:%d matches it", verdict.rule->written,
                                             verdict.rules->origin, verdict.rule->line)
                                 : xasprintf("'%s' under `ignore` matches it", verdict.rule->written);
    omissions_add(selector->omitted, step->path, reason);
    selector->omitted->items[selector->omitted->count - 1].ignored_folder = whole_folder && verdict.by_git;
}

static enum walk_choice choose(void *context, const struct walk_step *step)
{
    struct selector *selector = context;
    AUTO_FREE char *path = path_join(selector->level->folder, step->name);
    bool is_folder = S_ISDIR(step->info->st_mode);
    selector->pending = (struct verdict){0};
    const char *reason = standing_reason(selector->selection, step, path);
    if (reason) {
        omissions_add(selector->omitted, step->path, reason);
        return WALK_SKIP;
    }
    struct verdict verdict = judge(selector, path, is_folder);
    bool tracked = verdict.by_git && is_tracked(selector->level, path);
    if (!verdict.rule || (tracked && !is_folder))
        return WALK_TAKE;
    if (is_folder && (tracked || has_exceptions(selector, path))) {
        note_verdict(selector, step, verdict, false);
        selector->pending = verdict;
        return WALK_THROUGH;
    }
    note_verdict(selector, step, verdict, is_folder);
    return WALK_SKIP;
}

static void enter(void *context, int dir, const char *path, const struct strings *names)
{
    struct selector *selector = context;
    AUTO_FREE char *folder = path[0] ? path_join(selector->selection->folder, path) : NULL;
    push_level(selector, folder ? folder : selector->selection->folder, names);
}

/*
 * Takes on the rules of the folders above. A repository that ignores the whole folder and tracks nothing in
 * it, as one that holds a home's dotfiles does, has no say.
 */
static void climb_down(struct selector *selector)
{
    const char *goal = selector->selection->folder;
    AUTO_FREE char *top = git_find_top(goal);
    if (!top)
        return;
    for (size_t length = strlen(top); goal[length];) {
        AUTO_FREE char *folder = xstrndup(goal, length);
        push_level(selector, folder, NULL);
        length += 1 + strcspn(goal + length + 1, "/");
        AUTO_FREE char *next = xstrndup(goal, length);
        struct verdict verdict = selector->level->inherited;
        if (!verdict.rule)
            verdict = ask_git(selector->level, next, true);
        if (verdict.rule && !verdict.rule->negated)
            selector->pending = verdict;
    }
    if (selector->pending.rule && !is_tracked(selector->level, goal)) {
        selector->pending = (struct verdict){0};
        while (selector->level)
            pop_level(selector);
    }
}

int select_files(const struct selection *selection, struct listing *listing, struct omissions *omitted,
                 struct strings *notices, struct error *err)
{
    static const struct walk_visitor visitor = {.choose = choose, .enter = enter, .leave = pop_level};
    struct selector selector = {.selection = selection, .omitted = omitted, .notices = notices};
    for (size_t i = 0; i < selection->ignore->count; i++)
        rules_parse(&selector.ignore, bytes_of(selection->ignore->items[i]));
    if (selection->is_code)
        climb_down(&selector);
    int rc = walk_tree(listing, selection->folder, &visitor, &selector, err);
    while (selector.level)
        pop_level(&selector);
    rules_release(&selector.ignore);
    return rc;
}
