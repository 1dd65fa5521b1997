/* Links, listeners, dials and ports, on sockets that the test opens for itself. */
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "process/self.h"
#include "support/dice.h"
#include "support/unit.h"
#include "wire/secure.h"

/* One end of a link, and what has arrived there. */
struct end {
    struct link *link;
    struct buffer bodies;
    int messages, closings, drainings;
    int pause_at, free_at; /* on which message, counting from 1 */
};

struct scene {
    struct event_base *loop;
    struct end near, far;
    struct key key;
    char *name;
    struct listener *listener;
    int admitted;
    bool dialled;
    struct dial_result result;
};

static void on_message(void *context, const struct message *message)
{
    struct end *end = context;
    buffer_add(&end->bodies, message->body.data, message->body.length);
    if (++end->messages == end->pause_at)
        link_pause(end->link, true);
    if (end->messages == end->free_at)
        link_free(&end->link);
}

static void on_drained(void *context)
{
    ((struct end *)context)->drainings++;
}

static void on_closed(void *context, const struct error *why)
{
    ((struct end *)context)->closings++;
}

static void attach(struct end *end, struct link *link)
{
    static const struct link_handler handler = {on_message, on_drained, on_closed};
    link_free(&end->link);
    end->link = link;
    link_listen(link, SERVICE_RUN, &handler, end);
}

static void on_accepted(void *context, struct link *link)
{
    struct scene *scene = context;
    scene->admitted++;
    attach(&scene->far, link);
}

static int scene_open(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof *scene);
    AUTO_FREE char *word = random_word(16);
    *scene = (struct scene){loop_new(), .key = key_random(), .name = xasprintf("@muster-unit-%s", word)};
    int fd = net_listen_unix(scene->name, NULL);
    assert_true(fd >= 0);
    scene->listener = listener_new(scene->loop, fd, &scene->key, on_accepted, scene);
    return 0;
}

static int scene_close(void **state)
{
    struct scene *scene = *state;
    link_free(&scene->near.link);
    link_free(&scene->far.link);
    buffer_release(&scene->near.bodies);
    buffer_release(&scene->far.bodies);
    listener_free(&scene->listener);
    event_base_free(scene->loop);
    free(scene->name);
    free(scene);
    return 0;
}

#define run_until(scene, condition)                                                                          \
    while (!(condition))                                                                                     \
    loop_step((scene)->loop)

static void on_dialled(void *context, const struct dial_result *result)
{
    struct scene *scene = context;
    scene->dialled = true;
    scene->result = *result;
    if (result->link)
        attach(&scene->near, result->link);
}

/* `names` has commas between. Returns whether it got through. */
static bool dial(struct scene *scene, const char *names, int port, struct key key, int64_t timeout)
{
    AUTO_STRINGS struct strings list = {0};
    AUTO_ADDRESSES struct addresses addresses = {0};
    strings_split(&list, names, ',');
    FOR_EACH (name, list.items, list.count)
        addresses_add(&addresses, *name, "");
    int before = scene->admitted;
    scene->dialled = false;
    struct dial *call =
        dial_start(scene->loop, &(struct dial_request){&addresses, port, key, timeout}, on_dialled, scene);
    run_until(scene, scene->dialled && (!scene->result.link || scene->admitted > before));
    dial_free(&call);
    return scene->result.link != NULL;
}

static struct scene *connected(struct scene *scene)
{
    assert_true(dial(scene, scene->name, 0, scene->key, 60000));
    return scene;
}

static void send_letters(struct end *end, const char *letters)
{
    for (; *letters; letters++)
        link_send(end->link, FIRST_MESSAGE(SERVICE_RUN), NULL, (struct bytes){letters, 1});
}

static void messages_of_any_size_arrive_in_order(void **state)
{
    struct scene *scene = connected(*state);
    struct dice dice = {1};
    AUTO_BUFFER struct buffer sent = {0};
    for (int i = 0; i < 200; i++) {
        size_t before = sent.length;
        dice_fill(&dice, &sent, (size_t)dice_between(&dice, 0, i % 50 ? 300 : 2 << 20), NULL);
        link_send(scene->near.link, i, NULL, (struct bytes){sent.data + before, sent.length - before});
        link_send(scene->near.link, FIRST_MESSAGE(i % 2 ? SERVICE_GATE : 99), NULL, bytes_of("for nobody"));
    }
    run_until(scene, scene->far.messages == 200);
    assert_int_equal(scene->far.bodies.length, sent.length);
    assert_memory_equal(scene->far.bodies.data, sent.data, sent.length);
    assert_int_equal(link_backlog(scene->near.link), 0);
    assert_int_equal(scene->near.drainings, 1);
}

