#include "backend/ssh/route.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"

#define FAST_CIPHER "aes128-gcm@openssh.com"

enum {
    /*
     * A socket's path may have 103 bytes: less our 10, the 40 of %C and the 17 that ssh adds while binding.
     */
    LONGEST_FOLDER = 36
};

static bool usable(const char *path)
{
    struct stat info;
    if (strlen(path) > LONGEST_FOLDER || strpbrk(path, "%$\"' \t\\~") ||
        (mkdir(path, 0700) < 0 && errno != EEXIST))
        return false;
    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == getuid() &&
           !(info.st_mode & 077);
}

char *socket_folder(struct error *err)
{
    const char *const parents[] = {"/tmp", getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/var/tmp",
                                   "/dev/shm"};
    FOR_EACH (parent, parents, ARRAY_LEN(parents)) {
        AUTO_FREE char *path = *parent ? xasprintf("%s/muster-%u", *parent, getuid()) : NULL;
        if (path && usable(path))
            return pointer_take(&path);
    }
    error_set(err, "cannot make a private folder for ssh's sockets, such as /tmp/muster-%u", getuid());
    error_hint(err, "set TMPDIR to a folder with a short path that you may write to");
    return NULL;
}

void route_init(struct route *route, const char *folder, const char *destination, int port, int lane)
{
    *route = (struct route){.destination = xstrdup(destination), .port = port, .lane = lane};
    route->socket_prefix = xasprintf(
        "%s/%08x-", folder, XXH32(destination, strlen(destination), (uint32_t)(port + lane * 65536)));
}

void route_init_jump(struct route *route, const char *folder, const char *jump_hosts)
{
    const char *comma = strrchr(jump_hosts, ','), *hop = comma ? comma + 1 : jump_hosts;
    AUTO_FREE char *name = xstrdup(hop + (text_starts(hop, "ssh://") ? strlen("ssh://") : 0));
    int64_t port = 0;
    char *colon = strrchr(name, ':'), *bracket = strchr(name, '[');
    if (colon && (bracket ? colon[-1] == ']' : colon == strchr(name, ':')) &&
        text_to_int(colon + 1, 1, 65535, &port))
        *colon = '\0';
    if (bracket && text_ends(name, "]")) {
        name[strlen(name) - 1] = '\0';
        memmove(bracket, bracket + 1, strlen(bracket));
    }
    route_init(route, folder, name, (int)port, 0);
    route->jump_hosts = comma ? xstrndup(jump_hosts, (size_t)(comma - jump_hosts)) : NULL;
}

bool route_has_master(const struct route *route, const struct strings *sockets)
{
    FOR_EACH (name, sockets->items, sockets->count)
        if (text_starts(*name, strrchr(route->socket_prefix, '/') + 1))
            return true;
    return false;
}

static void add_destination(const struct route *route, struct strings *argv)
{
    if (route->port)
        strings_addf(argv, "-p%d", route->port);
    strings_add_vector(argv, (const char *[]){"--", route->destination, NULL});
}

int route_resolve_start(const struct route *route, struct capture *query, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    strings_add_vector(&argv, (const char *[]){"ssh", "-G", "-T", NULL});
    add_destination(route, &argv);
    if (capture_start(query, &(struct spawn){.argv = strings_vector(&argv)}, err) == 0)
        return 0;
    return err->code == ENOENT ? error_hint(err, "install OpenSSH's client") : -1;
}

/* NULL where the configuration has the keyword unset or switched off. */
static const char *setting(const struct strings *lines, const char *keyword)
{
    FOR_EACH (line, lines->items, lines->count) {
        if (!text_starts(*line, keyword) || (*line)[strlen(keyword)] != ' ')
            continue;
        const char *value = *line + strlen(keyword) + 1;
        return text_is(value, "none") || text_is(value, "no") || text_is(value, "0") ? NULL : value;
    }
    return NULL;
}

/* OpenSSH's first choice moves half as many bytes a second as AES-GCM does where the processor has AES. */
static bool should_prefer_aes(const char *ciphers)
{
#if defined(__x86_64__)
    bool accelerated = __builtin_cpu_supports("aes");
#else
    bool accelerated = false;
#endif
    return accelerated && text_starts(ciphers, "chacha20-poly1305@openssh.com,") &&
           strstr(ciphers, "," FAST_CIPHER);
}

int route_resolve_finish(struct route *route, struct capture *query, struct error *err)
{
    if (capture_finish(query, bytes_of(""), 60000, err) < 0)
        return error_wrap(err, "ssh -G");
    if (query->exit_code != 0)
        return error_set(err, "ssh cannot read its configuration: %s", buffer_text(&query->errors));
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buffer_text(&query->out), '\n');
    strings_add(&route->options, "-oControlMaster=auto");
    if (route->lane || !setting(&lines, "controlpath"))
        strings_addf(&route->options, "-oControlPath=%s%%C", route->socket_prefix);
    if (!setting(&lines, "controlpersist"))
        strings_add(&route->options, "-oControlPersist=10m");
    if (!setting(&lines, "serveraliveinterval"))
        strings_add(&route->options, "-oServerAliveInterval=10");
    if (!setting(&lines, "connecttimeout"))
        strings_add(&route->options, "-oConnectTimeout=15");
    const char *ciphers = setting(&lines, "ciphers");
    if (ciphers && should_prefer_aes(ciphers))
        strings_addf(&route->options, "-oCiphers=" FAST_CIPHER ",%s", ciphers);
    if (!route->jump_hosts)
        route->jump_hosts = xstrdup(setting(&lines, "proxyjump"));
    route->proxied = route->jump_hosts || setting(&lines, "proxycommand");
    return 0;
}

/* Left to itself, ssh would log in to the jump host again for every host behind it. */
static char *proxy_through(const struct route *jump)
{
    AUTO_STRINGS struct strings words = {0};
    route_command(jump, ROUTE_BATCH, (const char *[]){NULL}, &words);
    struct buffer option = {0};
    buffer_add_text(&option, "-oProxyCommand=ssh -W '[%h]:%p'");
    for (size_t i = 1; i < words.count; i++) {
        AUTO_BUFFER struct buffer quoted = {0};
        shell_quote(&quoted, words.items[i]);
        buffer_add_char(&option, ' ');
        FOR_EACH (c, quoted.data, quoted.length)
            buffer_add(&option, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1);
    }
    return buffer_take(&option);
}

void route_command(const struct route *route, enum route_mode mode, const char *const *more,
                   struct strings *argv)
{
    /* What a configuration sets up for interactive logins would break a byte pipe. */
    strings_add_vector(argv, (const char *[]){"ssh", "-T", "-x", "-oRemoteCommand=none",
                                              "-oClearAllForwardings=yes", "-oPermitLocalCommand=no", NULL});
    if (mode != ROUTE_PROMPT)
        strings_add(argv, "-oBatchMode=yes");
    if (mode == ROUTE_REUSE) {
        strings_addf(argv, "-oControlPath=%s%%C", route->socket_prefix);
        strings_add_vector(argv, (const char *[]){"-oControlMaster=no", "-oProxyCommand=false", NULL});
    } else {
        strings_add_all(argv, &route->options);
        if (route->jump)
            strings_adopt(argv, proxy_through(route->jump));
    }
    strings_add_vector(argv, more);
    add_destination(route, argv);
}

void route_release(struct route *route)
{
    free(route->destination);
    free(route->socket_prefix);
    free(route->jump_hosts);
    strings_release(&route->options);
}
