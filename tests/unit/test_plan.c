/* The plan's stored form, and damaged input of both kinds. */
#include "base/text.h"
#include "support/job_fixture.h"

static void assert_survives_storage(const struct plan *plan)
{
    struct error err;
    AUTO_JSON json_t *written = plan_to_json(plan);
    AUTO_BUFFER struct buffer stored = {0};
    json_append(&stored, written);
    AUTO_JSON json_t *parsed = json_parse(buffer_bytes(&stored), &err);
    AUTO_PLAN struct plan copy = {0};
    assert_works(plan_from_json(&copy, parsed, &err));
    AUTO_JSON json_t *again = plan_to_json(&copy);
    assert_true(json_equal(written, again));

    /* A member that the stored form lacks would show here. */
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    plan_describe(plan, &before);
    plan_describe(&copy, &after);
    assert_string_equal(buffer_text(&before), buffer_text(&after));
}

static json_t *full_plan(struct fixture *fixture)
{
    fixture_prepare_full_job();
    return plan_to_json(fixture_load(fixture, full_job, NULL));
}

static void plans_survive_storage(void **state)
{
    assert_survives_storage(
        fixture_load(*state, NULL, ARGS("-e", "A=\xff=", "--name", "\xfe", "--", "\xc3", "")));
    fixture_prepare_full_job();
    assert_survives_storage(fixture_load(*state, full_job, NULL));
    assert_survives_storage(fixture_load(
        *state, NULL, ARGS("--set", "code={git: 'h:r', ref: v1}", "--set", "targets.lab.workdir=/w")));
}

/* A plan as version 1 stores it, without what may be left out. */
static const char stored_plan[] =
    "{\"version\": 1, \"name\": \"n\", \"framework\": \"jax\","
    " \"target\": {\"name\": \"t\", \"type\": \"ssh\", \"root\": \"/r\","
    "  \"hosts\": [{\"name\": \"h:22\", \"destination\": \"h\", \"port\": 22}]},"
    " \"roles\": [{\"name\": \"w\", \"run\": [\"a\", {\"hex\": \"ff\"}], \"nodes\": 1, \"procs\": \"gpu\","
    "  \"memory_bytes\": 4096, \"env\": {\"A\": \"b\"}}],"
    " \"seats\": [{\"host\": 0}], \"nodes\": [{\"role\": 0, \"seat\": 0}], \"shipping\": {\"folder\": "
    "\"/f\"},"
    " \"retries\": 1, \"requeues\": 2, \"requeue_on\": [\"time\"], \"time_ms\": 3, \"grace_ms\": 4,"
    " \"linger_ms\": 5, \"host_timeout_ms\": 6, \"log_limit_bytes\": 7}";

static void version_1_stays_readable(void **state)
{
    struct error err;
    AUTO_JSON json_t *value = json_parse(bytes_of(stored_plan), &err);
    AUTO_PLAN struct plan plan = {0};
    assert_works(plan_from_json(&plan, value, &err));
    assert_int_equal(plan.framework, FRAMEWORK_JAX);
    assert_int_equal(plan.target.hosts[0].port, 22);
    assert_strings(&plan.roles[0].run.argv, "a|\xff");
    assert_strings(&plan.roles[0].env, "A=b");
    assert_int_equal(plan.roles[0].procs, PROCS_PER_GPU);
    assert_int_equal(plan.roles[0].gpus, GPUS_UNASKED);
    assert_int_equal(plan.roles[0].memory, 4096);
    assert_int_equal(plan.requeue_on, REQUEUE_TIME);
    assert_int_equal(plan.time, 3);
    assert_int_equal(plan.stall, 0);
}

static void damaged_plans_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"{\"version\": 2}", "newer muster"},
        {"{\"name\": null}", "name: missing or not valid"},
        {"{\"target\": {\"hosts\": []}}", "target: hosts: missing"},
        {"{\"target\": {\"port_min\": 9}}", "port range"},
        {"{\"framework\": \"mpi\"}", "framework"},
        {"{\"grace_ms\": -1}", "grace_ms"},
        {"{\"after\": [[]]}", "after"},
        {"{\"seats\": [{\"host\": 1}]}", "a seat has no host"},
        {"{\"seats\": [{\"host\": 0, \"spare\": true}]}", "a node has no seat"},
        {"{\"nodes\": [{\"role\": 0, \"seat\": 1}]}", "a node has no seat"},
        {"{\"nodes\": [{\"role\": 1, \"seat\": 0}]}", "do not match"},
        {"{\"nodes\": [{\"role\": 0, \"seat\": 0}, {\"role\": 0, \"seat\": 0}]}", "do not match"},
        {"{\"roles\": [{\"name\": \"w\", \"run\": \"x\", \"nodes\": 2, \"procs\": 100000}]}", "100000 tasks"},
        {"{\"shipping\": {\"data\": [{\"path\": \"a\"}]}}", "exactly one source"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        AUTO_JSON json_t *value = json_parse(bytes_of(stored_plan), &err);
        AUTO_JSON json_t *damage = json_parse(bytes_of(cases[i][0]), &err);
        assert_int_equal(json_object_update_recursive(value, damage), 0);
        struct plan plan;
        assert_int_equal(plan_from_json(&plan, value, &err), -1);
        assert_contains(err.text, cases[i][1]);
        assert_null(plan.name);
    }
}

