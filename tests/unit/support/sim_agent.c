#include "support/sim.h"

static struct sim_agent *agent_at(struct sim *sim, int seat)
{
    return &sim->seats[seat].agent;
}

static void send_again(struct sim *sim, struct sim_event message)
{
    message.connection = agent_at(sim, message.seat)->connection;
    json_incref(message.head);
    sim->tally->faults[FAULT_DUPLICATE]++;
    sim_transmit(sim, message);
}

static void send_up(struct sim *sim, int seat, int type, json_t *head)
{
    struct sim_agent *agent = agent_at(sim, seat);
    struct sim_event message = {EVENT_ARRIVAL, seat, type, sim->now, agent->connection, head};
    if (!agent->connection) {
        sim_event_release(&message);
        return;
    }
    sim_transmit(sim, message);
    if (type == RUN_PING || !dice_chance(&sim->dice, sim->duplicate_chance))
        return;
    send_again(sim, message);
    if (agent->replay.type >= 0)
        send_again(sim, agent->replay);
    sim_event_release(&agent->replay);
    agent->replay = message;
    json_incref(head);
}

static json_t *attempt_head(const struct sim_agent *agent, const struct sim_shift *shift)
{
    return json_build("{s:i, s:i}", "group", (int)(shift - agent->shifts), "attempt", shift->attempt);
}

static void fall_idle(struct sim *sim, int seat, struct sim_shift *shift)
{
    shift->phase = SHIFT_IDLE;
    send_up(sim, seat, RUN_IDLE, attempt_head(agent_at(sim, seat), shift));
}

static void drop_link(struct sim *sim, int seat)
{
    struct sim_agent *agent = agent_at(sim, seat);
    if (agent->connection)
        sim_transmit(sim, (struct sim_event){EVENT_HANG_UP, seat, .connection = agent->connection});
    agent->connection = 0;
}

void model_agent_die(struct sim *sim, int seat, bool closes_connection)
{
    model_tasks_kill(sim, seat);
    if (closes_connection)
        drop_link(sim, seat);
    agent_at(sim, seat)->alive = false;
}

static void dial(struct sim *sim, int seat)
{
    struct sim_agent *agent = agent_at(sim, seat);
    int64_t done = MAX(sim->now, sim->frozen_until) + dice_between(&sim->dice, 2, 2 * sim->latency);
    bool fails = sim->now < sim->seats[seat].cut_until || done > sim->now + sim->timing.redial;
    agent->dial = ++sim->connections;
    sim_schedule(sim, fails ? sim->now + sim->timing.redial : done,
                 (struct sim_event){EVENT_DIALLED, seat, .value = !fails, .connection = agent->dial});
}

static json_t *compose_hello(const struct sim *sim, int seat)
{
    json_t *tokens = must(json_array());
    for (int gpu = 0; gpu < sim->seats[seat].gpus; gpu++)
        json_array_append_new(tokens, json_sprintf("%d", gpu));
    return json_build("{s:i, s:I, s:i, s:[{s:o}], s:{s:o}}", "seat", seat, "epoch", (json_int_t)sim->epoch,
                      "incarnation", seat, "addresses", "ip", json_sprintf("fd00::%d", seat), "gpus",
                      "tokens", tokens);
}

static void ping(struct sim *sim, int seat)
{
    send_up(sim, seat, RUN_PING, NULL);
    if (!agent_at(sim, seat)->unanswered_since)
        agent_at(sim, seat)->unanswered_since = sim->now;
}

static void connect_anew(struct sim *sim, int seat, int connection)
{
    struct sim_agent *agent = agent_at(sim, seat);
    drop_link(sim, seat);
    agent->connection = connection;
    sim_event_release(&agent->replay);
    agent->replay.type = -1;
    agent->upward = agent->downward = agent->unanswered_since = 0;
    if (!agent->answered) {
        agent->answered = sim->now;
        sim_schedule(sim, sim->now + sim->timing.ping, (struct sim_event){EVENT_BEAT, seat});
    }
    send_up(sim, seat, RUN_HELLO, compose_hello(sim, seat));
    if (agent->leaving)
        send_up(sim, seat, RUN_LEAVING, NULL);
    FOR_EACH (shift, agent->shifts, plan_group_count(&sim->plan)) {
        for (size_t i = 0; i < json_array_size(shift->reports); i++)
            send_up(sim, seat, RUN_EXITED, json_incref(json_array_get(shift->reports, i)));
        if (shift->phase == SHIFT_IDLE)
            fall_idle(sim, seat, shift);
    }
    ping(sim, seat);
}

static void on_dialled(struct sim *sim, const struct sim_event *event)
{
    struct sim_agent *agent = agent_at(sim, event->seat);
    if (agent->dial != event->connection)
        return;
    agent->dial = 0;
    if (event->value)
        connect_anew(sim, event->seat, event->connection);
    else if (!agent->answered)
        dial(sim, event->seat);
}

