/* Before any task starts: who is admitted, and the connection test. */
#include "support/rig.h"

static const char *address_of(const struct rig *rig, size_t node)
{
    return json_get_text(json_array_get(machine_state(rig->machine)->nodes, node), "address", "(none)");
}

static const char *reason(const struct rig *rig)
{
    assert_int_equal(machine_state(rig->machine)->exit_code, EXIT_CANNOT);
    return json_get_text(machine_state(rig->machine)->cause, "reason", "");
}

static const json_t *first_target(const struct rig *rig, int seat)
{
    return json_array_get(json_object_get(rig_command(rig, seat, RUN_PROBE), "targets"), 0);
}

/* Each host has two addresses, and the agents' own connections use the second. */
static void open_with_two_networks(struct rig *rig, void **state, const char *target)
{
    rig_open(rig, *state, "", target);
    for (int seat = 0; (size_t)seat < rig->plan->seat_count; seat++) {
        AUTO_FREE char *more = xasprintf("'addresses': [{'ip': '10.0.0.%d'}, {'ip': '10.1.0.%d'}],"
                                         "'called': '10.1.0.0', 'called_from': '10.1.0.%d'",
                                         seat, seat, seat);
        rig_hello(rig, seat, more);
    }
}

static void only_the_first_agent_of_this_epoch_is_admitted(void **state)
{
    static const struct {
        int seat, epoch;
        const char *incarnation;
        bool admitted;
    } cases[] = {{0, 1, "first", true},  {0, 1, "other", false}, {1, 1, "other", true},
                 {1, 2, "other", false}, {2, 1, "first", false}, {-1, 1, "first", false}};
    AUTO_RIG struct rig rig;
    rig_open(&rig, *state, "", "hosts: [a, b]");
    rig_hello(&rig, 0, "");
    FOR_EACH (each, cases, ARRAY_LEN(cases)) {
        AUTO_JSON json_t *hello = json_build("{s:i, s:i, s:s}", "seat", each->seat, "epoch", each->epoch,
                                             "incarnation", each->incarnation);
        assert_int_equal(machine_admits(rig.machine, hello), each->admitted);
    }
}

static void absent_hosts_are_named(void **state)
{
    AUTO_RIG struct rig rig;
    rig_open(&rig, *state, "", "hosts: [a, gpu1, gpu2]");
    rig_hello(&rig, 0, "");
    rig.silent = 6;
    rig_wait(&rig, 301000);
    assert_string_equal(reason(&rig), "no agent called from gpu[1-2] within 5m");
}

static void one_host_needs_no_test(void **state)
{
    AUTO_RIG struct rig rig;
    open_with_two_networks(&rig, state, "hosts: [a], spares: [b]");
    assert_null(rig_command(&rig, 0, RUN_PROBE));
    assert_string_equal(address_of(&rig, 0), "127.0.0.1");
}

static void the_addresses_already_in_use_are_tried_first(void **state)
{
    AUTO_RIG struct rig rig;
    open_with_two_networks(&rig, state, "hosts: [a, b]");
    assert_json(json_object_get(first_target(&rig, 0), "addresses"), "[{'ip': '10.1.0.1', 'interface': ''}]");
    rig_oblige(&rig);
    assert_string_equal(address_of(&rig, 0), "10.1.0.0");
    assert_string_equal(address_of(&rig, 1), "10.1.0.1");
}

static void a_second_round_tries_every_address(void **state)
{
    AUTO_RIG struct rig rig;
    open_with_two_networks(&rig, state, "hosts: [a, b]");
    rig_say(&rig, 0, RUN_PROBED, "{'round': 1, 'results': [{'reached': 0}]}");
    rig_say(&rig, 1, RUN_PROBED, "{'round': 1, 'results': [{'reached': 1}]}");
    assert_int_equal(json_array_size(json_object_get(first_target(&rig, 0), "addresses")), 2);
    rig_say(&rig, 0, RUN_PROBED, "{'round': 1, 'results': [{'reached': 0}]}");
    rig_say(&rig, 0, RUN_PROBED, "{'round': 2, 'results': [{'reached': 2}]}");
    rig_say(&rig, 1, RUN_PROBED, "{'round': 2, 'results': [{'reached': 3}]}");
    assert_string_equal(address_of(&rig, 0), "10.1.0.0");
    assert_string_equal(address_of(&rig, 1), "10.0.0.1");
}

static void hosts_that_cannot_connect_are_refused_by_name(void **state)
{
    static const struct {
        int from_a, from_b; /* the addresses of c that each reaches */
        const char *reason;
    } cases[] = {
        {3, 0, "b cannot reach c (refused)"},
        {0, 0, "a cannot reach c (refused)\n1 more pair of hosts cannot connect either"},
        {1, 2, "c has no one address that all the other hosts can reach"},
    };
    static const char report[] = "{'round': %d, 'results': [{'reached': %d, 'why': 'refused'},"
                                 " {'reached': %d, 'why': 'refused'}]}";
    FOR_EACH (each, cases, ARRAY_LEN(cases)) {
        AUTO_RIG struct rig rig;
        open_with_two_networks(&rig, state, "hosts: [a, b, c]");
        for (int round = 1; round <= 2; round++) {
            rig_say(&rig, 0, RUN_PROBED, report, round, 1, each->from_a);
            rig_say(&rig, 1, RUN_PROBED, report, round, round == 1 ? 0 : each->from_b, 1);
            rig_say(&rig, 2, RUN_PROBED, report, round, 1, 1);
        }
        assert_string_equal(reason(&rig), each->reason);
        assert_contains(json_get_text(machine_state(rig.machine)->cause, "hint", ""), "port_range");
    }
}

static void a_large_run_tests_a_sample_and_always_the_first_host(void **state)
{
    AUTO_RIG struct rig rig;
    open_with_two_networks(&rig, state, "hosts: ['h[1-30]']");
    for (int seat = 1; seat < 30; seat++) {
        const json_t *targets = json_object_get(rig_command(&rig, seat, RUN_PROBE), "targets");
        int first_host = 0;
        for (size_t i = 0; i < json_array_size(targets); i++)
            first_host += json_get_int(json_array_get(targets, i), "seat", -1) == 0;
        assert_in_range(json_array_size(targets), 16, 17);
        assert_int_equal(first_host, 1);
    }
}

static void a_host_without_free_ports_ends_the_run(void **state)
{
    AUTO_RIG struct rig rig;
    rig_open(&rig, *state, "retries: 2", "hosts: [a]");
    rig_hello(&rig, 0, "");
    rig_say(&rig, 0, RUN_RESERVED, "{'group': 0, 'attempt': 0, 'error': {'text': 'no port is free'}}");
    rig_say(&rig, 0, RUN_DRAINED, "{}");
    assert_string_equal(reason(&rig), "a: no port is free");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(only_the_first_agent_of_this_epoch_is_admitted),
        JOB_TEST(absent_hosts_are_named),
        JOB_TEST(one_host_needs_no_test),
        JOB_TEST(the_addresses_already_in_use_are_tried_first),
        JOB_TEST(a_second_round_tries_every_address),
        JOB_TEST(hosts_that_cannot_connect_are_refused_by_name),
        JOB_TEST(a_large_run_tests_a_sample_and_always_the_first_host),
        JOB_TEST(a_host_without_free_ports_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
