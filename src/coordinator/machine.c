#include "base/text.h"
#include "coordinator/internal.h"
#include "job/hostlist.h"

enum {
    GATHERING_TIME = 5 * 60 * 1000
};

void emit_record(struct machine *m, const char *type, json_t *fields)
{
    AUTO_JSON json_t *record = json_build(
        "{s:s, s:I, s:I, s:I}", "type", type, "epoch", (json_int_t)m->setup.epoch, "seq",
        (json_int_t)m->state.sequence + 1, "time", (json_int_t)(m->setup.wall + m->now - m->setup.now));
    json_object_update_new(record, fields);
    run_state_apply(&m->state, record, NULL);
    m->setup.output.record(m->setup.output.context, record);
}

void emit_command(struct machine *m, int seat, int type, json_t *head, json_t *body)
{
    AUTO_JSON json_t *stamped = head ? head : must(json_object());
    if (!m->seats[seat].connected)
        return;
    json_object_set_new(stamped, "epoch", json_integer(m->setup.epoch));
    json_object_set_new(stamped, "seq", json_integer(++m->command_sequence));
    m->setup.output.command(m->setup.output.context, seat, type, stamped, body);
}

void emit_notice(struct machine *m, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    emit_record(m, "notice", json_build("{s:o}", "text", json_text(text)));
}

json_t *shared_body(json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, value);
    json_decref(value);
    return must(json_stringn_nocheck(buffer_text(&text), text.length));
}

void decide_ending(struct machine *m, enum run_phase phase, int exit_code, json_t *cause)
{
    json_decref(m->ending.cause);
    m->ending = (struct ending){true, phase, exit_code, cause};
}

void give_up(struct machine *m, const char *host, const struct error *why)
{
    if (m->ending.decided)
        return;
    json_t *cause = cause_new(NULL, host, why->text, NULL);
    if (why->hint[0])
        json_object_set_new(cause, "hint", json_text(why->hint));
    decide_ending(m, RUN_FAILED, EXIT_CANNOT, cause);
}

static void start_working(struct machine *m)
{
    struct error err;
    const char *host = NULL;
    if (placement_make(m, &host, &err) < 0) {
        give_up(m, host, &err);
        return;
    }
    m->stage = STAGE_WORKING;
    m->ports = xcalloc(m->layout.task_count, sizeof *m->ports);
    placement_publish(m);
    for (size_t i = 0; i < m->group_count; i++) {
        /* What an earlier coordinator saw to its end is not done again, but these hosts may need setting up.
         */
        const struct group_status *past = &m->state.groups[i];
        bool settled = i != GROUP_SETUP && (past->succeeded || past->final_failure);
        m->groups[i].phase = settled || m->groups[i].kind == GROUP_KIND_UNUSED ? GROUP_OVER : GROUP_WAITING;
        m->groups[i].outcome = settled && past->succeeded ? OUTCOME_SUCCESS : OUTCOME_OPEN;
    }
}

void decide_failure(struct machine *m, const json_t *failure)
{
    decide_ending(m, RUN_FAILED, (int)json_get_int(failure, "exit_code", EXIT_CANNOT),
                  json_incref(json_object_get(failure, "cause")));
}

/* Standalone roles run beside the gang, and for `linger` beyond it. Returns whether they are all over. */
static bool steer_standalone(struct machine *m)
{
    bool gang_over = m->groups[GROUP_GANG].phase == GROUP_OVER, all_over = true;
    if (gang_over && m->linger_until == NEVER)
        m->linger_until = m->now + m->plan->linger;
    for (size_t role = 0; role < m->plan->role_count; role++) {
        struct task_group *group = &m->groups[GROUP_FIRST_ROLE + role];
        if (gang_over && (m->plan->roles[role].daemon || m->now >= m->linger_until))
            group_cancel(m, group);
        else if (m->state.groups[GROUP_GANG].attempt >= 0)
            group_begin(m, group);
        all_over &= group->phase == GROUP_OVER;
    }
    return all_over;
}

/* Starts the group if it is due. Returns whether it has succeeded. */
static bool see_through(struct machine *m, struct task_group *group)
{
    group_begin(m, group);
    const json_t *failure = m->state.groups[group - m->groups].final_failure;
    if (failure && !m->ending.decided)
        decide_failure(m, failure);
    return group->phase == GROUP_OVER && !m->ending.decided;
}