static void on_beat(struct sim *sim, int seat)
{
    struct sim_agent *agent = agent_at(sim, seat);
    sim_schedule(sim, MIN(sim->now + sim->timing.ping, agent->answered + sim->timing.lease),
                 (struct sim_event){EVENT_BEAT, seat});
    bool doubtful = agent->unanswered_since && sim->now - agent->unanswered_since >= sim->timing.redial;
    if ((!agent->connection || doubtful) && !agent->dial)
        dial(sim, seat);
    ping(sim, seat);
}

/* All agents get the same text, so it is parsed once. */
static const struct layout *parse_layout(struct sim *sim, json_t *body)
{
    FOR_EACH (known, sim->layouts, sim->layout_count)
        if (known->body == body)
            return known->layout;
    AUTO_JSON json_t *value = json_parse(bytes_of(json_string_value(body)), NULL);
    struct layout *layout = xmalloc(sizeof *layout);
    sim_require(sim, layout_from_json(layout, &sim->plan, value, NULL) == 0);
    *ARRAY_PUSH(sim->layouts, sim->layout_count) = (struct sim_layout){json_incref(body), layout};
    return layout;
}

static int port_in(struct sim *sim, json_t *body, size_t task)
{
    if (body != sim->start_body) {
        json_decref(sim->start_body);
        json_decref(sim->start_table);
        sim->start_body = json_incref(body);
        sim->start_table = json_parse(bytes_of(json_string_value(body)), NULL);
    }
    return (int)json_integer_value(json_array_get(json_object_get(sim->start_table, "ports"), task));
}

static void answer_probe(struct sim *sim, const struct sim_event *command)
{
    json_t *results = must(json_array());
    for (size_t i = 0; i < json_array_size(json_object_get(command->head, "targets")); i++)
        json_array_append_new(results, json_build("{s:i}", "reached", 1));
    send_up(sim, command->seat, RUN_PROBED,
            json_build("{s:O, s:o}", "round", json_object_get(command->head, "round"), "results", results));
}

static void reserve(struct sim *sim, const struct sim_event *command, struct sim_shift *shift)
{
    int count = (int)json_get_int(command->head, "count", 0);
    if (!shift->first_port) {
        shift->first_port = sim->ports + 1;
        sim->ports += count;
    }
    json_t *answer = attempt_head(agent_at(sim, command->seat), shift), *ports = must(json_array());
    for (int i = 0; i < count; i++)
        json_array_append_new(ports, json_integer(shift->first_port + i));
    json_object_set_new(answer, "ports", ports);
    send_up(sim, command->seat, RUN_RESERVED, answer);
}

static void start(struct sim *sim, const struct sim_event *command, struct sim_shift *shift)
{
    struct sim_agent *agent = agent_at(sim, command->seat);
    int group = (int)(shift - agent->shifts);
    bool standalone = plan_group_kind(&sim->plan, group) == GROUP_KIND_STANDALONE;
    for (size_t number = 0; number < agent->layout->task_count; number++) {
        const struct layout_task *task = &agent->layout->tasks[number];
        if (standalone && task->group == GROUP_GANG && !model_group_succeeded(sim, GROUP_GANG))
            sim_require(sim, port_in(sim, command->body, number) != 0);
        if (task->group != group || task->seat != command->seat)
            continue;
        if (task->node != NO_NODE)
            sim_require(sim, port_in(sim, command->body, number) == shift->first_port + shift->running);
        model_task_start(sim, agent->layout, (int)number, shift->attempt);
        shift->running++;
    }
    sim_require(sim, shift->running > 0);
    shift->phase = SHIFT_WORKING;
    if (sim->plan.stall && model_tasks_print(sim, command->seat))
        send_up(sim, command->seat, RUN_PROGRESS, NULL);
}

static void obey_for_group(struct sim *sim, const struct sim_event *command)
{
    struct sim_agent *agent = agent_at(sim, command->seat);
    int group = (int)json_get_int(command->head, "group", 0);
    int attempt = (int)json_get_int(command->head, "attempt", 0);
    struct sim_shift *shift = &agent->shifts[group];
    sim_require(sim, attempt == shift->attempt || (attempt > shift->attempt && !shift->running));
    if (attempt > shift->attempt) {
        json_decref(shift->reports);
        *shift = (struct sim_shift){attempt, SHIFT_UNSTARTED, .reports = must(json_array())};
    }
    bool fresh = shift->phase == SHIFT_UNSTARTED;
    if (command->type == RUN_HALT && fresh)
        fall_idle(sim, command->seat, shift);
    else if (command->type == RUN_HALT)
        model_tasks_stop(sim, command->seat, group, json_get_bool(command->head, "at_once"));
    else if (fresh && !agent->leaving)
        (command->type == RUN_RESERVE ? reserve : start)(sim, command, shift);
}

