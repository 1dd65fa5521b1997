#include "transfer/content/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    MAX_THREADS = 12
};

struct team {
    size_t count, batch;
    parallel_fn *function;
    void *context;
    atomic_size_t next;
    atomic_bool failed;
    struct error *err;
};

static void *work(void *argument)
{
    struct team *team = argument;
    struct error why;
    while (!team->failed) {
        size_t first = atomic_fetch_add(&team->next, team->batch);
        if (first >= team->count)
            break;
        if (team->function(team->context, first, MIN(first + team->batch, team->count), &why) < 0 &&
            !atomic_exchange(&team->failed, true) && team->err)
            *team->err = why;
    }
    return NULL;
}

static size_t thread_count(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : MAX_THREADS;
    return (size_t)MIN(MAX(count, 2), MAX_THREADS);
}

int parallel_for(size_t count, size_t batch, parallel_fn *function, void *context, struct error *err)
{
    struct team team = {.count = count, .batch = batch, .function = function, .context = context, .err = err};
    pthread_t threads[MAX_THREADS];
    size_t started = 0, wanted = MIN(thread_count(), (count + batch - 1) / batch);

    /* Signals belong to the caller's thread. Where no thread can be started, it does all the work itself. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, &team) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    work(&team);
    while (started)
        pthread_join(threads[--started], NULL);
    return team.failed ? -1 : 0;
}
