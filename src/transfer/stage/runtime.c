#include "transfer/stage/runtime.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "process/capture.h"
#include "transfer/content/disk.h"
#include "transfer/content/walk.h"
#include "transfer/stage/zip.h"

#define INVENTORY_SUFFIX ".inventory"

enum {
    COMPLAINT_BYTES = 600
};

/* A pex brings no interpreter. The one that runs it is looked up each time, so that `init` can provide it. */
static const char pex_launcher[] =
    "here=${0%/*} rest= IFS=:\n"
    "set -f\n"
    "for folder in $PATH; do\n"
    "    [ \"$folder\" -ef \"$here\" ] || [ \"$folder\" = \"$MUSTER_CACHE/bin\" ] || "
    "rest=${rest:+$rest:}$folder\n"
    "done\n"
    "python=$(PATH=$rest; command -v \"$wanted\" || command -v python3 || command -v python) || {\n"
    "    echo \"muster: the pex runtime needs $wanted, which is not on this host's PATH\" >&2\n"
    "    exit 127\n"
    "}\n"
    "case ${0##*/} in\n"
    "python | python3) export PEX_INTERPRETER=1; unset PEX_SCRIPT ;;\n"
    "*) export PEX_SCRIPT=\"${0##*/}\"; unset PEX_INTERPRETER ;;\n"
    "esac\n"
    "export PEX_ROOT=\"${PEX_ROOT:-${here%/*}/cache}\" PEX_PYTHON_PATH=\"${PEX_PYTHON_PATH:-$rest}\"\n"
    "exec \"$python\" \"${here%/*}/runtime.pex\" \"$@\"\n";

static int run(const char *folder, const char *const *argv, struct error *err)
{
    AUTO_CAPTURE struct capture capture = {0};
    if (capture_run(&capture, &(struct spawn){.argv = argv, .folder = folder}, bytes_of(""), 0, err) < 0)
        return error_hint(err, "install %s on the host, or pack the environment in another format", argv[0]);
    if (capture.exit_code == 0)
        return 0;
    const char *complaint = buffer_text(&capture.errors);
    error_set(err, "%s exited with status %d: %.*s", path_last_name(argv[0]), capture.exit_code,
              COMPLAINT_BYTES, complaint);
    if (strstr(complaint, strerror(ENOSPC)) || strstr(complaint, strerror(EDQUOT)))
        err->code = ENOSPC;
    return error_hint(err, "a runtime is a .pex file, or an archive made by conda-pack or venv-pack");
}

/* The last word of its first line, as in `#!/usr/bin/env python3.11`. */
static char *pex_interpreter(int fd)
{
    AUTO_BUFFER struct buffer start = {0};
    pread_some(fd, 0, 256, &start, NULL);
    AUTO_FREE char *line = xstrndup(buffer_text(&start), strcspn(buffer_text(&start), "\n"));
    const char *space = strrchr(line, ' ');
    const char *word = text_starts(line, "#!") ? (space ? space + 1 : line + 2) : "";
    return xstrdup(text_starts(path_last_name(word), "py") ? word : "python3");
}

/* The name of the console script at .deps/WHEEL/bin/NAME or .deps/WHEEL/.prefix/bin/NAME, or NULL. */
static const char *pex_script(const char *member)
{
    const char *wheel = path_below(member, ".deps"), *inside = wheel ? strchr(wheel, '/') : NULL;
    if (!inside)
        return NULL;
    const char *name = path_below(inside, text_starts(inside, "/.prefix/") ? "/.prefix/bin" : "/bin");
    return name && name[0] && name[0] != '.' && !strchr(name, '/') ? name : NULL;
}

static int prepare_pex(int dir, const char *archive, int fd, const struct strings *members, struct error *err)
{
    AUTO_FREE char *interpreter = pex_interpreter(fd);
    AUTO_BUFFER struct buffer launcher = {0};
    buffer_add_text(&launcher, "#!/bin/sh\nwanted=");
    shell_quote(&launcher, interpreter);
    buffer_printf(&launcher, "\n%s", pex_launcher);
    if (dir_make(dir, "bin", 0755, err) < 0 ||
        file_publish(dir, "bin/python", buffer_bytes(&launcher), err) < 0)
        return -1;
    /* The tree that holds the archive is named by the file's name too, and may go before this folder does. */
    if ((linkat(AT_FDCWD, archive, dir, "runtime.pex", 0) < 0 &&
         symlinkat(archive, dir, "runtime.pex") < 0) ||
        fchmodat(dir, "bin/python", 0555, 0) < 0 || symlinkat("python", dir, "bin/python3") < 0)
        return error_sys(err, "cannot create its launcher");
    for (size_t i = 0; i < members->count; i++) {
        const char *script = pex_script(members->items[i]);
        AUTO_FREE char *path = script ? path_join("bin", script) : NULL;
        if (path && symlinkat("python", dir, path) < 0 && errno != EEXIST)
            return error_sys(err, "cannot create '%s'", path);
    }
    return 0;
}

static int check_python(int dir, struct error *err)
{
    if (faccessat(dir, "bin/python", F_OK, 0) == 0)
        return 0;
    char link[PATH_MAX] = "";
    AUTO_FREE char *path = xstrdup("bin/python");
    for (int depth = 0; depth < 8 && readlinkat(dir, path, link, sizeof link - 1) > 0; depth++) {
        free(path);
        path = path_join("bin", link);
        memset(link, 0, sizeof link);
    }
    if (path[0] != '/') {
        error_set(err, "it holds no bin/python");
        return error_hint(err, "a runtime is a .pex file, or an archive made by conda-pack or venv-pack");
    }
    error_set(err, "it needs the interpreter '%s', which this host lacks", path);
    return error_hint(err,
                      "pack it with a Python that the hosts have, or with conda-pack, which brings its own");
}

