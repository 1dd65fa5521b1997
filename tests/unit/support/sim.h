/*
 * A whole run in simulated time: the real state machine, with models of the agents, their tasks, the network
 * and the journal's disk. Everything follows from one seed. A broken invariant fails the current test.
 */
#pragma once

#include "base/clock.h"
#include "coordinator/machine.h"
#include "support/dice.h"
#include "support/unit.h"
#include "wiring/layout.h"
#include "wiring/protocol.h"

enum sim_fault {
    /* No run may notice these. */
    FAULT_BLIP,
    FAULT_SHORT_FREEZE,
    FAULT_RESET,
    /* These may restart or end it. */
    FAULT_PARTITION,
    FAULT_LONG_FREEZE,
    FAULT_KILL,
    FAULT_POWER_CUT,
    FAULT_AGENT_HANG,
    FAULT_LEAVE,
    FAULT_TAKEOVER,
    FAULT_STOP,
    FAULT_STOP_AT_ONCE,
    /* These mostly happen by chance. */
    FAULT_TASK_FAILURE,
    FAULT_TASK_HANG,
    FAULT_DUPLICATE,
    FAULT_KINDS,
};

enum sim_weather {
    WEATHER_HARMLESS, /* every task succeeds, and no outage reaches `host_timeout` */
    WEATHER_CALM,     /* only tasks fail */
    WEATHER_STORMY,
};

/* What some runs have been through. */
struct sim_tally {
    size_t faults[FAULT_KINDS];
    size_t endings[RUN_UNKNOWN];
    size_t retries, requeues, delayed_restarts, most_tasks;
};

void sim_run_random(uint64_t seed, struct sim_tally *tally);
/* 10,000 tasks on 500 hosts, of which one task fails and one host dies. */
void sim_run_large(uint64_t seed, struct sim_tally *tally);

/* The rest is for the simulation's own parts. */

enum sim_event_kind {
    /* On the coordinator, so they wait while it is frozen. */
    EVENT_ARRIVAL,
    EVENT_HANG_UP,
    EVENT_WRITTEN,
    EVENT_INQUEST,
    EVENT_REQUEST,
    /* On an agent. */
    EVENT_COMMAND,
    EVENT_CLOSED,
    EVENT_DIALLED,
    EVENT_BEAT,
    EVENT_PRINT,
    EVENT_EXIT,
    EVENT_DEPARTURE,
    EVENT_DEATH,
    EVENT_FAULT,
};

struct sim_event {
    enum sim_event_kind kind;
    int seat;
    int type;      /* of a message or fault; the number of a task */
    int64_t value; /* a ping's time; a fault's length */
    int connection;
    json_t *head, *body; /* owned */
    int64_t time, order, epoch;
};

enum sim_shift_phase {
    SHIFT_UNSTARTED,
    SHIFT_WORKING,
    SHIFT_IDLE,
};

/* An agent's newest attempt of one group. */
struct sim_shift {
    int attempt;
    enum sim_shift_phase phase;
    int first_port, running;
    json_t *reports;
};

struct sim_agent {
    bool alive, hung, leaving, departing, draining;
    int connection; /* 0 if it has none */
    int dial;       /* the connection that it is trying to make, or 0 */
    int64_t answered, unanswered_since, sequence;
    int64_t upward, downward; /* when the last message each way arrives */
    const struct layout *layout;
    struct sim_shift *shifts;
    struct sim_event replay; /* an earlier message, to be sent again */
};

struct sim_seat {
    struct sim_agent agent;
    int line; /* the connection that the coordinator knows it by, or 0 */
    int64_t cut_until, retransmit_at;
    int gpus;
};

#define SIM_ECHO "Connection reset by peer"
enum {
    SIM_FAILURE_CODE = 7
};

enum sim_fate {
    FATE_SUCCEED,
    FATE_FAIL,
    FATE_ECHO,
    FATE_STOPPED,
};

/* What is really so, whatever the coordinator believes. */
struct sim_task {
    bool running, prints, stopped;
    bool counts; /* towards the success of its group */
    int group, seat, attempt;
    enum sim_fate fate;
    int64_t ends;
};

struct sim_group {
    int attempt, running, needed, succeeded;
    int64_t epoch;
};

struct sim_layout {
    json_t *body;
    struct layout *layout;
};

struct sim {
    uint64_t seed;
    bool traced;
    struct dice dice;
    struct sim_tally *tally;

    struct plan plan;
    struct timing timing;
    int *domains;
    enum sim_weather weather;
    int latency, task_time, failure_chance, duplicate_chance;

    int64_t now, order;
    struct sim_event *events; /* a heap */
    size_t event_count, event_room;
    int connections, ports;
    struct sim_seat *seats;

    struct machine *machine;
    int64_t epoch, frozen_until, awake;
    enum stop_request stop;
    struct buffer journal;
    size_t on_disk;
    bool writing;
    struct sim_event *held;
    size_t held_count;

    struct sim_task *tasks;
    size_t task_count;
    struct sim_group *groups;
    int hangs;
    bool *set_up; /* for each domain */
    struct sim_layout *layouts;
    size_t layout_count;
    json_t *start_body, *start_table;
};

#define sim_require(sim, condition)                                                                          \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            fail_msg("at %lld ms, not true: %s\nreplay with MUSTER_SIM_SEED=%llu", (long long)(sim)->now,    \
                     #condition, (unsigned long long)(sim)->seed);                                           \
    } while (0)

/* sim_scenario.c: the plan, and the faults that await it. */
void scenario_random(struct sim *sim);
void scenario_large(struct sim *sim);

/* sim_network.c: the queue of events, and messages on their way. Each takes over the event's JSON. */
void sim_schedule(struct sim *sim, int64_t time, struct sim_event event);
struct sim_event sim_next_event(struct sim *sim);
void sim_event_release(struct sim_event *event);
void sim_transmit(struct sim *sim, struct sim_event event);

/* sim_agent.c: follows agent.c, crew.c and uplink.c. */
void model_agent_start(struct sim *sim, int seat);
void model_agent_handle(struct sim *sim, const struct sim_event *event);
void model_agent_leave(struct sim *sim, int seat);
/* Its tasks go with it. */
void model_agent_die(struct sim *sim, int seat, bool closes_connection);
void model_agent_release(struct sim *sim, int seat);

/* sim_tasks.c: what tasks do, and the invariants about them. */
void model_task_start(struct sim *sim, const struct layout *layout, int number, int attempt);
void model_task_crash(struct sim *sim, int seat);
/* A group of -1 means all. */
void model_tasks_stop(struct sim *sim, int seat, int group, bool at_once);
void model_tasks_kill(struct sim *sim, int seat);
/* The EXITED report, or NULL if the event is out of date. */
json_t *model_task_exit(struct sim *sim, const struct sim_event *event);
bool model_tasks_print(const struct sim *sim, int seat);
bool model_group_succeeded(const struct sim *sim, int group);

/* sim_audit.c: the invariants about a run that has ended. */
void sim_audit(struct sim *sim);
