#include "process/daemon.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    LONGEST_TEXT = 64 << 20
};

static int say_all(int fd, const json_t *value, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    json_append(&text, value);
    int rc = write_all(fd, buffer_bytes(&text), err);
    shutdown(fd, SHUT_WR);
    return rc;
}

static json_t *hear_all(int fd, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    return read_all(fd, LONGEST_TEXT, &text, err) < 0 ? NULL : json_parse(buffer_bytes(&text), err);
}

int daemon_start(struct daemon *daemon, const struct spawn *how, const json_t *request, struct error *err)
{
    int ends[2];
    *daemon = (struct daemon){-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_sys(err, "cannot make a socket");
    struct spawn connected = *how;
    connected.in = ends[1];
    *daemon = (struct daemon){spawn(&connected, err), ends[0]};
    close(ends[1]);
    if (daemon->pid > 0 && say_all(daemon->socket, request, err) == 0)
        return 0;
    fd_close(&daemon->socket);
    return -1;
}

json_t *daemon_await(struct daemon *daemon, int64_t deadline, struct error *err)
{
    AUTO_CLOSE int fd = fd_take(&daemon->socket);
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)MAX(deadline - clock_now(), 0));
    while (ready < 0 && errno == EINTR);
    AUTO_JSON json_t *answer = ready > 0 ? hear_all(fd, NULL) : NULL;
    if (!answer)
        error_set(err, ready > 0 ? "it ended without a word" : "it did not come up in time");
    else if (json_object_get(answer, "error"))
        json_to_error(json_object_get(answer, "error"), err);
    else
        return pointer_take(&answer);
    return NULL;
}

json_t *daemon_request(struct error *err)
{
    return hear_all(STDIN_FILENO, err);
}

void daemon_answer(json_t *answer)
{
    say_all(STDIN_FILENO, answer, NULL);
    json_decref(answer);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
}

void daemon_refuse(const struct error *why)
{
    daemon_answer(json_build("{s:o}", "error", json_from_error(why)));
}
