#include "base/loop.h"

#include "base/clock.h"

struct trigger {
    struct event *event;
    trigger_fn *function;
    void *context;
};

struct event_base *loop_new(void)
{
    struct event_config *config = must(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *loop = must(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}

void loop_step(struct event_base *loop)
{
    /* With nothing left to wait for, the caller's condition can never change. */
    if (event_base_loop(loop, EVLOOP_ONCE) != 0) {
        fputs("muster: internal error: waiting for nothing\n", stderr);
        abort();
    }
}

static void fire(evutil_socket_t fd, short what, void *context)
{
    struct trigger *trigger = context;
    trigger->function(trigger->context);
}

static struct trigger *create(struct event_base *loop, int fd, short what, trigger_fn *function,
                              void *context)
{
    struct trigger *trigger = xmalloc(sizeof *trigger);
    *trigger = (struct trigger){must(event_new(loop, fd, what, fire, trigger)), function, context};
    if (what)
        trigger_enable(trigger, true);
    return trigger;
}

struct trigger *trigger_timer(struct event_base *loop, trigger_fn *function, void *context)
{
    return create(loop, -1, 0, function, context);
}

struct trigger *trigger_readable(struct event_base *loop, int fd, trigger_fn *function, void *context)
{
    return create(loop, fd, EV_READ | EV_PERSIST, function, context);
}

struct trigger *trigger_writable(struct event_base *loop, int fd, trigger_fn *function, void *context)
{
    return create(loop, fd, EV_WRITE | EV_PERSIST, function, context);
}

struct trigger *trigger_signal(struct event_base *loop, int signal_id, trigger_fn *function, void *context)
{
    return create(loop, signal_id, EV_SIGNAL | EV_PERSIST, function, context);
}

void trigger_after(struct trigger *trigger, int64_t ms)
{
    ms = MAX(ms, 0);
    event_add(trigger->event, &(struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000});
}

void trigger_at(struct trigger *trigger, int64_t moment)
{
    if (moment == NEVER)
        trigger_enable(trigger, false);
    else
        trigger_after(trigger, moment - clock_now());
}

bool trigger_pending(const struct trigger *trigger)
{
    return event_pending(trigger->event, EV_TIMEOUT | EV_READ | EV_WRITE | EV_SIGNAL, NULL);
}

void trigger_enable(struct trigger *trigger, bool enabled)
{
    if (enabled)
        event_add(trigger->event, NULL);
    else
        event_del(trigger->event);
}

void trigger_free(struct trigger **trigger)
{
    if (*trigger)
        event_free((*trigger)->event);
    free(*trigger);
    *trigger = NULL;
}