static size_t pick(uint64_t *seed, size_t count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % count;
}

/* Replaces a few short stretches with nothing, a token, or another part of the text. */
static char *mutate(const char *text, uint64_t *seed)
{
    static const char *const tokens[] = {
        ":",  ": ", "\n", "\n  ", "- ",    "[",    "]", "{",    "}", "[]",    "{}",          ",",
        "\"", "'",  "#",  "&a ",  "*base", "<<: ", "~", "null", "0", "-1",    "99999999999", ".",
        "..", "/",  "@",  "\t",   "\r",    "\xff", "é", "|",    "!", "---\n", "=",
    };
    char *result = xstrdup(text);
    for (size_t edits = 1 + pick(seed, 2); edits; edits--) {
        AUTO_FREE char *old = result;
        size_t length = strlen(old), at = pick(seed, length + 1), kind = pick(seed, 4);
        /* Whole values go half of the time, which more often leaves text that still parses. */
        size_t cut = pick(seed, 2) ? strcspn(old + at, ",]}\n") : pick(seed, 3);
        const char *added = kind == 0   ? ""
                            : kind == 1 ? old + pick(seed, length + 1)
                                        : tokens[pick(seed, ARRAY_LEN(tokens))];
        result = xasprintf("%.*s%.*s%s", (int)at, old, 12, added, old + MIN(at + cut, length));
    }
    return result;
}

static void mutated_jobs_load_or_name_a_place(void **state)
{
    struct fixture *fixture = *state;
    fixture_prepare_full_job();
    uint64_t seed = 1;
    int loaded = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_FREE char *yaml = mutate(full_job, &seed);
        if (fixture_try(fixture, yaml, NULL) == 0) {
            assert_survives_storage(&fixture->job.plan);
            loaded++;
        } else if (!text_starts(fixture->err.text, "muster.yaml:")) {
            fail_msg("no place in '%s' for:\n%s", fixture->err.text, yaml);
        }
    }
    assert_in_range(loaded, 100, 1900);
}

static void mutated_settings_load_or_are_refused(void **state)
{
    static const char *const settings[] = {
        "roles.ps.env.A=b",
        "roles={a: {run: [x]}}",
        "targets.lab.hosts=u@n[1-3,07]:22,[::1]",
        "targets={lab: {}}",
        "targets.lab.set.stall.after=1h30m",
        "data.a.b={remote: x}",
        "setup.cache=[a, b]",
        "after=[[a], b]",
        "targets.lab.port_range=1-2",
        "time=3-00:00:00",
        "code={git: 'h:r'}",
        "roles.worker={memory: 1.5G, gpus: 'A:1'}",
    };
    struct fixture *fixture = *state;
    fixture_prepare_full_job();
    fixture_write("muster.yaml", full_job);
    uint64_t seed = 2;
    for (int round = 0; round < 1500; round++) {
        AUTO_FREE char *setting = mutate(settings[pick(&seed, ARRAY_LEN(settings))], &seed);
        if (fixture_try(fixture, NULL, ARGS("--set", setting)) == 0)
            assert_survives_storage(&fixture->job.plan);
        else if (!text_starts(fixture->err.text, "--set ") && !text_starts(fixture->err.text, "muster.yaml:"))
            fail_msg("no place in '%s' for --set %s", fixture->err.text, setting);
    }
}

static void mutated_plans_load_or_are_refused(void **state)
{
    AUTO_JSON json_t *original = full_plan(*state);
    AUTO_BUFFER struct buffer stored = {0};
    json_append(&stored, original);
    uint64_t seed = 3;
    int loaded = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_FREE char *text = mutate(buffer_text(&stored), &seed);
        AUTO_JSON json_t *value = json_parse(bytes_of(text), NULL);
        AUTO_PLAN struct plan plan = {0};
        if (plan_from_json(&plan, value, NULL) == 0) {
            assert_survives_storage(&plan);
            loaded++;
        }
    }
    assert_in_range(loaded, 50, 2950);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(plans_survive_storage),
        JOB_TEST(version_1_stays_readable),
        JOB_TEST(damaged_plans_are_refused),
        JOB_TEST(mutated_jobs_load_or_name_a_place),
        JOB_TEST(mutated_settings_load_or_are_refused),
        JOB_TEST(mutated_plans_load_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
