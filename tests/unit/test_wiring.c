/* Which GPUs a node gets, and what a task is told. */
#include "support/rig.h"
#include "wiring/gpus.h"
#include "wiring/variables.h"

static const char four_gpus[] = "GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-aa00)\n"
                                "GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-aa11)\n"
                                "GPU 2: NVIDIA H100 80GB HBM3 (UUID: GPU-bb22)\n"
                                "GPU 3: NVIDIA H100 80GB HBM3 (UUID: GPU-bb33)\n";

static void assert_inventory(const char *listing, const char *visible, const char *tokens, const char *models)
{
    AUTO(gpu_inventory_release) struct gpu_inventory found;
    AUTO(gpu_inventory_release) struct gpu_inventory received;
    gpu_inventory_parse(&found, listing, visible);
    AUTO_JSON json_t *sent = gpu_inventory_to_json(&found);
    gpu_inventory_from_json(&received, sent);
    assert_strings(&received.tokens, tokens);
    assert_strings(&received.models, models);
    assert_int_equal(received.numbered, !visible);
}

static void listings_are_parsed(void **state)
{
    assert_inventory("", NULL, "", "");
    assert_inventory("No devices found.\nGPU\nGPU (UUID: x)\nWARNING: infoROM is corrupted\n", NULL, "", "");
    assert_inventory("Unable to determine the device handle for gpu 0000:3B:00.0: Unknown Error\n"
                     "GPU 10: Tesla T4 (UUID: GPU-1)",
                     NULL, "10", "Tesla T4");
    assert_inventory("GPU 0: A100 (UUID: GPU-a)\n"
                     "  MIG 3g.20gb Device 0: (UUID: MIG-x)\n"
                     "  MIG 1g.5gb Device 1: (UUID: MIG-y)\n"
                     "GPU 1: A100 (UUID: GPU-b)\n",
                     NULL, "MIG-x|MIG-y|1", "MIG 3g.20gb Device 0|MIG 1g.5gb Device 1|A100");
}

static void visible_devices_say_which_there_are(void **state)
{
    assert_inventory(four_gpus, "3, GPU-aa1", "3|GPU-aa1", "NVIDIA H100 80GB HBM3|NVIDIA A100-SXM4-40GB");
    assert_inventory("", "5,6,-1,7", "5|6", "|");
    static const char *const hidden[] = {"", "-1", "NoDevFiles", "none"};
    FOR_EACH (visible, hidden, ARRAY_LEN(hidden))
        assert_inventory(four_gpus, *visible, "", "");
}

/* Each node's tokens, with ! if they have to be narrowed; or the error. All nodes share the four GPUs. */
static char *deal(const struct plan *plan)
{
    struct error err;
    AUTO(gpu_inventory_release) struct gpu_inventory inventory;
    gpu_inventory_parse(&inventory, four_gpus, NULL);
    AUTO_FREE struct gpu_share *shares = xcalloc(plan->node_count, sizeof *shares);
    for (size_t node = 0; node < plan->node_count; node++)
        shares[node] = (struct gpu_share){&plan->roles[plan->nodes[node].role], GPUS_UNASKED};
    int rc = gpus_deal(plan, &inventory, shares, plan->node_count, &err);
    AUTO_STRINGS struct strings nodes = {0};
    FOR_EACH (share, shares, plan->node_count) {
        AUTO_FREE char *tokens = strings_join(&share->tokens, ",");
        strings_addf(&nodes, "%s%s", tokens, share->narrowed ? "!" : "");
        strings_release(&share->tokens);
    }
    return rc < 0 ? xstrdup(err.text) : strings_join(&nodes, " ");
}

static void gpus_are_dealt(void **state)
{
    static const char *const cases[][2] = {
        {"procs: gpu", "0,1,2,3"},
        {"nodes: 2", "0,1,2,3 0,1,2,3"},
        {"nodes: 3\nprocs: gpu", "0,1! 2! 3!"},
        {"gpus: 0", "!"},
        {"roles: {a: {}, b: {}}", "0,1! 2,3!"},
        {"roles: {a: {procs: gpu}, b: {gpus: 1}, c: {}}", "1,2,3! 0! !"},
        {"roles: {a: {gpus: 2}, b: {gpus: 'a100:2'}}", "2,3! 0,1!"},
        {"roles: {a: {procs: gpu}, b: {env: {CUDA_VISIBLE_DEVICES: '1'}}}", "0,2,3! 1"},
        {"gpus: 5", "role 'worker' needs 5 GPUs on each node, but the host has 4"},
        {"nodes: 2\ngpus: 3",
         "role 'worker' needs 3 GPUs on each node, but the host has 4, and other nodes need 3"},
        {"gpus: 'T4:1'",
         "role 'worker' needs 1 T4 GPU on each node, but the host has 4 (NVIDIA A100-SXM4-40GB)"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *job = xasprintf("run: train\n%s\n", cases[i][0]);
        AUTO_FREE char *dealt = deal(fixture_load(*state, job, NULL));
        assert_string_equal(dealt, cases[i][1]);
    }
}

/* Node N is at 10.0.0.N with GPUs 4 to 7, task N has port 2000 + N, and it is the second attempt. */
static void wire(struct strings *env, void **state, const char *keys, int task)
{
    AUTO_FREE char *job = xasprintf("run: train\n%s\n", keys);
    const struct plan *plan = fixture_load(*state, job, NULL);
    AUTO(layout_release) struct layout made;
    layout_init(&made, plan);
    for (int node = 0; (size_t)node < plan->node_count; node++) {
        made.nodes[node].procs = plan->roles[plan->nodes[node].role].procs;
        made.nodes[node].gpus_narrowed = true;
        strings_split(&made.nodes[node].gpus, "4,5,6,7", ',');
        made.addresses[node] = (struct address){"10.0.0.0", "ib0"};
        made.addresses[node].ip[7] = (char)('0' + node);
    }
    AUTO_JSON json_t *sent = layout_to_json(&made);
    AUTO(layout_release) struct layout layout;
    assert_int_equal(layout_from_json(&layout, plan, sent, NULL), 0);
    static const int ports[] = {2000, 2001, 2002, 2003, 2004, 2005, 2006};
    struct wiring wiring = {&layout, "r", layout.tasks[task].group, 1, ports, 2999, true, "/s"};
    wiring_environment(&wiring, &layout.tasks[task], env);
}

/* `expected` has NAME=VALUE, or NAME for one that is unset, with spaces between. */
static void assert_variables(const struct strings *env, const char *expected)
{
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, expected, ' ');
    FOR_EACH (item, items.items, items.count)
        if (strchr(*item, '=') ? !strings_contain(env, *item) : env_get(env, *item) != NULL)
            fail_msg("expected %s in %s", *item, strings_join(env, " "));
}

