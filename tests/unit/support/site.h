/* A client and some hosts' transfer servers in one process, each host with a root of its own. */
#pragma once

#include "support/unit.h"
#include "transfer/transfer.h"

enum {
    SITE_MOST_HOSTS = 4
};

/*
 * Paths start at the scratch folder, which is the current one: the project is p/, the roots are h0/, h1/, ...
 */
struct site {
    char *scratch, *before;
    struct event_base *loop;
    size_t count;
    const char *roots[SITE_MOST_HOSTS];
    struct transfer_host hosts[SITE_MOST_HOSTS];
    struct link *gates[SITE_MOST_HOSTS];
    struct transfer_server *servers[SITE_MOST_HOSTS];
    uint64_t uplink, downlink; /* bytes of pieces that the client has sent and received */
    uint64_t cut_after;        /* if not 0, the call is cancelled once the two add up to this */
    bool cancelled;
    struct site_tap *taps;
    struct strings notices;
};

/* For cmocka_unit_test_setup_teardown. */
int site_setup(void **state);
int site_teardown(void **state);
#define site_test(function) cmocka_unit_test_setup_teardown(function, site_setup, site_teardown)

/* Starts afresh with a host for each root, in a vector that ends in NULL. A root may be given twice. */
void site_connect(struct site *site, const char *const *roots);
#define site_hosts(site, ...) site_connect(site, (const char *const[]){__VA_ARGS__, NULL})
struct transfer_site site_view(struct site *site);

/* `job` is the text of a job file in p/, less its `run`. It is planned for an ssh target. */
void site_plan(struct plan *plan, const char *job);
struct snapshot *site_snapshot(struct site *site, const struct plan *plan, struct error *err);
int site_stage_snapshot(struct site *site, const char *run, const struct plan *plan,
                        const struct snapshot *snapshot, struct error *err);
/* All three. `uplink` then counts this call alone. */
int site_stage(struct site *site, const char *run, const char *job, struct error *err);
/* To out/. The caller releases `result`. */
int site_fetch(struct site *site, const char *run, const char *only, struct fetch_result *result,
               struct error *err);
uint64_t site_gc(struct site *site);

/* Makes the folders above it too. */
void put(const char *path, const char *text);
/* Bytes that do not compress. */
void put_noise(const char *path, size_t size, uint64_t seed);
/* Runs shell text that must succeed. */
void sh(const char *format, ...) PRINTF_LIKE(1, 2);
void assert_file(const char *path, const char *text);
