#include "backend/ssh/login.h"

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "process/terminal.h"

static const char *const only_log_in[] = {"-f", "-N", NULL};

bool login_needs_prompt(const char *ssh_errors)
{
    return strstr(ssh_errors, "Permission denied (") ||
           strstr(ssh_errors, "Too many authentication failures") ||
           (strstr(ssh_errors, "Host key verification failed") && !strstr(ssh_errors, "HAS CHANGED"));
}

bool login_can_prompt(void)
{
    AUTO_CLOSE int terminal = terminal_open();
    return terminal >= 0 || (getenv("SSH_ASKPASS") && text_is(getenv("SSH_ASKPASS_REQUIRE"), "force"));
}

/* ssh gets a process group of its own, so a later Ctrl-C spares the master and its proxy. */
int login_with_prompts(const struct route *route, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    route_command(route, ROUTE_PROMPT, only_log_in, &argv);
    AUTO_CLOSE int terminal = terminal_open();
    struct spawn how = {.argv = strings_vector(&argv),
                        .errors = MAX(terminal, 0),
                        .group = terminal >= 0 ? SPAWN_OWN_GROUP : SPAWN_OWN_SESSION};
    pid_t pid = spawn(&how, err);
    if (pid < 0)
        return -1;
    int code = spawn_exit_code(terminal >= 0 ? terminal_wait(terminal, pid) : spawn_wait(pid));
    if (code == 0)
        return 0;
    error_set(err, "the login failed");
    err->code = code == 128 + SIGINT ? ECANCELED : 0;
    return -1;
}

int login_explain(const char *ssh_errors, struct error *err)
{
    enum {
        LINES_SHOWN = 3
    };
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, ssh_errors, '\n');
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = lines.count - MIN(lines.count, LINES_SHOWN); i < lines.count; i++)
        buffer_printf(&text, "%s%.*s", text.length ? "\n" : "", (int)strcspn(lines.items[i], "\r"),
                      lines.items[i]);
    error_set(err, "%s", text.length ? text.data : "ssh ended without a word");
    if (login_needs_prompt(ssh_errors))
        return error_hint(
            err, "if ssh needs a password, a code or your word on a host key, run this on a terminal; "
                 "the login then lasts for ten minutes after its last use");
    return error_hint(err, "muster uses your own ssh and its configuration: check that plain ssh gets in");
}

static int run_ssh(const struct route *route, const char *const *more, int64_t patience, struct capture *ssh,
                   struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    route_command(route, ROUTE_BATCH, more, &argv);
    return capture_run(ssh, &(struct spawn){.argv = strings_vector(&argv)}, bytes_of(""), patience, err);
}

int login_quietly(const struct route *route, int64_t patience, bool *needs_prompt, struct error *err)
{
    AUTO_CAPTURE struct capture check = {0};
    AUTO_CAPTURE struct capture login = {0};
    *needs_prompt = false;
    if (run_ssh(route, (const char *[]){"-O", "check", NULL}, patience, &check, err) == 0 &&
        check.exit_code == 0)
        return 0;
    if (run_ssh(route, only_log_in, patience, &login, err) < 0)
        return -1;
    *needs_prompt = login.exit_code != 0 && login_needs_prompt(buffer_text(&login.errors));
    return login.exit_code == 0 ? 0 : login_explain(buffer_text(&login.errors), err);
}
