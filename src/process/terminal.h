/* Lending the terminal to a child that may have questions for the user. */
#pragma once

#include <sys/types.h>

/* The terminal, for the caller to close, if this process is in its foreground; else -1. */
int terminal_open(void);
/*
 * Waits for a child that has SPAWN_OWN_GROUP, with that group in the foreground as a shell would put it.
 * Gives its wait status.
 */
int terminal_wait(int terminal, pid_t pid);
