#include "coordinator/collector.h"

#include "base/worker.h"
#include "journal/log_writer.h"

struct collector {
    struct collector_handler handler;
    struct worker *worker;
    struct log_writer *writer; /* the worker's */
    bool troubled;
};

struct delivery {
    struct collector *collector;
    int seat;
    char *task_name, *data;
    struct log_piece piece;
    struct error *failure;
};

struct collector *collector_open(struct event_base *loop, int dir, uint64_t limit,
                                 const struct collector_handler *handler, struct error *err)
{
    struct log_writer *writer = log_writer_open(dir, limit, err);
    if (!writer)
        return NULL;
    struct collector *collector = xmalloc(sizeof *collector);
    *collector = (struct collector){*handler, worker_new(loop), writer, false};
    return collector;
}

static void store(void *argument)
{
    struct delivery *delivery = argument;
    struct error err;
    if (log_writer_add(delivery->collector->writer, delivery->task_name, &delivery->piece, &err) < 0)
        delivery->failure = xmemdup(&err, sizeof err);
}

static void confirm(void *argument)
{
    struct delivery *delivery = argument;
    struct collector *collector = delivery->collector;
    const struct log_piece *piece = &delivery->piece;
    /*
     * The mark at a stream's end counts as one more byte, so that its receipt differs from the last piece's.
     */
    uint64_t next = piece->offset + MAX(piece->data.length, 1);
    AUTO_BUFFER struct buffer receipt = {0};
    log_piece_encode(&receipt, &(struct log_piece){piece->task, piece->attempt, next, {"", 0}});
    collector->handler.stored(collector->handler.context, delivery->seat, buffer_bytes(&receipt));
    if (delivery->failure && !collector->troubled) {
        collector->troubled = true;
        collector->handler.trouble(collector->handler.context, delivery->failure);
    }
    free(delivery->failure);
    free(delivery->task_name);
    free(delivery->data);
    free(delivery);
}

void collector_add(struct collector *collector, int seat, const char *task_name,
                   const struct log_piece *piece)
{
    struct delivery *delivery = xmalloc(sizeof *delivery);
    char *data = xmemdup(piece->data.data, piece->data.length);
    *delivery = (struct delivery){collector, seat, xstrdup(task_name), data, *piece, NULL};
    delivery->piece.data.data = data;
    worker_submit(collector->worker, store, confirm, delivery);
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    worker_free(collector->worker);
    log_writer_close(collector->writer);
    free(collector);
}
