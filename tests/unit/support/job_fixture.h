/* Loads jobs in a scratch folder that is also the current one and the home folder. */
#pragma once

#include "job/job.h"
#include "support/unit.h"

struct fixture {
    char *folder;
    struct job job; /* the last one loaded */
    struct error err;
};

int fixture_open(void **state);
int fixture_close(void **state);
#define JOB_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_open, fixture_close)

/* Makes the folders on the way. */
void fixture_write(const char *path, const char *content);

/* The arguments of `muster run`, short options only where they exist: ARGS("-n", "2", "--", "ls"). */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Saves `yaml` as muster.yaml unless it is NULL, then loads. `args` may be NULL. */
int fixture_try(struct fixture *fixture, const char *yaml, const char *const *args);
/* The same for a job that must load. */
const struct plan *fixture_load(struct fixture *fixture, const char *yaml, const char *const *args);

/* A job that must be refused. The error starts with `text`, and its hint contains `hint` unless NULL. */
struct refusal {
    const char *yaml;
    const char *text, *hint;
    const char *const *args;
};
void assert_refusals(struct fixture *fixture, const struct refusal *refusals, size_t count);

/* Compares the items, joined with |. */
void assert_strings(const struct strings *list, const char *expected);
/* Compares with a path below the scratch folder, or the folder itself for "". */
void assert_path(const struct fixture *fixture, const char *path, const char *below);

/* A job with every key that is built, and the files that it names. */
extern const char full_job[];
void fixture_prepare_full_job(void);
