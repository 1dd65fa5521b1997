/* Whether processes outlive the login that started them: systemd's logind can be set to kill them. */
#pragma once

enum logout_policy {
    LOGOUT_SPARES,
    LOGOUT_SPARES_SCOPES, /* those moved to the user's lingering service manager */
    LOGOUT_KILLS,
};

enum logout_policy logout_policy(void);

/* Put in front of a command line, moves it there. Ends in NULL. */
extern const char *const logind_scope_prefix[];