#define ROLES "roles: {worker: {nodes: 2, procs: 2}, evaluator: {standalone: true}, ps: {daemon: true}}\n"

static void torch_tasks_know_their_place(void **state)
{
    AUTO_STRINGS struct strings env = {0};
    wire(&env, state, "nodes: 2\nprocs: 2", 3);
    assert_variables(&env,
                     "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 GROUP_RANK=1 GROUP_WORLD_SIZE=2 "
                     "MASTER_ADDR=10.0.0.0 MASTER_PORT=2999 TORCHELASTIC_RESTART_COUNT=1 ROLE_NAME=default "
                     "OMP_NUM_THREADS=1 MUSTER_RUN=r MUSTER_ROLE=worker MUSTER_INDEX=3 MUSTER_ATTEMPT=1 "
                     "MUSTER_PORT=2003 MUSTER_STRATEGY=multi_worker CUDA_VISIBLE_DEVICES=4,5,6,7 "
                     "MUSTER_PEERS=10.0.0.0:2000,10.0.0.0:2001,10.0.0.1:2002,10.0.0.1:2003 "
                     "CUDA_DEVICE_ORDER=PCI_BUS_ID NCCL_SOCKET_IFNAME==ib0 TF_CONFIG no_proxy");
}

static void a_standalone_role_is_a_world_of_its_own(void **state)
{
    AUTO_STRINGS struct strings env = {0};
    wire(&env, state, ROLES, 4);
    assert_variables(&env, "RANK=0 WORLD_SIZE=1 MASTER_ADDR=10.0.0.2 MUSTER_STRATEGY=mirrored");
    wire(&env, state, ROLES, 5);
    assert_variables(&env, "RANK=4 WORLD_SIZE=5 GROUP_RANK=2 ROLE_RANK=0 MASTER_ADDR=10.0.0.0 "
                           "MUSTER_PEERS=10.0.0.3:2005 MUSTER_STRATEGY=parameter_server");
}

static void other_frameworks_get_their_own_variables(void **state)
{
    AUTO_STRINGS struct strings env = {0};
    wire(&env, state, ROLES "framework: tensorflow", 5);
    AUTO_JSON json_t *config = json_parse(bytes_of(env_get(&env, "TF_CONFIG")), NULL);
    assert_json(config, "{'cluster': {'worker': ['10.0.0.0:2000', '10.0.0.0:2001', '10.0.0.1:2002',"
                        " '10.0.0.1:2003'], 'ps': ['10.0.0.3:2005']}, 'task': {'type': 'ps', 'index': 0}}");
    wire(&env, state, "roles: {trainer: {procs: 2}, controller: {}}\nframework: lingvo", 0);
    assert_variables(&env, "MUSTER_CLUSTER_SPEC=controller=10.0.0.1:2002@trainer=10.0.0.0:2000,10.0.0.0:2001 "
                           "TF_CONFIG RANK");
    wire(&env, state, "nodes: 2\nprocs: 2\nframework: jax", 3);
    assert_variables(&env, "JAX_COORDINATOR_ADDRESS=10.0.0.0:2999 JAX_PROCESS_ID=3 JAX_NUM_PROCESSES=4 "
                           "JAX_LOCAL_DEVICE_IDS=2,3 PYTHONPATH=/s/python MUSTER_CLUSTER_SPEC");
}

static void the_users_values_win_and_an_outer_launchers_do_not(void **state)
{
    AUTO_STRINGS struct strings env = {0};
    strings_split(&env, "RANK=9 OMP_NUM_THREADS=8 https_proxy=p NO_PROXY=.lab", ' ');
    wire(&env, state, "nodes: 2\nprocs: 2\nenv: {MASTER_PORT: 1}", 0);
    assert_variables(&env, "RANK=0 MASTER_PORT=1 OMP_NUM_THREADS=8 no_proxy=.lab,10.0.0.0,10.0.0.1 "
                           "NO_PROXY=.lab,10.0.0.0,10.0.0.1");
    wire(&env, state, "after: [export]\nenv: {A: b}", 1);
    assert_variables(&env, "MUSTER_ROLE=after A=b RANK WORLD_SIZE MUSTER_PORT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB_TEST(listings_are_parsed),
        JOB_TEST(visible_devices_say_which_there_are),
        JOB_TEST(gpus_are_dealt),
        JOB_TEST(torch_tasks_know_their_place),
        JOB_TEST(a_standalone_role_is_a_world_of_its_own),
        JOB_TEST(other_frameworks_get_their_own_variables),
        JOB_TEST(the_users_values_win_and_an_outer_launchers_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
