/*
 * The coordinator's state machine under random faults. MUSTER_SIM_SEED=N replays one schedule and prints its
 * journal; MUSTER_SIM_FIRST=N tries the 10,000 that begin there.
 */
#include "base/text.h"
#include "support/sim.h"

enum {
    SCHEDULES = 10000
};

/* Global, because a sanitizer's report has no other way to learn it. */
static uint64_t current_seed;

void __asan_on_error(void);
void __asan_on_error(void)
{
    fprintf(stderr, "replay with MUSTER_SIM_SEED=%llu\n", (unsigned long long)current_seed);
}

static bool seed_from(const char *variable, int64_t *seed)
{
    const char *text = getenv(variable);
    return text && text_to_int(text, 0, INT64_MAX - SCHEDULES, seed);
}

static void print_tally(const struct sim_tally *tally)
{
    static const char *const names[FAULT_KINDS] = {
        "blips", "short freezes", "resets",        "partitions", "long freezes",
        "kills", "power cuts",    "hung agents",   "leaves",     "takeovers",
        "stops", "stops at once", "task failures", "hung tasks", "duplicates"};
    for (size_t i = 0; i < FAULT_KINDS; i++)
        print_message("%zu %s, ", tally->faults[i], names[i]);
    print_message("\n%zu retries, %zu requeues, %zu back-offs; %zu succeeded, %zu failed, %zu stopped\n",
                  tally->retries, tally->requeues, tally->delayed_restarts, tally->endings[RUN_SUCCEEDED],
                  tally->endings[RUN_FAILED], tally->endings[RUN_STOPPED]);
}

static void invariants_hold_under_random_faults(void **state)
{
    struct sim_tally tally = {0};
    int64_t first = 1;
    if (seed_from("MUSTER_SIM_SEED", &first)) {
        sim_run_random(current_seed = (uint64_t)first, &tally);
        return;
    }
    seed_from("MUSTER_SIM_FIRST", &first);
    for (current_seed = (uint64_t)first; current_seed < (uint64_t)first + SCHEDULES; current_seed++)
        sim_run_random(current_seed, &tally);
    print_tally(&tally);
    /* Schedules that met no trouble would prove nothing. */
    FOR_EACH (count, tally.faults, FAULT_KINDS)
        assert_true(*count > 300);
    for (enum run_phase phase = RUN_SUCCEEDED; phase <= RUN_STOPPED; phase++)
        assert_true(tally.endings[phase] > 500);
    assert_true(tally.retries > 1000 && tally.requeues > 300 && tally.delayed_restarts > 50);
}

static void ten_thousand_tasks_survive_a_failure_and_a_lost_host(void **state)
{
    struct sim_tally tally = {0};
    sim_run_large(current_seed = 0, &tally);
    assert_int_equal(tally.most_tasks, 10000);
    assert_int_equal(tally.retries, 1);
    assert_int_equal(tally.requeues, 1);
    assert_int_equal(tally.endings[RUN_SUCCEEDED], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invariants_hold_under_random_faults),
        cmocka_unit_test(ten_thousand_tasks_survive_a_failure_and_a_lost_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
