/* What a run is doing to its folder on this host, as far as fetching has to know. */
#pragma once

#include "base/strings.h"

/* Whether its coordinator or an agent is running. */
bool run_is_active(int dir);
/* The files below `work` that this user's processes have open for writing, relative to it. */
void files_being_written(const char *work, struct strings *paths);
/* What is in the run's folder and is none of muster's: a task has written to `..`. */
void files_astray(int dir, struct strings *names);
