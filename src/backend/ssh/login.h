/* Logging in to a host ahead of its sessions, with the user's help if ssh has questions. */
#pragma once

#include "backend/ssh/route.h"

/* Whether ssh, saying this in batch mode, might get in if it could ask. */
bool login_needs_prompt(const char *ssh_errors);
/* Whether there is anyone to ask. */
bool login_can_prompt(void);
/* Leaves a master connection behind, and blocks until then. err->code is ECANCELED after Ctrl-C. */
int login_with_prompts(const struct route *route, struct error *err);
/* The same for a host that may need no questions, such as a jump host. Sets `needs_prompt` if it does. */
int login_quietly(const struct route *route, int64_t patience, bool *needs_prompt, struct error *err);
/* An error from what ssh printed. */
int login_explain(const char *ssh_errors, struct error *err);
