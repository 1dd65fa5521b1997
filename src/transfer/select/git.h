/* What is asked of the user's own git. */
#pragma once

#include "base/json.h"
#include "process/capture.h"

/*
 * The top of the work tree that holds the absolute `folder`, for the caller to free; or NULL. Runs nothing.
 */
char *git_find_top(const char *folder);

/* What decides about a repository's files, besides its .gitignore files. */
struct git_facts {
    char *user_excludes, *own_excludes; /* the paths of core.excludesFile and info/exclude */
    struct strings tracked;             /* the ignored files that it tracks anyway, in a listing's order */
};

/* If git is missing or refuses, `facts` still holds the usual paths. */
int git_facts_read(struct git_facts *facts, const char *top, struct error *err);
/* Whether `path` is in `tracked`, or is a folder above something that is. */
bool git_facts_track(const struct git_facts *facts, const char *path);
void git_facts_release(struct git_facts *facts);

/* Asks in the background. The answer is {"commit", "dirty"}, or null if there is none. */
void git_state_start(struct capture *capture, const char *folder);
json_t *git_state_finish(struct capture *capture);

/*
 * A checkout of `ref` (NULL: the default branch) with its submodules, kept below the folder `cache`. Returns
 * its path for the caller to free; the last name in it is the commit.
 */
char *git_checkout(const char *url, const char *ref, const char *cache, struct error *err);
