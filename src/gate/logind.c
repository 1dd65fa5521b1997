#include "gate/logind.h"

#include <unistd.h>

#include "base/text.h"
#include "process/capture.h"

const char *const logind_scope_prefix[] = {"systemd-run", "--user", "--scope", "--quiet", "--", NULL};

static bool answers(const char *const *argv, const char *expected)
{
    AUTO_CAPTURE struct capture program = {0};
    return capture_run(&program, &(struct spawn){.argv = argv}, bytes_of(""), 5000, NULL) == 0 &&
           program.exit_code == 0 && text_starts(buffer_text(&program.out), expected);
}

enum logout_policy logout_policy(void)
{
    static const char *const ask[] = {"busctl",
                                      "get-property",
                                      "org.freedesktop.login1",
                                      "/org/freedesktop/login1",
                                      "org.freedesktop.login1.Manager",
                                      "KillUserProcesses",
                                      NULL};
    /* pam_systemd sets the variable, and logind leaves root alone unless told otherwise. */
    if (!getenv("XDG_SESSION_ID") || getuid() == 0 || !answers(ask, "b true"))
        return LOGOUT_SPARES;
    AUTO_FREE char *user = xasprintf("%u", getuid());
    bool lingers =
        answers((const char *[]){"loginctl", "show-user", user, "--property=Linger", NULL}, "Linger=yes");
    return lingers ? LOGOUT_SPARES_SCOPES : LOGOUT_KILLS;
}
