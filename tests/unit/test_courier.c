#include <signal.h>
#include <sys/socket.h>

#include "agent/courier.h"
#include "journal/log_format.h"
#include "support/dice.h"
#include "support/unit.h"
#include "wiring/protocol.h"

enum {
    TASKS = 3,
    ATTEMPTS = 3,
};

/* A courier, and at the far end of its link a coordinator that keeps each byte once. */
struct post {
    struct event_base *loop;
    struct courier *courier;
    struct link *near, *far;
    struct buffer written[TASKS][ATTEMPTS], received[TASKS][ATTEMPTS];
    bool end_marked[TASKS][ATTEMPTS];
    uint32_t newest[TASKS];
};

static void on_output(void *context, const struct message *message)
{
    struct post *post = context;
    struct bytes body = message->body;
    struct log_piece piece;
    assert_true(log_piece_decode(&body, &piece));
    /* The log writer relies on this. */
    assert_true(piece.attempt >= post->newest[piece.task]);
    post->newest[piece.task] = piece.attempt;
    struct buffer *received = &post->received[piece.task][piece.attempt];
    assert_true(piece.offset <= received->length);
    size_t known = MIN(received->length - piece.offset, piece.data.length);
    buffer_add(received, piece.data.data + known, piece.data.length - known);
    post->end_marked[piece.task][piece.attempt] |= piece.data.length == 0;

    AUTO_BUFFER struct buffer receipt = {0};
    uint64_t next = piece.offset + MAX(piece.data.length, 1);
    log_piece_encode(&receipt, &(struct log_piece){piece.task, piece.attempt, next, NO_BODY});
    link_send(post->far, RUN_STORED, NULL, buffer_bytes(&receipt));
}

static void on_stored(void *context, const struct message *message)
{
    courier_confirm(((struct post *)context)->courier, message->body);
}

static void disconnect(struct post *post)
{
    courier_connect(post->courier, NULL);
    link_free(&post->near);
    link_free(&post->far);
}

static void reconnect(struct post *post)
{
    static const struct link_handler near = {.message = on_stored}, far = {.message = on_output};
    int ends[2];
    disconnect(post);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    post->near = link_new(post->loop, ends[0], ends[0]);
    post->far = link_new(post->loop, ends[1], ends[1]);
    link_listen(post->near, SERVICE_RUN, &near, post);
    link_listen(post->far, SERVICE_RUN, &far, post);
    courier_connect(post->courier, post->near);
}

static void on_room(void *context)
{
}

static void write_some(struct dice *dice, struct stream *stream, struct buffer *written)
{
    size_t before = written->length;
    for (int64_t left = dice_between(dice, 1, dice_between(dice, 0, 1) ? 40 : 65536); left > 0; left--)
        buffer_add_char(written, "ab\n"[written->length * 7 / 5 % 3]);
    stream_write(stream, (struct bytes){written->data + before, written->length - before});
}

static void run_schedule(uint64_t seed)
{
    struct dice dice = {seed};
    struct post post = {.loop = loop_new()};
    post.courier = courier_new(post.loop);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct stream *streams[TASKS];
        for (int task = 0; task < TASKS; task++)
            streams[task] = stream_open(post.courier, task, attempt, on_room, NULL);
        for (int64_t steps = dice_between(&dice, 0, 200); steps > 0; steps--) {
            int64_t action = dice_between(&dice, 0, 39), task = action % TASKS;
            if (action == 0)
                disconnect(&post);
            else if (action == 1)
                reconnect(&post);
            else if (action < 16)
                event_base_loop(post.loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
            else
                write_some(&dice, streams[task], &post.written[task][attempt]);
        }
        FOR_EACH (stream, streams, TASKS)
            stream_close(*stream);
    }
    reconnect(&post);
    while (!courier_empty(post.courier))
        loop_step(post.loop);

    for (int i = 0; i < TASKS * ATTEMPTS; i++) {
        struct buffer *written = &post.written[i % TASKS][i / TASKS],
                      *received = &post.received[i % TASKS][i / TASKS];
        assert_string_equal(buffer_text(received), buffer_text(written));
        bool unfinished = written->length && written->data[written->length - 1] != '\n';
        assert_int_equal(post.end_marked[i % TASKS][i / TASKS], unfinished);
        buffer_release(written);
        buffer_release(received);
    }
    disconnect(&post);
    courier_free(post.courier);
    event_base_free(post.loop);
}

static void every_byte_arrives_once_and_in_order_whenever_the_link_breaks(void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++)
        run_schedule(seed);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_arrives_once_and_in_order_whenever_the_link_breaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