static void on_command(struct sim *sim, const struct sim_event *command)
{
    struct sim_agent *agent = agent_at(sim, command->seat);
    if (command->type == RUN_PONG) {
        agent->answered = MAX(agent->answered, command->value);
        agent->unanswered_since = agent->dial = 0;
        return;
    }
    if (command->type == RUN_DISMISS) {
        model_agent_die(sim, command->seat, true);
        return;
    }
    sim_require(sim, json_get_int(command->head, "epoch", 0) == sim->epoch);
    sim_require(sim, json_get_int(command->head, "seq", 0) > agent->sequence);
    agent->sequence = json_get_int(command->head, "seq", 0);
    if (command->type == RUN_PROBE)
        answer_probe(sim, command);
    else if (command->type == RUN_LAYOUT)
        agent->layout = parse_layout(sim, command->body);
    else if (command->type == RUN_DRAIN)
        agent->draining = true;
    else if (command->type != RUN_WELCOME)
        obey_for_group(sim, command);
}

static void on_task_exit(struct sim *sim, const struct sim_event *event)
{
    json_t *report = model_task_exit(sim, event);
    if (!report || agent_at(sim, event->seat)->hung) {
        json_decref(report);
        return;
    }
    struct sim_shift *shift = &agent_at(sim, event->seat)->shifts[sim->tasks[event->type].group];
    json_array_append(shift->reports, report);
    send_up(sim, event->seat, RUN_EXITED, report);
    if (--shift->running == 0)
        fall_idle(sim, event->seat, shift);
}

/* Seldom enough that one lost report would look like a stall. */
static void on_print(struct sim *sim, int seat)
{
    if (model_tasks_print(sim, seat))
        send_up(sim, seat, RUN_PROGRESS, NULL);
    sim_schedule(sim, sim->now + sim->plan.stall * 9 / 10, (struct sim_event){EVENT_PRINT, seat});
}

static void wind_up_if_idle(struct sim *sim, int seat)
{
    struct sim_agent *agent = agent_at(sim, seat);
    if (!agent->alive || (!agent->draining && !agent->leaving))
        return;
    FOR_EACH (shift, agent->shifts, plan_group_count(&sim->plan))
        if (shift->running)
            return;
    if (agent->draining)
        send_up(sim, seat, RUN_DRAINED, NULL);
    agent->draining = false;
    /* It still has output to hand over, for a while. */
    if (agent->leaving && !agent->departing)
        sim_schedule(sim, sim->now + dice_between(&sim->dice, 0, 100),
                     (struct sim_event){EVENT_DEPARTURE, seat});
    agent->departing = agent->leaving;
}

void model_agent_leave(struct sim *sim, int seat)
{
    agent_at(sim, seat)->leaving = true;
    send_up(sim, seat, RUN_LEAVING, NULL);
    model_tasks_stop(sim, seat, -1, false);
    wind_up_if_idle(sim, seat);
}

static void dispatch(struct sim *sim, const struct sim_event *event)
{
    bool on_its_link = event->connection == agent_at(sim, event->seat)->connection;
    if (event->kind == EVENT_COMMAND && on_its_link) {
        on_command(sim, event);
    } else if (event->kind == EVENT_CLOSED && on_its_link) {
        drop_link(sim, event->seat);
    } else if (event->kind == EVENT_DIALLED) {
        on_dialled(sim, event);
    } else if (event->kind == EVENT_BEAT) {
        on_beat(sim, event->seat);
    } else if (event->kind == EVENT_PRINT) {
        on_print(sim, event->seat);
    } else if (event->kind == EVENT_DEPARTURE) {
        send_up(sim, event->seat, RUN_LEAVING, json_build("{s:b}", "gone", true));
        model_agent_die(sim, event->seat, true);
    }
}

void model_agent_handle(struct sim *sim, const struct sim_event *event)
{
    struct sim_agent *agent = agent_at(sim, event->seat);
    if (!agent->alive)
        return;
    bool expired = agent->answered && sim->now >= agent->answered + sim->timing.lease;
    if (event->kind == EVENT_DEATH || (expired && !agent->hung))
        model_agent_die(sim, event->seat, !agent->hung);
    else if (event->kind == EVENT_EXIT)
        on_task_exit(sim, event);
    else if (!agent->hung)
        dispatch(sim, event);
    if (!agent->hung)
        wind_up_if_idle(sim, event->seat);
}

void model_agent_start(struct sim *sim, int seat)
{
    struct sim_agent *agent = agent_at(sim, seat);
    *agent = (struct sim_agent){.alive = true};
    agent->shifts = xcalloc(plan_group_count(&sim->plan), sizeof *agent->shifts);
    FOR_EACH (shift, agent->shifts, plan_group_count(&sim->plan))
        shift->attempt = -1;
    dial(sim, seat);
    if (sim->plan.stall)
        on_print(sim, seat);
}

void model_agent_release(struct sim *sim, int seat)
{
    struct sim_agent *agent = agent_at(sim, seat);
    FOR_EACH (shift, agent->shifts, plan_group_count(&sim->plan))
        json_decref(shift->reports);
    free(agent->shifts);
    sim_event_release(&agent->replay);
}