static void a_paused_link_loses_nothing_when_its_peer_goes(void **state)
{
    struct scene *scene = connected(*state);
    scene->far.pause_at = 2;
    send_letters(&scene->near, "abcd");
    link_flush(scene->near.link, 60000);
    link_free(&scene->near.link);
    run_until(scene, scene->far.messages >= 2);
    send_letters(&scene->far, "x");
    run_until(scene, link_backlog(scene->far.link) == 0);
    assert_string_equal(scene->far.bodies.data, "ab");
    link_pause(scene->far.link, false);
    run_until(scene, link_closed(scene->far.link));
    assert_string_equal(scene->far.bodies.data, "abcd");
    assert_int_equal(scene->far.closings, 1);
}

static void a_handler_may_free_its_link(void **state)
{
    struct scene *scene = connected(*state);
    scene->far.free_at = 1;
    send_letters(&scene->near, "abc");
    run_until(scene, scene->near.closings);
    assert_int_equal(scene->far.messages, 1);
    assert_int_equal(scene->far.closings, 0);
}

static void junk_closes_a_link(void **state)
{
    struct scene *scene = *state;
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    AUTO_CLOSE int peer = pair[1];
    attach(&scene->far, link_new(scene->loop, pair[0], pair[0]));
    assert_int_equal(write(peer, "Welcome to the cluster", 22), 22);
    run_until(scene, scene->far.closings);
    assert_int_equal(scene->far.messages, 0);
}

static void a_wrong_key_is_turned_away(void **state)
{
    struct scene *scene = *state;
    assert_false(dial(scene, scene->name, 0, key_random(), 60000));
    assert_contains(scene->result.why.text, "something else answered");
    assert_int_equal(scene->admitted, 0);
}

static void a_dial_gets_past_dead_and_mute_addresses_or_names_them(void **state)
{
    struct scene *scene = *state;
    AUTO_FREE char *mute = xasprintf("%s-mute", scene->name);
    AUTO_CLOSE int fd = net_listen_unix(mute, NULL);
    assert_true(fd >= 0);
    AUTO_FREE char *bad = xasprintf("%s-dead,%s,gpu01", scene->name, mute);
    AUTO_FREE char *all = xasprintf("%s,%s", bad, scene->name);
    assert_true(dial(scene, all, 0, scene->key, 60000));
    assert_string_equal(scene->result.remote.ip, scene->name);
    assert_false(dial(scene, bad, 0, scene->key, 100));
    assert_contains(scene->result.why.text, "-dead:0: Connection refused; ");
    assert_contains(scene->result.why.text, "-mute:0: no answer; gpu01:0: ");
    assert_false(dial(scene, "", 0, scene->key, 60000));
}

static int call_and_say(struct scene *scene, const void *words, size_t length)
{
    int fd = net_connect(scene->name, 0, NULL);
    assert_true(fd >= 0);
    assert_int_equal(write(fd, words, length), length);
    event_base_loop(scene->loop, EVLOOP_NONBLOCK);
    return fd;
}

static bool dropped(int fd)
{
    char unread[HANDSHAKE_GREETING_BYTES];
    ssize_t n;
    while ((n = read(fd, unread, sizeof unread)) > 0)
        continue;
    return n == 0 || errno != EAGAIN;
}

static void strangers_crowd_nobody_out(void **state)
{
    struct scene *scene = connected(*state);
    struct dice dice = {1};
    struct handshake recorded;
    handshake_begin(&recorded, &scene->key);
    int strangers[900], kept = 0;
    for (size_t i = 0; i < ARRAY_LEN(strangers); i++) {
        AUTO_BUFFER struct buffer junk = {0};
        dice_fill(&dice, &junk, i % 3 ? 0 : (size_t)dice_between(&dice, 1, 300), NULL);
        strangers[i] = i % 3 == 1 ? call_and_say(scene, recorded.hello, sizeof recorded.hello)
                                  : call_and_say(scene, junk.data, junk.length);
    }
    send_letters(&scene->near, "a");
    run_until(scene, scene->far.messages);
    send_letters(&connected(scene)->near, "b");
    run_until(scene, scene->far.messages == 2);
    assert_int_equal(scene->admitted, 2);
    FOR_EACH (fd, strangers, ARRAY_LEN(strangers)) {
        kept += !dropped(*fd);
        fd_close(fd);
    }
    assert_in_range(kept, 1, 257);
}

