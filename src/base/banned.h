/* Included ahead of every file: calls that are unsafe, or that break a static binary, do not compile. */
#pragma once

#include <dlfcn.h>
#include <glob.h>
#include <grp.h>
#include <iconv.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

/* Unbounded, or reading input without a way to report errors. */
#undef sprintf
#undef vsprintf
#undef strcpy
#undef strcat
#pragma GCC poison sprintf vsprintf strcpy strcat strtok atoi atol
/* There is one way to start a process: process/spawn.h. */
#pragma GCC poison popen
/* These load the host's shared libraries at run time. */
#pragma GCC poison getpwuid getpwnam getpwuid_r getpwnam_r getgrgid getgrnam getgrgid_r getgrnam_r
#pragma GCC poison gethostbyname wordexp iconv_open dlopen
