#include "transfer/workspace.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "process/self.h"
#include "transfer/stage/setup.h"
#include "transfer/store/pins.h"

enum {
    CANNOT_RUN = 125
};

static void put_first(struct strings *env, const char *name, const char *folder, const char *fallback)
{
    const char *old = env_get(env, name);
    const char *rest = old && old[0] ? old : fallback;
    AUTO_FREE char *value = rest ? xasprintf("%s:%s", folder, rest) : xstrdup(folder);
    env_set(env, name, value);
}

static bool holds(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return file_exists(AT_FDCWD, path);
}

static void lead_path(struct strings *env, const char *prefix)
{
    AUTO_FREE char *bin = path_join(prefix, "bin");
    put_first(env, "PATH", bin, "/usr/local/bin:/usr/bin:/bin");
}

/* The folder may hold packages, be one itself, or be a project that keeps them in src/. */
static void make_importable(struct strings *env, const char *folder)
{
    AUTO_FREE char *parent = xstrndup(folder, (size_t)(path_last_name(folder) - folder) - 1);
    AUTO_FREE char *src = path_join(folder, "src");
    put_first(env, "PYTHONPATH", holds(folder, "__init__.py") ? parent : folder, NULL);
    if ((holds(folder, "pyproject.toml") || holds(folder, "setup.py")) && holds(folder, "src") &&
        !holds(src, "__init__.py"))
        put_first(env, "PYTHONPATH", src, NULL);
}

static void activate(struct strings *env, const char *prefix)
{
    lead_path(env, prefix);
    if (holds(prefix, "conda-meta"))
        env_set(env, "CONDA_PREFIX", prefix);
    else if (holds(prefix, "pyvenv.cfg"))
        env_set(env, "VIRTUAL_ENV", prefix);
}

static json_t *read_staged(const char *folder)
{
    struct error why;
    json_t *staged = staged_read(folder, &why);
    if (!staged)
        say_error(&why);
    return staged;
}

static char *find_runtime(const struct plan *plan, const struct role *role, const json_t *staged)
{
    const json_t *runtimes = json_object_get(staged, "runtimes");
    FOR_EACH (each, plan->roles, plan->role_count)
        if (!role && json_object_get(runtimes, each->name))
            role = each;
    return role ? json_get_exact(runtimes, role->name) : NULL;
}

void workspace_environment(const struct plan *plan, const struct role *role, const char *folder,
                           struct strings *env)
{
    const struct strings *pythonpath = &plan->shipping.pythonpath;
    bool has_runtime = false;
    FOR_EACH (each, plan->roles, plan->role_count)
        has_runtime |= each->runtime != NULL;
    bool needed = has_runtime || plan->setup_cached || (pythonpath->count && !plan->in_place);
    AUTO_JSON json_t *staged = needed ? read_staged(folder) : NULL;

    AUTO_STRINGS struct strings libraries = {0};
    if (plan->in_place)
        strings_add_all(&libraries, pythonpath);
    else
        json_get_exact_list(staged, "pythonpath", &libraries);
    for (size_t i = libraries.count; i-- > 0;) {
        AUTO_FREE char *library = path_join(folder, libraries.items[i]);
        make_importable(env, library);
    }

    AUTO_FREE char *runtime = find_runtime(plan, role, staged);
    if (runtime)
        activate(env, runtime);
    AUTO_FREE char *setup = json_get_exact(staged, "setup_folder");
    if (setup) {
        AUTO_FREE char *cache = path_join(setup, SETUP_RESULTS);
        env_set(env, "MUSTER_CACHE", cache);
        lead_path(env, cache);
    }
}

void workspace_wrap_setup(const struct plan *plan, const char *folder, struct strings *argv)
{
    AUTO_JSON json_t *staged = plan->setup_cached ? read_staged(folder) : NULL;
    char *setup = json_get_exact(staged, "setup_folder");
    if (!setup)
        return;
    struct strings wrapped = {0};
    strings_adopt(&wrapped, self_path());
    strings_add(&wrapped, "__setup");
    strings_adopt(&wrapped, setup);
    strings_add_all(&wrapped, argv);
    strings_release(argv);
    *argv = wrapped;
}

int workspace_setup_main(int argc, char **argv)
{
    /* Whatever stands before the cache's absolute path is the command's own name. */
    int first = argc > 0 && argv[0][0] != '/';
    struct error why;
    int status = argc < first + 2 ? error_set(&why, "usage: muster __setup FOLDER COMMAND...")
                                  : setup_run_once(argv[first], (const char *const *)argv + first + 1, &why);
    if (status < 0)
        say_error(&why);
    return status < 0 ? CANNOT_RUN : status;
}
