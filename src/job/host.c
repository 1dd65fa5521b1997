#include "job/host.h"

#include <arpa/inet.h>

#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-+"

static bool is_name(const char *text, const char *characters)
{
    return text[0] && text[0] != '-' && text[0] != '.' && !text[strspn(text, characters)];
}

static bool is_ipv6(const char *text)
{
    const char *zone = strchr(text, '%');
    AUTO_FREE char *address = xstrndup(text, strcspn(text, "%"));
    struct in6_addr parsed;
    return inet_pton(AF_INET6, address, &parsed) == 1 && (!zone || is_name(zone + 1, NAME_CHARACTERS));
}

/* The machine without brackets, or NULL if it is not valid. `rest` is what follows it. */
static char *take_machine(const char *text, const char **rest)
{
    bool bracketed = text[0] == '[' && strchr(text, ']');
    size_t length = bracketed ? strcspn(text, "]") - 1 : is_ipv6(text) ? strlen(text) : strcspn(text, ":");
    AUTO_FREE char *machine = xstrndup(text + bracketed, length);
    *rest = text + length + (bracketed ? 2 : 0);
    bool valid = is_ipv6(machine) || (!bracketed && is_name(machine, NAME_CHARACTERS));
    return valid && (!**rest || **rest == ':') ? pointer_take(&machine) : NULL;
}

static int refuse(const char *text, struct error *err)
{
    error_set(err, "'%.80s' is not a host", text);
    if (strpbrk(text, " \t"))
        return error_hint(err, "separate hosts with commas; 'procs' says how many tasks each one runs");
    return error_hint(err, "write HOST, USER@HOST:PORT or [IPV6]:PORT, with letters, digits, dots, _ and -");
}

int host_parse(struct host *host, const char *text, struct error *err)
{
    const char *at = strrchr(text, '@'), *rest;
    AUTO_FREE char *user = at ? xstrndup(text, (size_t)(at - text)) : NULL;
    AUTO_FREE char *machine = take_machine(at ? at + 1 : text, &rest);
    if (!machine || (user && !is_name(user, NAME_CHARACTERS "@")) || strchr(rest, '/'))
        return refuse(text, err);
    int64_t port = 0;
    if (*rest && !text_to_int(rest + 1, 1, UINT16_MAX, &port))
        return error_set(err, "the port in '%.80s' is not a number from 1 to %d", text, UINT16_MAX);
    *host = (struct host){
        .name = xstrdup(text),
        .destination = user ? xasprintf("%s@%s", user, machine) : xstrdup(machine),
        .port = (int)port,
    };
    return 0;
}
