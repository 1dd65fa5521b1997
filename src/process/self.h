/* This program and this machine. */
#pragma once

#include "base/error.h"

/* The binary's absolute path, for the caller to free. */
char *self_path(void);
/* A name to give spawn that runs this very binary, even after its file was replaced. */
const char *self_program(void);
/* The linker's hash of the binary, in hexadecimal, for the caller to free. */
char *self_build_id(void);
/* The machine's own name, for the caller to free. */
char *self_host_name(void);
/* Names the process for ps and top, which would show "exe" otherwise. */
void self_set_name(const char *name);
/*
 * Raises the limit on open files as far as allowed. Returns the limit from before, for children to get back.
 */
uint64_t self_raise_file_limit(void);
void self_set_file_limit(uint64_t limit);
