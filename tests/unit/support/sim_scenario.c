#include "support/sim.h"

/* Returns how many seats the nodes take: one each on this machine, else one on each host in turn. */
static int add_nodes(struct plan *plan, int hosts, bool local)
{
    FOR_EACH (role, plan->roles, plan->role_count) {
        for (int i = 0; i < role->nodes; i++) {
            int seat = local ? (int)plan->node_count : (int)plan->node_count % hosts;
            *ARRAY_PUSH(plan->nodes, plan->node_count) = (struct node){(int)(role - plan->roles), seat};
        }
    }
    return local ? (int)plan->node_count : MIN((int)plan->node_count, hosts);
}

static void add_hosts(struct sim *sim, int count, int spares, bool local)
{
    int used = add_nodes(&sim->plan, count, local);
    for (int i = 0; i < used + spares; i++)
        *ARRAY_PUSH(sim->plan.seats, sim->plan.seat_count) = (struct seat){local ? 0 : i, i >= used};
    struct target *target = &sim->plan.target;
    target->type = xstrdup(local ? "local" : "ssh");
    for (int i = 0; i < (local ? 1 : used + spares); i++) {
        char *name = xasprintf("gpu%d", i);
        *ARRAY_PUSH(target->hosts, target->host_count) = (struct host){name, local ? NULL : xstrdup(name)};
    }
    sim->seats = xcalloc(sim->plan.seat_count, sizeof *sim->seats);
    sim->domains = xcalloc(target->host_count, sizeof *sim->domains);
    for (int host = 0; (size_t)host < target->host_count; host++)
        sim->domains[host] = dice_chance(&sim->dice, 30) ? 0 : host;
}

static struct role *add_role(struct plan *plan, int nodes, int procs)
{
    char *name = xasprintf("role%zu", plan->role_count);
    struct role *role = ARRAY_PUSH(plan->roles, plan->role_count);
    *role = (struct role){.name = name, .nodes = nodes, .procs = procs, .gpus = GPUS_UNASKED};
    return role;
}

static void choose_roles(struct sim *sim)
{
    struct dice *dice = &sim->dice;
    int count = dice_between(dice, 1, 3), trainer = dice_between(dice, 0, count - 1);
    for (int i = 0; i < count; i++) {
        int nodes = dice_between(dice, 1, i == trainer ? 3 : 2);
        struct role *role = add_role(&sim->plan, nodes, dice_between(dice, 1, 2));
        role->daemon = i != trainer && dice_chance(dice, 35);
        role->standalone = i != trainer && dice_chance(dice, 55);
    }
    bool local = dice_chance(dice, 12);
    int hosts = local ? 1 : dice_between(dice, 1, 4);
    if (sim->plan.roles[trainer].nodes <= hosts && dice_chance(dice, 25))
        sim->plan.roles[trainer].procs = PROCS_PER_GPU;
    add_hosts(sim, hosts, local ? 0 : dice_between(dice, 0, 3), local);
    FOR_EACH (seat, sim->seats, sim->plan.seat_count)
        seat->gpus = dice_between(dice, 0, 2);
}

static void choose_policies(struct sim *sim)
{
    struct dice *dice = &sim->dice;
    struct plan *plan = &sim->plan;
    plan->setup.text = dice_chance(dice, 30) ? xstrdup("setup") : NULL;
    for (int steps = dice_between(dice, -2, 2); steps > 0; steps--)
        ARRAY_PUSH(plan->after, plan->after_count)->text = xstrdup("after");
    plan->retries = dice_chance(dice, 10) ? dice_between(dice, 5, 8) : dice_between(dice, 0, 2);
    plan->requeues = dice_between(dice, 0, 4);
    plan->requeue_on = dice_chance(dice, 90) ? REQUEUE_LOST_NODE : 0;
    plan->host_timeout =
        dice_chance(dice, 15) ? dice_between(dice, 1000, 3000) : dice_between(dice, 5000, 12000);
    plan->grace = dice_between(dice, 0, 3000);
    plan->linger = dice_chance(dice, 20) ? 0 : dice_between(dice, 1, 3000);
    plan->stall = dice_chance(dice, 35) ? dice_between(dice, 1000, 4000) : 0;
    if (sim->weather != WEATHER_HARMLESS && dice_chance(dice, 12))
        plan->time = dice_between(dice, 1, 8000);
    sim->timing = timing_for(plan->host_timeout);
}

