/* Authenticated, encrypted links over sockets: the listening side and the dialling side. */
#pragma once

#include "wire/handshake.h"
#include "wire/net.h"

struct listener;
/* Gets only links whose peer has the key, and owns them. It must not free the listener. */
typedef void listener_fn(void *context, struct link *link);

/* Owns `fd`, a listening socket. Strangers are dropped in silence, and cannot crowd out anyone else. */
struct listener *listener_new(struct event_base *loop, int fd, const struct key *key, listener_fn *accepted,
                              void *context);
/* Sets *listener to NULL, which it may already be. */
void listener_free(struct listener **listener);

struct dial_request {
    const struct addresses *addresses; /* tried side by side, each a moment after the one before */
    int port;
    struct key key;
    int64_t timeout;
};

struct dial_result {
    struct link *link; /* now the callee's; NULL if every address failed */
    struct address remote, local;
    struct error why; /* each address and what became of it */
};

struct dial;
/* Called once, from the loop. It may free the dial. */
typedef void dial_fn(void *context, const struct dial_result *result);

struct dial *dial_start(struct event_base *loop, const struct dial_request *request, dial_fn *done,
                        void *context);
/* Cancels it if it is not done. Sets *dial to NULL, which it may already be. */
void dial_free(struct dial **dial);
