#include "base/text.h"
#include "journal/journal.h"
#include "support/sim.h"

enum {
    IMMEDIATE_RESTARTS = 5,
    RESTART_TIME = 80, /* in calm weather: one round trip and two writes of the journal */
};

/* One group, as the records so far describe it. */
struct history {
    int attempts, retries, requeues;
    bool open, closed;
    int64_t due;
};

struct audit {
    struct sim *sim;
    struct history *groups;
    int records;
    bool seat_lost, given_up;
};

static void audit_attempt(struct audit *audit, struct history *group, const json_t *record)
{
    struct sim *sim = audit->sim;
    int64_t time = json_get_int(record, "time", 0);
    sim_require(sim, !group->open && !group->closed);
    sim_require(sim, json_get_int(record, "attempt", -1) == group->attempts++);
    sim_require(sim, time >= group->due);
    if (group->due && sim->weather == WEATHER_CALM)
        sim_require(sim, time <= group->due + RESTART_TIME);
    group->open = true;
}

static void audit_cause(struct audit *audit, const json_t *record)
{
    struct sim *sim = audit->sim;
    const json_t *cause = json_object_get(record, "cause");
    bool host_blamed = json_get_bool(record, "lost_node");
    sim_require(sim, sim->weather != WEATHER_HARMLESS);
    sim_require(sim, host_blamed ? audit->seat_lost && json_get_int(record, "exit_code", 0) == EXIT_CANNOT
                                 : json_get_int(record, "exit_code", 0) != 0);
    if (text_starts(json_get_text(cause, "reason", ""), "stalled"))
        sim_require(sim, sim->hangs > 0 || sim->latency > 100);
    if (sim->weather == WEATHER_CALM)
        sim_require(sim, !text_is(json_get_text(cause, "tail", ""), SIM_ECHO));
}

static void audit_failure(struct audit *audit, struct history *group, const json_t *record)
{
    struct sim *sim = audit->sim;
    const struct plan *plan = &sim->plan;
    const char *next = json_get_text(record, "next", "");
    int64_t delay = json_get_int(record, "delay_ms", -1);
    enum group_kind kind = plan_group_kind(plan, (int)(group - audit->groups));
    bool restartable = kind == GROUP_KIND_GANG || kind == GROUP_KIND_STANDALONE;
    audit_cause(audit, record);
    sim_require(sim, !group->closed);
    sim_require(sim, delay == 0 || group->retries + group->requeues >= IMMEDIATE_RESTARTS);
    group->open = false;
    group->due = json_get_int(record, "time", 0) + delay;
    sim->tally->delayed_restarts += delay > 0;
    if (text_is(next, "retry")) {
        sim_require(sim,
                    restartable && !json_get_bool(record, "lost_node") && ++group->retries <= plan->retries);
        sim->tally->retries++;
    } else if (text_is(next, "requeue")) {
        sim_require(sim,
                    restartable && json_get_bool(record, "lost_node") && ++group->requeues <= plan->requeues);
        sim_require(sim, plan->requeue_on & REQUEUE_LOST_NODE);
        sim->tally->requeues++;
    } else {
        sim_require(sim, !restartable || audit->seat_lost || group->retries == plan->retries);
        group->closed = audit->given_up = true;
    }
}

static void audit_record(void *context, const json_t *record)
{
    struct audit *audit = context;
    struct sim *sim = audit->sim;
    const char *type = json_get_text(record, "type", "");
    int number = (int)json_get_int(record, "group", 0);
    struct history *group = &audit->groups[number];
    audit->records++;
    if (text_is(type, "open")) {
        FOR_EACH (each, audit->groups, plan_group_count(&sim->plan))
            *each = (struct history){each->attempts, each->retries, each->requeues, .closed = each->closed};
    } else if (text_is(type, "attempt")) {
        sim_require(sim, number < plan_first_after_group(&sim->plan) || !audit->given_up);
        audit_attempt(audit, group, record);
    } else if (text_is(type, "failure")) {
        audit_failure(audit, group, record);
    } else if (text_is(type, "success")) {
        sim_require(sim, group->open && (number == GROUP_SETUP || model_group_succeeded(sim, number)));
        group->open = false;
        group->closed = number != GROUP_SETUP;
    } else if (text_is(type, "seat_lost")) {
        sim_require(sim, sim->weather == WEATHER_STORMY);
        audit->seat_lost = true;
    }
}

static bool same_json(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

static void compare_states(struct sim *sim, const struct run_state *read, const struct run_state *live)
{
    sim_require(sim, read->phase == live->phase && read->exit_code == live->exit_code);
    sim_require(sim, read->epoch == live->epoch && read->sequence == live->sequence);
    sim_require(sim, read->started == live->started && read->ended == live->ended);
    sim_require(sim, read->stopping == live->stopping && read->seats_lost == live->seats_lost);
    sim_require(sim, same_json(read->cause, live->cause) && same_json(read->nodes, live->nodes));
    sim_require(sim, same_json(read->failures, live->failures) && same_json(read->notices, live->notices));
    sim_require(sim, read->task_count == live->task_count && read->group_count == live->group_count);
    for (size_t i = 0; i < read->task_count; i++) {
        const struct task_status *a = &read->tasks[i], *b = &live->tasks[i];
        sim_require(sim, text_is(a->name, b->name) && text_is(a->host, b->host) && a->group == b->group);
        sim_require(sim,
                    a->phase == b->phase && a->exit_code == b->exit_code && a->consequence == b->consequence);
    }
    for (size_t i = 0; i < read->group_count; i++) {
        const struct group_status *a = &read->groups[i], *b = &live->groups[i];
        sim_require(sim, a->attempt == b->attempt && a->retries == b->retries && a->requeues == b->requeues);
        sim_require(sim, a->succeeded == b->succeeded && same_json(a->final_failure, b->final_failure));
    }
}

static void audit_ending(struct audit *audit, const struct run_state *state)
{
    struct sim *sim = audit->sim;
    if (state->phase == RUN_STOPPED) {
        sim_require(sim, sim->stop != STOP_NONE && state->exit_code == EXIT_STOPPED);
    } else if (state->phase == RUN_FAILED) {
        sim_require(sim, sim->weather != WEATHER_HARMLESS && state->exit_code > 0 && state->cause);
        sim_require(sim, audit->given_up || sim->plan.time || sim->weather == WEATHER_STORMY);
    } else {
        sim_require(sim, state->exit_code == 0 && !audit->given_up && model_group_succeeded(sim, GROUP_GANG));
        for (int step = 0; (size_t)step < sim->plan.after_count; step++)
            sim_require(sim, model_group_succeeded(sim, plan_first_after_group(&sim->plan) + step));
    }
}

void sim_audit(struct sim *sim)
{
    FOR_EACH (task, sim->tasks, sim->task_count)
        sim_require(sim, !task->running);
    AUTO_FREE struct history *groups = xcalloc(plan_group_count(&sim->plan), sizeof *groups);
    struct audit audit = {sim, groups};
    AUTO_RUN_STATE struct run_state read = RUN_STATE_INIT;
    sim_require(sim, journal_fold(&read, buffer_bytes(&sim->journal), audit_record, &audit, NULL) == 0);
    sim_require(sim, audit.records == read.sequence);
    compare_states(sim, &read, machine_state(sim->machine));
    audit_ending(&audit, &read);
    sim->tally->endings[read.phase]++;
    sim->tally->most_tasks = MAX(sim->tally->most_tasks, read.task_count);
}
