#include "base/worker.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/file.h"

struct job {
    STAILQ_ENTRY(job) next;
    worker_fn *work, *done;
    void *argument;
};

STAILQ_HEAD(jobs, job);

struct worker {
    pthread_t thread;
    pthread_mutex_t lock; /* guards the next three */
    struct jobs waiting, finished;
    bool closing;
    pthread_cond_t wake;
    int bell[2];
    struct trigger *on_bell;
    size_t outstanding;
};

static struct job *pop(struct jobs *jobs)
{
    struct job *job = STAILQ_FIRST(jobs);
    if (job)
        STAILQ_REMOVE_HEAD(jobs, next);
    return job;
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->closing) {
        struct job *job = pop(&worker->waiting);
        if (!job) {
            pthread_cond_wait(&worker->wake, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        job->work(job->argument);
        pthread_mutex_lock(&worker->lock);
        if (STAILQ_EMPTY(&worker->finished))
            write_all(worker->bell[1], bytes_of("."), NULL);
        STAILQ_INSERT_TAIL(&worker->finished, job, next);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void collect(void *context)
{
    struct worker *worker = context;
    char rings[64];
    if (read(worker->bell[0], rings, sizeof rings) <= 0)
        return;
    struct jobs batch = STAILQ_HEAD_INITIALIZER(batch);
    pthread_mutex_lock(&worker->lock);
    STAILQ_CONCAT(&batch, &worker->finished);
    pthread_mutex_unlock(&worker->lock);
    for (struct job *job; (job = pop(&batch)); free(job)) {
        worker->outstanding--;
        job->done(job->argument);
    }
}

struct worker *worker_new(struct event_base *loop)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    STAILQ_INIT(&worker->waiting);
    STAILQ_INIT(&worker->finished);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->wake, NULL);

    /* Signals belong to the loop's thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (pipe2(worker->bell, O_CLOEXEC | O_NONBLOCK) < 0 ||
        pthread_create(&worker->thread, NULL, serve, worker)) {
        fputs("muster: cannot start a thread: out of processes, descriptors or memory\n", stderr);
        abort();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    worker->on_bell = trigger_readable(loop, worker->bell[0], collect, worker);
    return worker;
}

void worker_submit(struct worker *worker, worker_fn *work, worker_fn *done, void *argument)
{
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.work = work, .done = done, .argument = argument};
    worker->outstanding++;
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->waiting, job, next);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
}

bool worker_busy(const struct worker *worker)
{
    return worker->outstanding > 0;
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    while (worker_busy(worker)) {
        poll(&(struct pollfd){.fd = worker->bell[0], .events = POLLIN}, 1, -1);
        collect(worker);
    }
    pthread_mutex_lock(&worker->lock);
    worker->closing = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
    pthread_join(worker->thread, NULL);
    trigger_free(&worker->on_bell);
    fd_close(&worker->bell[0]);
    fd_close(&worker->bell[1]);
    free(worker);
}
