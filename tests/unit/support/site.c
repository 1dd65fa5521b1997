#include "support/site.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "job/job.h"
#include "journal/folder.h"
#include "process/capture.h"
#include "transfer/flow/messages.h"

/* Sits in the middle of a link, and counts what passes in one direction. */
struct site_tap {
    struct site *site;
    struct link *from, *to;
    uint64_t *counter;
};

static void pass_on(void *context, const struct message *message)
{
    struct site_tap *tap = context;
    struct site *site = tap->site;
    if (site->cancelled && message->type == TRANSFER_PIECES)
        return;
    if (message->type == TRANSFER_PIECES)
        *tap->counter += message->body.length;
    site->cancelled |= site->cut_after && site->uplink + site->downlink >= site->cut_after;
    link_send(tap->to, message->type, json_incref(message->head), message->body);
    link_pause(tap->from, link_backlog(tap->to) > 0);
}

/* The other direction's tap is the one that fills this link. */
static void resume(void *context)
{
    link_pause(((struct site_tap *)context)->to, false);
}

static void link_pair(struct event_base *loop, struct link **a, struct link **b)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    *a = link_new(loop, ends[0], ends[0]);
    *b = link_new(loop, ends[1], ends[1]);
}

static void disconnect(struct site *site)
{
    for (size_t i = 0; i < site->count; i++) {
        transfer_server_free(site->servers[i]);
        link_free(&site->gates[i]);
        link_free(&site->hosts[i].link);
        link_free(&site->taps[2 * i].from);
        link_free(&site->taps[2 * i].to);
    }
    site->count = site->cut_after = 0;
    site->cancelled = false;
}

void site_connect(struct site *site, const char *const *roots)
{
    static const char *const names[SITE_MOST_HOSTS] = {"a", "b", "c", "d"};
    static const struct link_handler tapping = {pass_on, resume};
    disconnect(site);
    for (size_t i = 0; roots[i]; i = ++site->count) {
        struct site_tap *up = &site->taps[2 * i], *down = up + 1;
        *up = (struct site_tap){.site = site, .counter = &site->uplink};
        link_pair(site->loop, &site->hosts[i].link, &up->from);
        link_pair(site->loop, &up->to, &site->gates[i]);
        *down = (struct site_tap){site, up->to, up->from, &site->downlink};
        link_listen(up->from, SERVICE_TRANSFER, &tapping, up);
        link_listen(down->from, SERVICE_TRANSFER, &tapping, down);
        AUTO_FREE char *root = path_join(site->scratch, roots[i]);
        site->servers[i] = transfer_server_new(site->loop, site->gates[i], root);
        site->hosts[i].name = names[i];
        site->roots[i] = roots[i];
    }
}

int site_setup(void **state)
{
    struct site *site = *state = xcalloc(1, sizeof *site);
    AUTO_FREE char *scratch = scratch_new();
    site->scratch = realpath(scratch, NULL);
    site->before = getcwd(NULL, 0);
    site->loop = loop_new();
    site->taps = xcalloc(2 * SITE_MOST_HOSTS, sizeof *site->taps);
    signal(SIGPIPE, SIG_IGN);
    setenv("HOME", site->scratch, 1);
    setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
    unsetenv("XDG_CONFIG_HOME");
    assert_int_equal(chdir(site->scratch), 0);
    assert_int_equal(dir_make(AT_FDCWD, "p", 0755, NULL), 0);
    put(".gitconfig", "[user]\nname = test\nemail = test@example.org\n[protocol \"file\"]\nallow = always\n");
    site_hosts(site, "h0");
    return 0;
}

int site_teardown(void **state)
{
    struct site *site = *state;
    disconnect(site);
    event_base_free(site->loop);
    assert_int_equal(chdir(site->before), 0);
    scratch_remove(&site->scratch);
    strings_release(&site->notices);
    free(site->before);
    free(site->taps);
    free(site);
    return 0;
}

