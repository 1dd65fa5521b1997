/* The names in a zip file, which may have anything in front of it. */
#pragma once

#include "base/strings.h"

/* False if it is no zip file. */
bool zip_names(int fd, struct strings *names);