static void add_fault(struct sim *sim, int64_t time, enum sim_fault fault, int seat, int64_t length)
{
    sim_schedule(sim, time, (struct sim_event){EVENT_FAULT, seat, (int)fault, length});
}

static int any_seat(struct sim *sim)
{
    return dice_between(&sim->dice, 0, (int64_t)sim->plan.seat_count - 1);
}

/* Up to `host_timeout`, less the round trips of connecting again. */
static int64_t short_outage(struct sim *sim)
{
    int64_t longest = MAX(sim->plan.host_timeout - 8 * sim->latency, 1);
    return dice_chance(&sim->dice, 30) ? longest : dice_between(&sim->dice, 1, longest);
}

/* Far enough apart that they do not add up to one long outage. */
static void add_harmless_faults(struct sim *sim)
{
    int64_t time = dice_between(&sim->dice, 0, dice_chance(&sim->dice, 30) ? 100 : 3000);
    for (int count = dice_between(&sim->dice, 1, 3); count > 0; count--) {
        enum sim_fault fault = (enum sim_fault)dice_between(&sim->dice, FAULT_BLIP, FAULT_RESET);
        int64_t length = fault == FAULT_RESET ? 0 : short_outage(sim);
        add_fault(sim, time, fault, any_seat(sim), length);
        time += length + 2 * sim->timing.redial + dice_between(&sim->dice, 200, 1000);
    }
}

/* Often in bursts, so that one fault strikes while another is being dealt with. */
static void add_storm(struct sim *sim)
{
    static const int spans[] = {0, 20, 150, 150, 1000, 1000, 3000, 8000};
    struct dice *dice = &sim->dice;
    int64_t time = 0;
    for (int count = dice_between(dice, 1, 6); count > 0; count--) {
        time += dice_between(dice, 0, spans[dice_between(dice, time == 0, ARRAY_LEN(spans) - 1)]);
        enum sim_fault fault = (enum sim_fault)dice_between(dice, FAULT_BLIP, FAULT_STOP_AT_ONCE);
        /* Some always end the run, and would keep it from getting into deeper trouble. */
        if ((fault >= FAULT_STOP || fault == FAULT_LONG_FREEZE) && dice_chance(dice, 50))
            fault = dice_chance(dice, 50) ? FAULT_LEAVE : FAULT_KILL;
        int64_t length = fault < FAULT_PARTITION
                             ? short_outage(sim)
                             : dice_between(dice, sim->plan.host_timeout, sim->timing.verdict + 2000);
        const struct node *node = &sim->plan.nodes[dice_between(dice, 0, (int64_t)sim->plan.node_count - 1)];
        add_fault(sim, time, fault, dice_chance(dice, 40) ? node->seat : any_seat(sim), length);
    }
}

void scenario_random(struct sim *sim)
{
    static const int failure_chances[] = {0, 0, 0, 5, 10, 15, 40, 100};
    struct dice *dice = &sim->dice;
    sim->weather = (enum sim_weather)MIN(dice_between(dice, 0, 5), WEATHER_STORMY);
    choose_roles(sim);
    choose_policies(sim);
    sim->latency = sim->weather == WEATHER_STORMY && dice_chance(dice, 20) ? 400 : dice_between(dice, 1, 20);
    sim->duplicate_chance = dice_chance(dice, 40) ? 20 : 0;
    sim->task_time = dice_chance(dice, 25) ? 100 : 4000;
    if (sim->weather == WEATHER_HARMLESS) {
        sim->task_time = 8000;
        add_harmless_faults(sim);
        return;
    }
    int least = sim->weather == WEATHER_CALM ? 3 : 0;
    sim->failure_chance = failure_chances[dice_between(dice, least, ARRAY_LEN(failure_chances) - 1)];
    if (sim->weather == WEATHER_STORMY)
        add_storm(sim);
}

void scenario_large(struct sim *sim)
{
    struct plan *plan = &sim->plan;
    add_role(plan, 500, 20);
    add_hosts(sim, 500, 1, false);
    plan->retries = plan->requeues = 1;
    plan->requeue_on = REQUEUE_LOST_NODE;
    plan->host_timeout = 10000;
    plan->grace = 1000;
    sim->timing = timing_for(plan->host_timeout);
    sim->weather = WEATHER_STORMY;
    sim->latency = 20;
    sim->task_time = 20000;
    add_fault(sim, 500, FAULT_TASK_FAILURE, 0, 0);
    add_fault(sim, 3000, FAULT_POWER_CUT, 77, 0);
}
