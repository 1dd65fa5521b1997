/* Who needs what, and who gets it from whom. No I/O here. */
#pragma once

#include "job/plan.h"
#include "transfer/content/manifest.h"

#define FROM_CLIENT SIZE_MAX

/*
 * One for each host. Runtimes are the only parts that some hosts can do without; sets of parts are bitmaps.
 */
struct stop {
    int64_t owner;          /* of its storage domain */
    struct buffer unused;   /* the runtimes that no node of its domain can run with */
    struct buffer withheld; /* those of them that it does not pass on either, and so is not sent */
    bool reachable;         /* it listens for other hosts */
    uint64_t missing;       /* bytes, at most */
    size_t source;          /* a host's number, or FROM_CLIENT */
};

/* Fills `unused` and `withheld`, given `owner`. Returns whether any host can do without anything. */
bool route_needs(struct stop *stops, size_t count, const struct plan *plan, const struct manifest *manifest);
/*
 * Fills `source` for the owners. They form a tree with those that lack least at the top, so that the client
 * sends only what all of them lack. If it would save no more than `trifle` bytes, the client serves each.
 */
void route_sources(struct stop *stops, size_t count, uint64_t trifle);
void stop_release(struct stop *stop);
