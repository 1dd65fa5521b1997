#include "wiring/framework.h"

#include "base/text.h"

static void set_number(struct strings *env, const char *name, int value)
{
    env_setf(env, name, "%d", value);
}

static void wire_torch(const struct standing *at, struct strings *env)
{
    const struct plan *plan = at->wiring->layout->plan;
    const struct {
        const char *name;
        int value;
    } numbers[] = {
        {"RANK", at->rank},
        {"WORLD_SIZE", at->world_size},
        {"LOCAL_RANK", at->task->local},
        {"LOCAL_WORLD_SIZE", at->node->procs},
        {"GROUP_RANK", at->node_rank},
        {"GROUP_WORLD_SIZE", at->node_count},
        {"ROLE_RANK", at->task->index},
        {"ROLE_WORLD_SIZE", at->role_size},
        {"MASTER_PORT", at->wiring->meeting_port},
        {"TORCHELASTIC_RESTART_COUNT", at->wiring->attempt},
        {"TORCHELASTIC_MAX_RESTARTS", plan->retries},
        /* torchrun leaves these out; Lightning and DeepSpeed read them. */
        {"NODE_RANK", at->node_rank},
        {"LOCAL_SIZE", at->node->procs},
        {"CROSS_RANK", at->node_rank},
        {"CROSS_SIZE", at->node_count},
    };
    FOR_EACH (number, numbers, ARRAY_LEN(numbers))
        set_number(env, number->name, number->value);
    env_set(env, "ROLE_NAME",
            plan->role_count == 1 && text_is(at->role->name, "worker") ? "default" : at->role->name);
    env_set(env, "MASTER_ADDR", at->first_ip);
    /* Also what makes Lightning prefer these variables to Slurm's. */
    env_set(env, "TORCHELASTIC_RUN_ID", at->wiring->run);
    /* Under torchrun the launcher serves the store; here rank 0 has to. */
    env_set(env, "TORCHELASTIC_USE_AGENT_STORE", "False");
    env_setf(env, "TORCHELASTIC_ERROR_FILE", "%s/error-%s.%d.%d.json", at->wiring->scratch, at->role->name,
             at->task->index, at->wiring->attempt);
    env_default(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    if (at->node->procs > 1)
        env_default(env, "OMP_NUM_THREADS", "1");
}

static void wire_tensorflow(const struct standing *at, struct strings *env)
{
    /*
     * Others wait forever for an evaluator that is listed, and an Estimator's evaluator insists on a chief.
     */
    bool evaluator = text_is(at->role->name, "evaluator");
    json_t *cluster = cluster_of_group(at->wiring, evaluator ? GROUP_GANG : at->wiring->group);
    if (evaluator)
        json_object_update_new(cluster, cluster_of_group(at->wiring, at->wiring->group));
    else
        json_object_del(cluster, "evaluator");
    AUTO_JSON json_t *config = json_build("{s:o, s:{s:s, s:i}}", "cluster", cluster, "task", "type",
                                          at->role->name, "index", at->task->index);
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, config);
    env_set(env, "TF_CONFIG", text.data);
}

const char *wiring_jax_plugin(void)
{
    return "\"\"\"Makes JAX's CPU collectives use GLOO_SOCKET_IFNAME, not what the host's name resolves "
           "to.\"\"\"\n"
           "import functools\n"
           "import os\n"
           "\n"
           "\n"
           "def initialize():\n"
           "    interface = os.environ.get('GLOO_SOCKET_IFNAME', '').split(',')[0]\n"
           "    try:\n"
           "        from jax._src.lib import xla_client\n"
           "        make = xla_client._xla.make_gloo_tcp_collectives\n"
           "    except (ImportError, AttributeError):\n"
           "        return\n"
           "    if interface:\n"
           "        xla_client._xla.make_gloo_tcp_collectives = functools.partial(make, "
           "interface=interface)\n";
}

/* Left alone, JAX would keep each process to the one GPU numbered by its local rank. */
static void share_devices(const struct standing *at, struct strings *env)
{
    size_t gpus = at->node->gpus.count, procs = (size_t)at->node->procs, local = (size_t)at->task->local;
    AUTO_BUFFER struct buffer list = {0};
    for (size_t gpu = local * gpus / procs; gpu < (local + 1) * gpus / procs; gpu++)
        buffer_printf(&list, "%s%zu", list.length ? "," : "", gpu);
    if (gpus && gpus < procs)
        env_setf(env, "JAX_LOCAL_DEVICE_IDS", "%zu", local % gpus);
    else if (gpus)
        env_set(env, "JAX_LOCAL_DEVICE_IDS", list.data);
}

static void wire_jax(const struct standing *at, struct strings *env)
{
    AUTO_BUFFER struct buffer address = {0};
    address_format(&address, at->first_ip, at->wiring->meeting_port);
    env_set(env, "JAX_COORDINATOR_ADDRESS", address.data);
    set_number(env, "JAX_NUM_PROCESSES", at->world_size);
    set_number(env, "JAX_PROCESS_ID", at->rank);
    /* JAX takes its rank only from a launcher that it knows, and Open MPI is the first it looks for. */
    env_setf(env, "OMPI_MCA_orte_hnp_uri", "0.0;tcp://%s", address.data);
    set_number(env, "OMPI_COMM_WORLD_SIZE", at->world_size);
    set_number(env, "OMPI_COMM_WORLD_RANK", at->rank);
    set_number(env, "OMPI_COMM_WORLD_LOCAL_RANK", at->task->local);
    share_devices(at, env);
}

static void wire_lingvo(const struct standing *at, struct strings *env)
{
    AUTO_JSON json_t *cluster = cluster_of_group(at->wiring, at->wiring->group);
    AUTO_STRINGS struct strings jobs = {0};
    for (void *item = json_object_iter(cluster); item; item = json_object_iter_next(cluster, item))
        strings_add(&jobs, json_object_iter_key(item));
    strings_sort(&jobs);
    AUTO_BUFFER struct buffer spec = {0};
    FOR_EACH (job, jobs.items, jobs.count) {
        buffer_printf(&spec, "%s%s=", spec.length ? "@" : "", *job);
        cluster_join(&spec, json_object_get(cluster, *job));
    }
    env_set(env, "MUSTER_CLUSTER_SPEC", buffer_text(&spec));
}

void framework_variables(const struct standing *standing, struct strings *env)
{
    static void (*const wire[FRAMEWORK_NONE + 1])(const struct standing *, struct strings *) = {
        [FRAMEWORK_TORCH] = wire_torch,
        [FRAMEWORK_TENSORFLOW] = wire_tensorflow,
        [FRAMEWORK_JAX] = wire_jax,
        [FRAMEWORK_LINGVO] = wire_lingvo,
    };
    enum framework framework = standing->wiring->layout->plan->framework;
    if (wire[framework])
        wire[framework](standing, env);
}
