/* The environment that the user gets after logging in, which `ssh host command` does not set up. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Fills `env`. If the login shell gives no answer, `env` is this process's own and -1 says why. */
int login_environment(struct strings *env, struct error *err);
/* `muster __environment`, which the login shell is asked to run. */
int login_environment_main(int argc, char **argv);