static void steer(struct machine *m)
{
    if (!see_through(m, &m->groups[GROUP_SETUP]))
        return;
    bool trained = see_through(m, &m->groups[GROUP_GANG]);
    if (m->ending.decided || !steer_standalone(m) || !trained)
        return;
    /* A standalone role that was given up has not held the gang back, but it does fail the run. */
    for (size_t i = GROUP_FIRST_ROLE; i < m->group_count; i++)
        if (!see_through(m, &m->groups[i]))
            return;
    decide_ending(m, RUN_SUCCEEDED, 0, NULL);
}

static void begin_draining(struct machine *m)
{
    m->stage = STAGE_DRAINING;
    for (int seat = 0; (size_t)seat < m->plan->seat_count; seat++) {
        /* Only a seat that has had tasks can have output. */
        bool used = false;
        FOR_EACH (task, m->layout.tasks, m->layout.task_count)
            if ((used = task->seat == seat))
                break;
        m->seats[seat].drained = !used || m->seats[seat].lost;
        m->undrained += !m->seats[seat].drained;
        if (!m->seats[seat].drained)
            emit_command(m, seat, RUN_DRAIN, NULL, NULL);
    }
}

static void end(struct machine *m)
{
    m->stage = STAGE_ENDED;
    emit_record(m, "end",
                json_build("{s:s, s:i, s:O?}", "state", run_phase_name(m->ending.phase), "exit_code",
                           m->ending.exit_code, "cause", m->ending.cause));
    for (int seat = 0; (size_t)seat < m->plan->seat_count; seat++)
        emit_command(m, seat, RUN_DISMISS, NULL, NULL);
}

/* Draws the conclusions from whatever has just happened. */
static void advance(struct machine *m)
{
    if (m->stage == STAGE_GATHERING && m->absent == 0 && !m->ending.decided) {
        m->stage = STAGE_PROBING;
        if (!(m->reach = reach_begin(m)))
            start_working(m);
    }
    if (m->stage == STAGE_WORKING && !m->ending.decided)
        steer(m);
    if (m->stage < STAGE_DRAINING && m->ending.decided) {
        bool all_over = true;
        FOR_EACH (group, m->groups, m->group_count) {
            group_cancel(m, group);
            all_over &= group->phase == GROUP_OVER;
        }
        if (all_over)
            begin_draining(m);
    }
    if (m->stage == STAGE_DRAINING && m->undrained == 0)
        end(m);
}

static void mark_drained(struct machine *m, int seat)
{
    m->undrained -= m->stage == STAGE_DRAINING && !m->seats[seat].drained;
    m->seats[seat].drained |= m->stage == STAGE_DRAINING;
}

static void lose_seat(struct machine *m, int seat, const char *reason)
{
    struct seat_state *lost = &m->seats[seat];
    if (lost->lost || m->stage == STAGE_ENDED)
        return;
    const char *host = plan_seat_host(m->plan, seat);
    lost->lost = true;
    lost->loss = xstrdup(reason);
    emit_record(m, "seat_lost",
                json_build("{s:i, s:o, s:s}", "seat", seat, "host", json_text(host), "reason", reason));
    emit_command(m, seat, RUN_DISMISS, NULL, NULL);
    lost->connected = false;
    mark_drained(m, seat);
    if (m->stage < STAGE_WORKING) {
        struct error why;
        error_set(&why, "%s was lost before the run began: %s", host, reason);
        give_up(m, host, &why);
    }
    if (m->stage != STAGE_WORKING)
        return;
    FOR_EACH (group, m->groups, m->group_count)
        group_lose_seat(m, group, seat);
    if (!m->ending.decided && (m->plan->requeue_on & REQUEUE_LOST_NODE))
        lost->moved_to = placement_move(m, seat);
    FOR_EACH (group, m->groups, m->group_count)
        group_tick(m, group);
}

static void greet(struct machine *m, int seat, json_t *hello)
{
    struct seat_state *state = &m->seats[seat];
    if (!state->hello) {
        state->hello = json_incref(hello);
        m->absent--;
    }
    state->connected = true;
    emit_command(m, seat, m->stage == STAGE_ENDED ? RUN_DISMISS : RUN_WELCOME, NULL, NULL);
    /* Whatever was on its way over the last connection may be lost. */
    if (m->stage == STAGE_PROBING && m->reach)
        reach_resend(m, seat);
    if (m->stage == STAGE_WORKING) {
        emit_command(m, seat, RUN_LAYOUT, NULL, m->layout_body);
        FOR_EACH (group, m->groups, m->group_count)
            group_resend(m, group, seat);
    }
    if (m->stage == STAGE_DRAINING && !state->drained)
        emit_command(m, seat, RUN_DRAIN, NULL, NULL);
}