/* Runs share it, so they may add nothing but compiled modules. */
static int make_read_only(int dir, const char *folder, struct error *err)
{
    AUTO_LISTING struct listing listing = {0};
    if (walk_tree(&listing, folder, NULL, NULL, err) < 0)
        return -1;
    FOR_EACH (entry, listing.entries, listing.count) {
        if (entry->kind != ENTRY_FILE || !text_ends(entry->path, ".py"))
            continue;
        AUTO_FREE char *cache =
            xasprintf("%.*s__pycache__", (int)(path_last_name(entry->path) - entry->path), entry->path);
        mkdirat(dir, cache, 0755);
    }
    FOR_EACH (entry, listing.entries, listing.count)
        if (entry->kind != ENTRY_LINK && !text_is(path_last_name(entry->path), "__pycache__"))
            mode_set(dir, entry->path, entry->mode & 0555);
    fchmod(dir, 0555);
    return 0;
}

static int unpack(const char *folder, const char *archive, struct error *err)
{
    AUTO_CLOSE int fd = open(archive, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_sys(err, "cannot open '%s'", archive);
    AUTO_CLOSE int dir = dir_make(AT_FDCWD, folder, 0755, err) < 0 ? -1 : dir_open(AT_FDCWD, folder, err);
    if (dir < 0)
        return -1;
    AUTO_STRINGS struct strings members = {0};
    bool is_zip = zip_names(fd, &members);
    if (is_zip && strings_contain(&members, "PEX-INFO"))
        return prepare_pex(dir, archive, fd, &members, err);

    const char *const unzip[] = {"unzip", "-q", archive, NULL}, *const tar[] = {"tar", "-xf", archive, NULL};
    if (run(folder, is_zip ? unzip : tar, err) < 0 || check_python(dir, err) < 0)
        return -1;
    AUTO_FREE char *python = path_join(folder, "bin/python"), *fixer = path_join(folder, "bin/conda-unpack");
    if (file_exists(AT_FDCWD, fixer) &&
        run(folder, (const char *const[]){python, "-Es", fixer, NULL}, err) < 0)
        return error_hint(
            err,
            "pack the environment on the hosts' kind of system, and keep `root` short and free of noexec");
    return make_read_only(dir, folder, err);
}

static enum walk_choice count_file(void *context, const struct walk_step *step)
{
    struct demand *total = context;
    /* Runs add to these two; the second is a pex's own. */
    if (S_ISDIR(step->info->st_mode))
        return text_is(step->name, "__pycache__") || text_is(step->path, "cache") ? WALK_SKIP : WALK_THROUGH;
    total->files++;
    total->bytes += (uint64_t)step->info->st_size;
    return WALK_SKIP;
}

/* Enough to notice what a purge of old files, or a stray edit, has done to an unpacked environment. */
static char *take_inventory(const char *folder)
{
    struct demand total = {0};
    AUTO_LISTING struct listing unused = {0};
    walk_tree(&unused, folder, &(struct walk_visitor){.choose = count_file}, &total, NULL);
    return xasprintf("1 %llu %llu\n", (unsigned long long)total.files, (unsigned long long)total.bytes);
}

static int save_inventory(const char *folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s" INVENTORY_SUFFIX, folder), *inventory = take_inventory(folder);
    return file_publish(AT_FDCWD, path, bytes_of(inventory), err);
}

static bool is_intact(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s" INVENTORY_SUFFIX, folder), *inventory = take_inventory(folder);
    AUTO_BUFFER struct buffer saved = {0};
    return file_read(AT_FDCWD, path, 1024, &saved, NULL) == 0 && text_is(buffer_text(&saved), inventory);
}

static char *find_ready(const char *runtimes, const char *link)
{
    char name[NAME_MAX + 1] = "";
    if (readlink(link, name, sizeof name - 1) < 0)
        return NULL;
    AUTO_FREE char *folder = path_join(runtimes, name);
    return is_intact(folder) ? pointer_take(&folder) : NULL;
}

/*
 * An environment cannot be moved once it knows its path. So each session unpacks its own, and a link elects
 * one.
 */
char *runtime_provide(const struct store *store, const struct digest *id, const char *archive,
                      struct error *err)
{
    AUTO_FREE char *runtimes = path_join(store->path, STORE_RUNTIMES);
    AUTO_FREE char *link = path_join(runtimes, digest_format(id).text);
    char *ready = find_ready(runtimes, link);
    if (ready)
        return ready;
    AUTO_FREE char *folder = xasprintf("%s.%.6s", link, store->session);
    if (unpack(folder, archive, err) == 0 && save_inventory(folder, err) == 0) {
        if (symlink(path_last_name(folder), link) == 0)
            return pointer_take(&folder);
        ready = find_ready(runtimes, link);
        if (!ready && unlink(link) == 0 && symlink(path_last_name(folder), link) == 0)
            return pointer_take(&folder);
        if (!ready && !(ready = find_ready(runtimes, link)))
            error_sys(err, "cannot create '%s'", link);
    }
    tree_remove(AT_FDCWD, folder, NULL);
    return ready;
}