static void a_recorded_hello_and_proof_admit_nobody(void **state)
{
    struct scene *scene = *state;
    struct handshake recorded;
    handshake_begin(&recorded, &scene->key);
    for (int round = 0; round < 2; round++) {
        AUTO_CLOSE int fd = call_and_say(scene, recorded.hello, sizeof recorded.hello);
        run_until(scene, read(fd, recorded.answer, sizeof recorded.answer) > 0);
        if (round == 0)
            assert_int_equal(handshake_finish(&recorded, NULL), 0);
        assert_int_equal(write(fd, recorded.proof, sizeof recorded.proof), sizeof recorded.proof);
        run_until(scene, round == 0 ? scene->admitted : dropped(fd));
    }
    assert_int_equal(scene->admitted, 1);
}

/* As a task would. Returns -1 if the port is refused. */
static int listen_on_loopback(int port, int reuse)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_true(fd >= 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse), 0);
    return bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 8) < 0 ? -1 : fd_take(&fd);
}

static void a_reserved_port_is_for_its_task_alone(void **state)
{
    struct scene *scene = *state;
    struct error err;
    struct reserved_port mine, rival;
    assert_works(port_reserve(&mine, (struct port_range){0, 0}, &err));
    struct port_range only = {mine.port, mine.port};
    assert_int_equal(port_reserve(&rival, only, &err), -1);
    assert_contains(err.hint, "port_range");
    assert_int_equal(listen_on_loopback(mine.port, 0), -1);

    int fd = listen_on_loopback(mine.port, 1);
    assert_true(fd >= 0);
    struct listener *listener = listener_new(scene->loop, fd, &scene->key, on_accepted, scene);
    assert_true(dial(scene, "127.0.0.1", mine.port, scene->key, 60000));
    assert_string_equal(scene->result.local.ip, "127.0.0.1");
    port_release(&mine);
    assert_int_equal(port_reserve(&rival, only, &err), -1);

    listener_free(&listener);
    link_free(&scene->far.link);
    link_free(&scene->near.link);
    assert_works(port_reserve(&rival, only, &err));
    port_release(&rival);
}

static void running_out_of_descriptors_is_reported_as_such(void **state)
{
    struct error err;
    struct reserved_port port;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}), 0);
    int rc = port_reserve(&port, (struct port_range){0, 0}, &err);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(rc, -1);
    assert_int_equal(err.code, EMFILE);
}

static void interfaces_narrow_the_addresses(void **state)
{
    struct error err;
    AUTO_ADDRESSES struct addresses addresses = {0};
    assert_int_equal(addresses_of_host(&addresses, "absent*", &err), -1);
    assert_contains(err.text, "no interface 'absent*' is up");
    assert_works(addresses_of_host(&addresses, "absent,l?", &err));
    assert_string_equal(addresses.items[0].ip, "127.0.0.1");
}

#define SCENE_TEST(function) cmocka_unit_test_setup_teardown(function, scene_open, scene_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(messages_of_any_size_arrive_in_order),
        SCENE_TEST(a_paused_link_loses_nothing_when_its_peer_goes),
        SCENE_TEST(a_handler_may_free_its_link),
        SCENE_TEST(junk_closes_a_link),
        SCENE_TEST(a_wrong_key_is_turned_away),
        SCENE_TEST(a_dial_gets_past_dead_and_mute_addresses_or_names_them),
        SCENE_TEST(strangers_crowd_nobody_out),
        SCENE_TEST(a_recorded_hello_and_proof_admit_nobody),
        SCENE_TEST(a_reserved_port_is_for_its_task_alone),
        SCENE_TEST(running_out_of_descriptors_is_reported_as_such),
        SCENE_TEST(interfaces_narrow_the_addresses),
    };
    signal(SIGPIPE, SIG_IGN);
    self_raise_file_limit();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