static void take_probe_report(struct machine *m, int seat, const json_t *head)
{
    struct error err;
    int rc = m->stage == STAGE_PROBING && m->reach ? reach_report(m, seat, head, &err) : 0;
    if (rc < 0)
        give_up(m, NULL, &err);
    if (rc > 0)
        start_working(m);
}

bool machine_admits(const struct machine *machine, const json_t *hello)
{
    int64_t seat = json_get_int(hello, "seat", -1);
    if (seat < 0 || (size_t)seat >= machine->plan->seat_count || machine->seats[seat].lost ||
        json_get_int(hello, "epoch", 0) != machine->setup.epoch)
        return false;
    const json_t *known = machine->seats[seat].hello;
    return !known || json_equal(json_object_get(known, "incarnation"), json_object_get(hello, "incarnation"));
}

void machine_receive(struct machine *machine, int seat, int type, json_t *head, int64_t now)
{
    struct machine *m = machine;
    m->now = now;
    if (m->seats[seat].lost)
        return;
    m->seats[seat].heard = now;
    if (type == RUN_PING || type == RUN_OUTPUT)
        return;
    if (type == RUN_HELLO)
        greet(m, seat, head);
    else if (type == RUN_PROBED)
        take_probe_report(m, seat, head);
    else if (type == RUN_DRAINED)
        mark_drained(m, seat);
    else if (type == RUN_LEAVING && json_get_bool(head, "gone"))
        lose_seat(m, seat, "its agent was terminated");
    else if (m->stage == STAGE_WORKING)
        group_receive(m, seat, type, head);
    advance(m);
}

void machine_disconnected(struct machine *machine, int seat, int64_t now)
{
    machine->now = now;
    machine->seats[seat].connected = false;
}

void machine_seat_died(struct machine *machine, int seat, int64_t now)
{
    machine->now = now;
    lose_seat(machine, seat, "its agent was killed");
    advance(machine);
}

void machine_woke(struct machine *machine, int64_t now)
{
    machine->now = now;
    machine->excused_until = now + 2 * machine->timing.ping + machine->timing.redial;
}

void machine_stop(struct machine *machine, enum stop_request request, int64_t now)
{
    struct machine *m = machine;
    m->now = now;
    if (request == STOP_NONE || m->stage == STAGE_ENDED)
        return;
    if (!m->ending.decided) {
        emit_record(m, "stopping", json_build("{s:s}", "reason", "asked to stop"));
        decide_ending(m, RUN_STOPPED, EXIT_STOPPED, NULL);
    }
    if (request == STOP_AT_ONCE && !m->at_once) {
        m->at_once = true;
        FOR_EACH (group, m->groups, m->group_count)
            for (int seat = 0; group->phase == GROUP_HALTING && (size_t)seat < m->plan->seat_count; seat++)
                group_resend(m, group, seat);
    }
    advance(m);
}

void machine_abort(struct machine *machine, const struct error *why, int64_t now)
{
    machine->now = now;
    give_up(machine, NULL, why);
    advance(machine);
}

void machine_notice(struct machine *machine, const char *text, int64_t now)
{
    machine->now = now;
    if (machine->stage != STAGE_ENDED)
        emit_notice(machine, "%s", text);
}

static void miss_the_absent(struct machine *m)
{
    AUTO_STRINGS struct strings hosts = {0};
    for (int seat = 0; (size_t)seat < m->plan->seat_count; seat++)
        if (!m->seats[seat].hello && !strings_contain(&hosts, plan_seat_host(m->plan, seat)))
            strings_add(&hosts, plan_seat_host(m->plan, seat));
    AUTO_FREE char *names = hostlist_compress(&hosts);
    struct error why;
    error_set(&why, "no agent called from %s within %s", names, format_duration(GATHERING_TIME).text);
    error_hint(&why, "the submission was probably cut short; run the job again");
    give_up(m, NULL, &why);
}