struct transfer_site site_view(struct site *site)
{
    site->uplink = site->downlink = 0;
    return (struct transfer_site){site->loop, site->hosts, site->count, &site->cancelled};
}

void site_plan(struct plan *plan, const char *job)
{
    AUTO_FREE char *text = xasprintf(
        "run: 'true'\ntarget: t\ntargets: {t: {type: ssh, hosts: [a, b, c, d], interface: lo}}\n%s\n", job);
    put("p/muster.yaml", text);
    struct job loaded;
    struct error err;
    assert_works(job_load(&loaded, &(struct job_request){.file = "p/muster.yaml"}, &err));
    assert_int_equal(unlink("p/muster.yaml"), 0);
    *plan = loaded.plan;
    loaded.plan = (struct plan){0};
    job_release(&loaded);
}

struct snapshot *site_snapshot(struct site *site, const struct plan *plan, struct error *err)
{
    AUTO_FREE char *state = path_join(site->scratch, "state");
    strings_release(&site->notices);
    return snapshot_take(plan, state, &site->notices, err);
}

int site_stage_snapshot(struct site *site, const char *run, const struct plan *plan,
                        const struct snapshot *snapshot, struct error *err)
{
    struct key key = key_random();
    AUTO_JSON json_t *stored = plan_to_json(plan);
    for (size_t i = 0; i < site->count; i++) {
        AUTO_FREE char *folder = folder_path(site->roots[i], run);
        assert_true(folder_create(folder, (int)i, stored, &key, err) >= 0);
    }
    struct transfer_site view = site_view(site);
    return transfer_stage(&view, run, plan, snapshot, err);
}

int site_stage(struct site *site, const char *run, const char *job, struct error *err)
{
    AUTO_PLAN struct plan plan = {0};
    site_plan(&plan, job);
    struct snapshot *snapshot = site_snapshot(site, &plan, err);
    int rc = snapshot ? site_stage_snapshot(site, run, &plan, snapshot, err) : -1;
    snapshot_free(snapshot);
    return rc;
}

int site_fetch(struct site *site, const char *run, const char *only, struct fetch_result *result,
               struct error *err)
{
    AUTO_STRINGS struct strings globs = {0};
    if (only)
        strings_add(&globs, only);
    AUTO_FREE char *state = path_join("state", run);
    struct transfer_site view = site_view(site);
    fetch_result_release(result);
    return transfer_fetch(&view, &(struct fetch_request){run, "out", state, &globs}, result, err);
}

uint64_t site_gc(struct site *site)
{
    uint64_t freed[SITE_MOST_HOSTS];
    struct error err;
    struct transfer_site view = site_view(site);
    assert_works(transfer_gc(&view, freed, &err));
    return freed[0];
}

static void put_bytes(const char *path, struct bytes content)
{
    struct error err;
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    assert_works(dir_make(AT_FDCWD, folder, 0755, &err));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_works(write_all(fd, content, &err));
}

void put(const char *path, const char *text)
{
    put_bytes(path, bytes_of(text));
}

void put_noise(const char *path, size_t size, uint64_t seed)
{
    AUTO_FREE char *noise = xmalloc(size + 8);
    for (size_t at = 0; at < size; at += 8) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        put_u64(noise + at, seed ^ seed >> 29);
    }
    put_bytes(path, (struct bytes){noise, size});
}

void sh(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *script = xvasprintf(format, args);
    va_end(args);
    AUTO_CAPTURE struct capture capture = {0};
    struct error err;
    const char *const argv[] = {"sh", "-ec", script, NULL};
    assert_works(capture_run(&capture, &(struct spawn){.argv = argv}, bytes_of(""), 0, &err));
    if (capture.exit_code)
        fail_msg("%s\n%s%s", script, buffer_text(&capture.out), buffer_text(&capture.errors));
}

void assert_file(const char *path, const char *text)
{
    AUTO_BUFFER struct buffer content = {0};
    struct error err;
    assert_works(file_read(AT_FDCWD, path, 1 << 20, &content, &err));
    assert_string_equal(buffer_text(&content), text);
}
