#include "coordinator/recorder.h"

#include "base/worker.h"
#include "journal/folder.h"

enum {
    RETRY_AFTER = 1000
};

struct waiting {
    struct held_command command;
    uint64_t needs; /* the segment's length when it was given */
};

struct recorder {
    struct recorder_handler handler;
    struct worker *worker;
    struct trigger *flush;
    struct buffer text; /* the segment from `base` on */
    uint64_t base;
    uint64_t on_disk, tried;
    bool writing, troubled;
    struct waiting *waiting;
    size_t waiting_count;
    /* The worker's while `writing`. */
    struct segment segment;
    struct buffer batch;
    int result;
    struct error error;
};

static uint64_t length(const struct recorder *recorder)
{
    return recorder->base + recorder->text.length;
}

static void release_commands(struct recorder *recorder)
{
    size_t count = recorder->waiting_count;
    AUTO_FREE struct waiting *all = pointer_take(&recorder->waiting);
    recorder->waiting_count = 0;
    FOR_EACH (waiting, all, count) {
        if (waiting->needs > recorder->tried) {
            *ARRAY_PUSH(recorder->waiting, recorder->waiting_count) = *waiting;
            continue;
        }
        recorder->handler.release(recorder->handler.context, &waiting->command);
        json_decref(waiting->command.head);
        json_decref(waiting->command.body);
    }
}

static void write_batch(void *argument)
{
    struct recorder *recorder = argument;
    recorder->result = segment_append(&recorder->segment, buffer_bytes(&recorder->batch), &recorder->error);
}

static void batch_written(void *argument)
{
    struct recorder *recorder = argument;
    recorder->writing = false;
    recorder->tried = recorder->on_disk + recorder->batch.length;
    recorder->on_disk = recorder->segment.length;
    buffer_release(&recorder->batch);
    recorder->handler.written(recorder->handler.context);
    release_commands(recorder);
    if (recorder->on_disk < length(recorder))
        trigger_after(recorder->flush, recorder->tried < length(recorder) ? 0 : RETRY_AFTER);
    if (recorder->result < 0 && !recorder->troubled) {
        recorder->troubled = true;
        recorder->handler.trouble(recorder->handler.context, &recorder->error);
    }
}

static void flush(void *context)
{
    struct recorder *recorder = context;
    release_commands(recorder);
    if (recorder->writing || recorder->on_disk == length(recorder))
        return;
    size_t from = recorder->on_disk - recorder->base;
    buffer_add(&recorder->batch, recorder->text.data + from, recorder->text.length - from);
    recorder->writing = true;
    worker_submit(recorder->worker, write_batch, batch_written, recorder);
}

struct recorder *recorder_open(struct event_base *loop, int dir, int64_t epoch,
                               const struct recorder_handler *handler, struct error *err)
{
    struct segment segment;
    if (segment_create(&segment, dir, FOLDER_JOURNAL, epoch, err) < 0)
        return NULL;
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){.handler = *handler, .worker = worker_new(loop), .segment = segment};
    recorder->flush = trigger_timer(loop, flush, recorder);
    return recorder;
}

void recorder_add(struct recorder *recorder, const json_t *record)
{
    json_append(&recorder->text, record);
    buffer_add_char(&recorder->text, '\n');
    trigger_after(recorder->flush, 0);
}

void recorder_hold(struct recorder *recorder, const struct held_command *command)
{
    *ARRAY_PUSH(recorder->waiting, recorder->waiting_count) = (struct waiting){*command, length(recorder)};
    json_incref(command->head);
    json_incref(command->body);
    trigger_after(recorder->flush, 0);
}

bool recorder_settled(const struct recorder *recorder)
{
    return recorder->on_disk == length(recorder) && recorder->waiting_count == 0;
}

struct bytes recorder_since(const struct recorder *recorder, uint64_t offset)
{
    if (offset < recorder->base || offset >= recorder->tried)
        return (struct bytes){"", 0};
    return (struct bytes){recorder->text.data + (offset - recorder->base), recorder->tried - offset};
}

void recorder_forget(struct recorder *recorder, uint64_t offset)
{
    offset = MAX(MIN(offset, recorder->on_disk), recorder->base);
    buffer_consume(&recorder->text, offset - recorder->base);
    recorder->base = offset;
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    worker_free(recorder->worker);
    FOR_EACH (waiting, recorder->waiting, recorder->waiting_count) {
        json_decref(waiting->command.head);
        json_decref(waiting->command.body);
    }
    free(recorder->waiting);
    trigger_free(&recorder->flush);
    segment_close(&recorder->segment);
    buffer_release(&recorder->text);
    free(recorder);
}
