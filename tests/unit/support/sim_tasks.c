#include <signal.h>

#include "support/sim.h"

static bool is_daemon(const struct layout *layout, const struct layout_task *task)
{
    return layout_role(layout, task) && layout_role(layout, task)->daemon;
}

bool model_group_succeeded(const struct sim *sim, int group)
{
    return sim->groups[group].needed && sim->groups[group].succeeded == sim->groups[group].needed;
}

static void end_by(struct sim *sim, struct sim_task *task, int64_t time, enum sim_fate fate)
{
    if (time >= task->ends)
        return;
    task->ends = time;
    task->fate = fate;
    sim_schedule(sim, time, (struct sim_event){EVENT_EXIT, task->seat, (int)(task - sim->tasks)});
}

static void check_after_step(struct sim *sim, int group)
{
    sim_require(sim, sim->groups[group].epoch != sim->epoch);
    sim_require(sim, model_group_succeeded(sim, GROUP_GANG));
    for (int other = 0; (size_t)other < plan_group_count(&sim->plan); other++) {
        sim_require(sim, other == GROUP_SETUP || sim->groups[other].running == 0);
        if (other >= plan_first_after_group(&sim->plan) && other < group)
            sim_require(sim, model_group_succeeded(sim, other));
    }
}

static void enter_attempt(struct sim *sim, const struct layout *layout, int number, int attempt)
{
    struct sim_group *group = &sim->groups[number];
    if (attempt == group->attempt && group->epoch == sim->epoch)
        return;
    sim_require(sim, group->running == 0);
    sim_require(sim, attempt > group->attempt);
    sim_require(sim, number != GROUP_SETUP || group->epoch != sim->epoch);
    if (number >= plan_first_after_group(&sim->plan))
        check_after_step(sim, number);
    *group = (struct sim_group){.attempt = attempt, .epoch = sim->epoch};
    FOR_EACH (task, layout->tasks, layout->task_count)
        group->needed += task->group == number && !is_daemon(layout, task);
}

static void choose_fate(struct sim *sim, struct sim_task *task, bool daemon)
{
    struct dice *dice = &sim->dice;
    enum group_kind kind = plan_group_kind(&sim->plan, task->group);
    bool brief = kind == GROUP_KIND_SETUP || kind == GROUP_KIND_AFTER;
    int64_t end = sim->now + dice_between(dice, 0, sim->task_time / (brief ? 4 : 1));
    task->prints = kind == GROUP_KIND_GANG && !daemon;
    if (dice_chance(dice, sim->failure_chance / (brief ? 4 : 1))) {
        bool hangs = task->prints && sim->plan.stall && dice_chance(dice, 40);
        sim->tally->faults[hangs ? FAULT_TASK_HANG : FAULT_TASK_FAILURE]++;
        sim->hangs += hangs;
        task->prints &= !hangs;
        if (!hangs)
            end_by(sim, task, end, daemon && dice_chance(dice, 50) ? FATE_SUCCEED : FATE_FAIL);
    } else if (!daemon && !(kind == GROUP_KIND_STANDALONE && dice_chance(dice, 30))) {
        end_by(sim, task, end, FATE_SUCCEED);
    }
    task->counts = !daemon;
}

void model_task_start(struct sim *sim, const struct layout *layout, int number, int attempt)
{
    const struct layout_task *place = &layout->tasks[number];
    while (sim->task_count <= (size_t)number)
        ARRAY_PUSH(sim->tasks, sim->task_count)->attempt = -1;
    struct sim_task *task = &sim->tasks[number];
    sim_require(sim, !run_state_ended(machine_state(sim->machine)));
    sim_require(sim, !task->running && attempt > task->attempt);
    if (command_given(&sim->plan.setup) && place->group != GROUP_SETUP)
        sim_require(sim, sim->set_up[sim->domains[sim->plan.seats[place->seat].host]]);
    enter_attempt(sim, layout, place->group, attempt);
    sim->groups[place->group].running++;
    *task = (struct sim_task){
        .running = true, .group = place->group, .seat = place->seat, .attempt = attempt, .ends = NEVER};
    choose_fate(sim, task, is_daemon(layout, place));
}

/* Some of its peers notice, and may well be heard of first. */
static void spread_echoes(struct sim *sim, int group)
{
    FOR_EACH (peer, sim->tasks, sim->task_count)
        if (peer->running && peer->group == group && !peer->stopped && dice_chance(&sim->dice, 40))
            end_by(sim, peer, sim->now + dice_between(&sim->dice, 0, 10), FATE_ECHO);
}

static void finish(struct sim *sim, struct sim_task *task)
{
    task->running = false;
    sim->groups[task->group].running--;
}

void model_task_crash(struct sim *sim, int seat)
{
    FOR_EACH (task, sim->tasks, sim->task_count) {
        if (task->running && task->seat == seat) {
            end_by(sim, task, sim->now, FATE_FAIL);
            return;
        }
    }
}

void model_tasks_stop(struct sim *sim, int seat, int group, bool at_once)
{
    FOR_EACH (task, sim->tasks, sim->task_count) {
        if (!task->running || task->seat != seat || (group >= 0 && task->group != group))
            continue;
        int64_t patience = at_once ? 0 : dice_chance(&sim->dice, 25) ? sim->plan.grace : 5;
        task->stopped = true;
        end_by(sim, task, sim->now + dice_between(&sim->dice, 0, patience), FATE_STOPPED);
    }
}

void model_tasks_kill(struct sim *sim, int seat)
{
    bool in_gang = false;
    FOR_EACH (task, sim->tasks, sim->task_count) {
        if (task->running && task->seat == seat) {
            finish(sim, task);
            in_gang |= task->group == GROUP_GANG;
        }
    }
    if (in_gang)
        spread_echoes(sim, GROUP_GANG);
}

json_t *model_task_exit(struct sim *sim, const struct sim_event *event)
{
    struct sim_task *task = &sim->tasks[event->type];
    if (!task->running || task->seat != event->seat || task->ends != event->time)
        return NULL;
    finish(sim, task);
    int code = task->fate == FATE_SUCCEED ? 0 : task->fate == FATE_ECHO ? 1 : SIM_FAILURE_CODE;
    /* A trainer that saves on SIGTERM may exit with 0, and yet has not finished. */
    if (task->fate == FATE_STOPPED)
        code = dice_chance(&sim->dice, 40) ? 0 : 128 + SIGTERM;
    if (task->fate == FATE_SUCCEED && task->counts)
        sim->groups[task->group].succeeded++;
    if (task->fate == FATE_SUCCEED && task->group == GROUP_SETUP)
        sim->set_up[sim->domains[sim->plan.seats[task->seat].host]] = true;
    if (task->fate == FATE_FAIL && task->group != GROUP_SETUP)
        spread_echoes(sim, task->group);
    return json_build("{s:i, s:i, s:i, s:i, s:b, s:s}", "group", task->group, "attempt", task->attempt,
                      "task", event->type, "exit_code", code, "stopped", task->stopped, "tail",
                      task->fate == FATE_ECHO ? SIM_ECHO : "");
}

bool model_tasks_print(const struct sim *sim, int seat)
{
    FOR_EACH (task, sim->tasks, sim->task_count)
        if (task->running && task->seat == seat && task->prints)
            return true;
    return false;
}
