/* The command line that runs a job's command, with `init` before it in the same shell. */
#pragma once

#include "job/plan.h"

/* bash if the PATH of `env` has one, else sh. For the caller to free. */
char *shell_find(const struct strings *env);
/* `init` may be NULL. An argument vector is handed to the shell as arguments, never as text. */
void shell_command(struct strings *argv, const char *shell, const char *init, const struct command *command);