static void scan_seats(struct machine *m)
{
    AUTO_FREE char *reason =
        xasprintf("it was silent for over %s", format_duration(m->plan->host_timeout).text);
    m->next_scan = m->now + m->timing.ping;
    if (m->now < m->excused_until)
        return;
    for (int seat = 0; (size_t)seat < m->plan->seat_count; seat++)
        if (m->seats[seat].hello && m->now - m->seats[seat].heard >= m->timing.verdict)
            lose_seat(m, seat, reason);
    if (m->absent && m->now - m->setup.now >= GATHERING_TIME)
        miss_the_absent(m);
}

static int64_t time_limit(const struct machine *m)
{
    /* Once the work is done, the limit only ends the lingering. */
    bool done = m->groups[GROUP_GANG].outcome == OUTCOME_SUCCESS && m->plan->after_count == 0;
    bool applies = m->plan->time && !m->ending.decided && !(done && m->linger_until <= m->now);
    return applies ? m->setup.now + m->plan->time : NEVER;
}

static void run_out_of_time(struct machine *m)
{
    if (m->groups[GROUP_GANG].outcome == OUTCOME_SUCCESS && m->plan->after_count == 0) {
        m->linger_until = m->now;
        return;
    }
    struct error why;
    error_set(&why, "reached its time limit of %s", format_duration(m->plan->time).text);
    emit_record(m, "stopping", json_build("{s:s}", "reason", why.text));
    give_up(m, NULL, &why);
}

void machine_tick(struct machine *machine, int64_t now)
{
    struct machine *m = machine;
    m->now = now;
    if (m->stage == STAGE_ENDED)
        return;
    if (now >= m->next_scan)
        scan_seats(m);
    if (now >= time_limit(m))
        run_out_of_time(m);
    FOR_EACH (group, m->groups, m->group_count)
        group_tick(m, group);
    advance(m);
}

int64_t machine_deadline(const struct machine *machine)
{
    if (machine->stage == STAGE_ENDED)
        return NEVER;
    int64_t deadline = MIN(machine->next_scan, time_limit(machine));
    if (machine->linger_until > machine->now)
        deadline = MIN(deadline, machine->linger_until);
    FOR_EACH (group, machine->groups, machine->group_count)
        deadline = MIN(deadline, group_deadline(machine, group));
    return deadline;
}

bool machine_seat_lost(const struct machine *machine, int seat)
{
    return machine->seats[seat].lost;
}

const struct run_state *machine_state(const struct machine *machine)
{
    return &machine->state;
}

struct machine *machine_new(const struct machine_setup *setup, struct run_state *past)
{
    const struct plan *plan = setup->plan;
    struct machine *m = xmalloc(sizeof *m);
    *m = (struct machine){
        .setup = *setup,
        .plan = plan,
        .timing = timing_for(plan->host_timeout),
        .state = *past,
        .now = setup->now,
        .next_scan = setup->now,
        .linger_until = NEVER,
        .absent = plan->seat_count,
        .group_count = plan_group_count(plan),
    };
    *past = (struct run_state)RUN_STATE_INIT;
    layout_init(&m->layout, plan);
    m->seats = xcalloc(plan->seat_count, sizeof *m->seats);
    FOR_EACH (seat, m->seats, plan->seat_count)
        seat->moved_to = -1;
    m->groups = xcalloc(m->group_count, sizeof *m->groups);
    for (size_t i = 0; i < m->group_count; i++)
        m->groups[i] =
            (struct task_group){.kind = plan_group_kind(plan, (int)i), .phase = GROUP_OVER, .lost_seat = -1};
    emit_record(m, "open",
                json_build("{s:i, s:o, s:o, s:o, s:o}", "version", JOURNAL_VERSION, "run",
                           json_text(setup->run), "name", json_text(plan->name), "host",
                           json_text(plan->target.hosts[0].name), "process",
                           identity_to_json(&setup->process)));
    return m;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    FOR_EACH (seat, machine->seats, machine->plan->seat_count) {
        json_decref(seat->hello);
        free(seat->loss);
    }
    FOR_EACH (group, machine->groups, machine->group_count)
        group_release(group);
    reach_free(machine->reach);
    layout_release(&machine->layout);
    run_state_release(&machine->state);
    json_decref(machine->layout_body);
    json_decref(machine->ending.cause);
    free(machine->ports);
    free(machine->seats);
    free(machine->groups);
    free(machine);
}
