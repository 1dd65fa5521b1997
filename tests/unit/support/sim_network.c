#include "support/sim.h"

static bool earlier(const struct sim_event *a, const struct sim_event *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void sim_schedule(struct sim *sim, int64_t time, struct sim_event event)
{
    event.time = time;
    /* One that is put off keeps its place among the others. */
    if (!event.order) {
        event.order = ++sim->order;
        event.epoch = sim->epoch;
    }
    if (sim->event_count == sim->event_room) {
        sim->event_room = 2 * sim->event_room + 32;
        sim->events = xrealloc(sim->events, sim->event_room * sizeof event);
    }
    size_t at = sim->event_count++;
    for (; at && earlier(&event, &sim->events[(at - 1) / 2]); at = (at - 1) / 2)
        sim->events[at] = sim->events[(at - 1) / 2];
    sim->events[at] = event;
}

struct sim_event sim_next_event(struct sim *sim)
{
    struct sim_event *heap = sim->events, first = heap[0];
    const struct sim_event *last = &heap[--sim->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sim->event_count; at = child) {
        child += child + 1 < sim->event_count && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = *last;
    return first;
}

void sim_event_release(struct sim_event *event)
{
    json_decref(pointer_take(&event->head));
    json_decref(pointer_take(&event->body));
}

/* Like TCP: in order, and after an outage only once it has retransmitted. */
void sim_transmit(struct sim *sim, struct sim_event event)
{
    struct sim_seat *seat = &sim->seats[event.seat];
    int64_t *last = event.kind < EVENT_COMMAND ? &seat->agent.upward : &seat->agent.downward;
    int64_t departure = sim->now < seat->cut_until ? seat->retransmit_at : sim->now;
    int64_t arrival = departure + dice_between(&sim->dice, 1, sim->latency);
    if (event.connection == seat->agent.connection)
        arrival = *last = MAX(arrival, *last);
    sim_schedule(sim, arrival, event);
}
