#include "support/job_fixture.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

const char full_job[] = "name: lenet\n"
                        "framework: tensorflow\n"
                        "x-base: &base {memory: 48 GiB, cpus: 4}\n"
                        "run: python train.py --epochs 6\n"
                        "env: {LR: 1e-4, NOTE: 'a b'}\n"
                        "init: module load cuda\n"
                        "secrets: [TOKEN]\n"
                        "roles:\n"
                        "  worker:\n"
                        "    <<: *base\n"
                        "    nodes: 2\n"
                        "    procs: gpu\n"
                        "    gpus: H100:8\n"
                        "    label: fast\n"
                        "    runtime: env.pex\n"
                        "  ps: {daemon: true, procs: 2, run: [python, ps.py, \"a b\"], env: {LR: 0}}\n"
                        "  evaluator:\n"
                        "    standalone: true\n"
                        "    init: cd eval\n"
                        "    run: |\n"
                        "      date\n"
                        "      python eval.py\n"
                        "code: .\n"
                        "ignore: ['*.log']\n"
                        "pythonpath: [lib]\n"
                        "data:\n"
                        "  corpus: {from: lib, ignore: ['*.tmp']}\n"
                        "  big: {remote: $SCRATCH/big}\n"
                        "setup: {run: pip install -r r.txt, cache: [r.txt]}\n"
                        "after:\n"
                        "  - python export.py\n"
                        "  - [echo, done]\n"
                        "retries: 2\n"
                        "requeues: 7\n"
                        "requeue_on: [lost_node, time]\n"
                        "time: 72:00:00\n"
                        "grace: 1m\n"
                        "linger: 0\n"
                        "host_timeout: 45s\n"
                        "log_limit: 64M\n"
                        "stall: {after: 20m, progress: 'step \\d+'}\n"
                        "target: lab\n"
                        "targets:\n"
                        "  lab:\n"
                        "    type: ssh\n"
                        "    hosts: [\"gpu[01-02]\", \"ubuntu@box:2222\"]\n"
                        "    spares: gpu05\n"
                        "    interface: ib0\n"
                        "    port_range: 20000-20100\n"
                        "    set: {env.SITE: lab}\n";

void fixture_prepare_full_job(void)
{
    fixture_write("env.pex", "");
    fixture_write("lib/module.py", "");
    setenv("TOKEN", "correct-horse-battery", 1);
}

int fixture_open(void **state)
{
    struct fixture *fixture = xcalloc(1, sizeof *fixture);
    AUTO_FREE char *scratch = scratch_new();
    fixture->folder = must(realpath(scratch, NULL));
    *state = fixture;
    setenv("HOME", fixture->folder, 1);
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("TOKEN");
    return chdir(fixture->folder);
}

int fixture_close(void **state)
{
    struct fixture *fixture = *state;
    job_release(&fixture->job);
    scratch_remove(&fixture->folder);
    free(fixture);
    return chdir("/");
}

void fixture_write(const char *path, const char *content)
{
    struct error err;
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    assert_works(dir_make(AT_FDCWD, parent, 0700, &err));
    assert_works(file_publish(AT_FDCWD, path, bytes_of(content), &err));
}

static void read_args(struct job_request *request, const char *const *args)
{
    const struct {
        const char *flag, **value;
    } flags[] = {
        {"--on", &request->on},
        {"--hosts", &request->hosts},
        {"-n", &request->nodes},
        {"-p", &request->procs},
        {"--name", &request->name},
        {"--retries", &request->retries},
        {"--framework", &request->framework},
    };
    for (; args && *args; args++) {
        size_t i = 0;
        while (i < ARRAY_LEN(flags) && !text_is(*args, flags[i].flag))
            i++;
        if (text_is(*args, "--")) {
            strings_add_vector(&request->command, args + 1);
            return;
        }
        if (i < ARRAY_LEN(flags))
            *flags[i].value = *++args;
        else if (text_is(*args, "-e"))
            strings_add(&request->env, *++args);
        else if (text_is(*args, "--set"))
            strings_add(&request->set, *++args);
        else
            request->file = *args;
    }
}

int fixture_try(struct fixture *fixture, const char *yaml, const char *const *args)
{
    if (yaml)
        fixture_write("muster.yaml", yaml);
    struct job_request request = {0};
    read_args(&request, args);
    job_release(&fixture->job);
    int rc = job_load(&fixture->job, &request, &fixture->err);
    strings_release(&request.command);
    strings_release(&request.env);
    strings_release(&request.set);
    return rc;
}

const struct plan *fixture_load(struct fixture *fixture, const char *yaml, const char *const *args)
{
    if (fixture_try(fixture, yaml, args) < 0)
        fail_msg("%s", fixture->err.text);
    return &fixture->job.plan;
}

void assert_refusals(struct fixture *fixture, const struct refusal *refusals, size_t count)
{
    FOR_EACH (refusal, refusals, count) {
        if (fixture_try(fixture, refusal->yaml, refusal->args) == 0)
            fail_msg("loaded, but expected: %s", refusal->text);
        if (!text_starts(fixture->err.text, refusal->text))
            fail_msg("'%s' does not start with '%s'", fixture->err.text, refusal->text);
        if (refusal->hint)
            assert_contains(fixture->err.hint, refusal->hint);
        assert_null(fixture->job.plan.target.name);
    }
}

void assert_strings(const struct strings *list, const char *expected)
{
    AUTO_FREE char *joined = strings_join(list, "|");
    assert_string_equal(joined, expected);
}

void assert_path(const struct fixture *fixture, const char *path, const char *below)
{
    AUTO_FREE char *expected = below[0] ? path_join(fixture->folder, below) : xstrdup(fixture->folder);
    assert_non_null(path);
    assert_string_equal(path, expected);
}
