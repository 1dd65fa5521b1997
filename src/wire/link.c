#include "wire/link.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "wire/frame.h"

enum {
    SMALLEST_READ = 4096,
    LARGEST_READ = 256 << 10,
    KEPT_WHEN_IDLE = 64 << 10,
};

struct link {
    int in, out;
    struct trigger *readable, *writable, *resumed;
    struct buffer incoming, outgoing;
    size_t read_size;
    size_t written; /* of `outgoing` */
    struct cipher sending, receiving;
    struct {
        const struct link_handler *handler;
        void *context;
    } services[SERVICE_COUNT];
    bool paused, closed, write_failed;
    bool dispatching, freed; /* a link freed by its own handler is destroyed after that returns */
};

static void destroy(struct link *link)
{
    buffer_release(&link->incoming);
    buffer_release(&link->outgoing);
    sodium_memzero(link, sizeof *link);
    free(link);
}

static void shut(struct link *link)
{
    link->closed = true;
    trigger_free(&link->readable);
    trigger_free(&link->writable);
    trigger_free(&link->resumed);
    if (link->out == link->in)
        link->out = -1;
    fd_close(&link->in);
    fd_close(&link->out);
}

static void end_dispatch(struct link *link)
{
    link->dispatching = false;
    if (link->freed)
        destroy(link);
}

static void announce_close(struct link *link, const struct error *why)
{
    shut(link);
    FOR_EACH (service, link->services, SERVICE_COUNT)
        if (!link->freed && service->handler && service->handler->closed)
            service->handler->closed(service->context, why);
}

static void deliver(struct link *link)
{
    size_t used = 0;
    while (!link->closed && !link->paused && used < link->incoming.length) {
        struct message message;
        struct error err;
        int64_t size = frame_decode(link->incoming.data + used, link->incoming.length - used,
                                    &link->receiving, &message, &err);
        if (size < 0)
            announce_close(link, &err);
        if (size <= 0)
            break;
        used += (size_t)size;
        int service = message.type >> 8;
        if (service < SERVICE_COUNT && link->services[service].handler)
            link->services[service].handler->message(link->services[service].context, &message);
        json_decref(message.head);
    }
    buffer_consume(&link->incoming, used);
}

static void on_readable(void *context)
{
    struct link *link = context;
    ssize_t n = read(link->in, buffer_reserve(&link->incoming, link->read_size), link->read_size);
    if (n < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    link->dispatching = true;
    if (n > 0) {
        buffer_resize(&link->incoming, link->incoming.length + (size_t)n);
        if ((size_t)n == link->read_size)
            link->read_size = MIN(link->read_size * 4, LARGEST_READ);
        deliver(link);
    } else {
        struct error why;
        if (n < 0)
            error_sys(&why, "the connection broke");
        else
            error_set(&why, "the connection was closed");
        announce_close(link, &why);
    }
    end_dispatch(link);
}

static void on_resumed(void *context)
{
    struct link *link = context;
    link->dispatching = true;
    deliver(link);
    if (!link->closed && !link->paused)
        trigger_enable(link->readable, true);
    end_dispatch(link);
}

static void write_some(struct link *link)
{
    ssize_t n = write(link->out, link->outgoing.data + link->written, link_backlog(link));
    /* The reading side reports the end, after whatever the peer still had to say. */
    if (n < 0 && errno != EAGAIN && errno != EINTR)
        link->write_failed = true;
    link->written = link->write_failed ? link->outgoing.length : link->written + (size_t)MAX(n, 0);
    if (link->written >= link_backlog(link)) {
        buffer_consume(&link->outgoing, link->written);
        link->written = 0;
    }
}

static void on_writable(void *context)
{
    struct link *link = context;
    if (link_backlog(link))
        write_some(link);
    if (link_backlog(link))
        return;
    link->dispatching = true;
    FOR_EACH (service, link->services, SERVICE_COUNT)
        if (!link->closed && !link->write_failed && service->handler && service->handler->drained)
            service->handler->drained(service->context);
    if (!link->closed && !link_backlog(link)) {
        trigger_enable(link->writable, false);
        if (link->outgoing.capacity > KEPT_WHEN_IDLE)
            buffer_release(&link->outgoing);
    }
    end_dispatch(link);
}

struct link *link_new(struct event_base *loop, int in, int out)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){.in = in, .out = out, .read_size = SMALLEST_READ};
    fd_set_nonblocking(in);
    fd_set_nonblocking(out);
    link->readable = trigger_readable(loop, in, on_readable, link);
    link->writable = trigger_writable(loop, out, on_writable, link);
    link->resumed = trigger_timer(loop, on_resumed, link);
    trigger_enable(link->writable, false);
    return link;
}

void link_encrypt(struct link *link, const unsigned char *send_key, const unsigned char *receive_key)
{
    link->sending.enabled = link->receiving.enabled = true;
    memcpy(link->sending.key, send_key, LINK_KEY_BYTES);
    memcpy(link->receiving.key, receive_key, LINK_KEY_BYTES);
}

void link_listen(struct link *link, enum service service, const struct link_handler *handler, void *context)
{
    link->services[service].handler = handler;
    link->services[service].context = context;
}

void link_send(struct link *link, int type, json_t *head, struct bytes body)
{
    if (!link->closed && !link->write_failed) {
        frame_encode(&link->outgoing, &link->sending, &(struct message){type, head, body});
        trigger_enable(link->writable, true);
    }
    json_decref(head);
}

size_t link_backlog(const struct link *link)
{
    return link->outgoing.length - link->written;
}

void link_pause(struct link *link, bool paused)
{
    if (link->closed || link->paused == paused)
        return;
    link->paused = paused;
    if (paused)
        trigger_enable(link->readable, false);
    else
        trigger_after(link->resumed, 0);
}

bool link_closed(const struct link *link)
{
    return link->closed;
}

void link_flush(struct link *link, int64_t timeout)
{
    int64_t deadline = clock_now() + timeout;
    while (!link->closed && link_backlog(link)) {
        write_some(link);
        int64_t left = deadline - clock_now();
        if (!link_backlog(link) || left <= 0)
            break;
        poll(&(struct pollfd){.fd = link->out, .events = POLLOUT}, 1, (int)MIN(left, 1000));
    }
}

void link_free(struct link **link)
{
    struct link *doomed = pointer_take(link);
    if (!doomed)
        return;
    shut(doomed);
    doomed->freed = true;
    if (!doomed->dispatching)
        destroy(doomed);
}
