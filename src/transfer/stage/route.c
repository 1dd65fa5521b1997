#include "transfer/stage/route.h"

#include "base/text.h"

enum {
    FAN_OUT = 2
};

static void mark_domain(const struct stop *stops, size_t count, int host, bool *used)
{
    if ((size_t)host < count && (uint64_t)stops[host].owner < count)
        used[stops[host].owner] = true;
}

bool route_needs(struct stop *stops, size_t count, const struct plan *plan, const struct manifest *manifest)
{
    bool any = false;
    FOR_EACH (stop, stops, count)
        stop_release(stop);
    FOR_EACH (part, manifest->parts, manifest->count) {
        if (part->kind != PART_RUNTIME)
            continue;
        AUTO_FREE bool *used = xcalloc(count, sizeof *used);
        FOR_EACH (node, plan->nodes, plan->node_count)
            if (text_is(plan->roles[node->role].runtime, part->name))
                mark_domain(stops, count, plan->seats[node->seat].host, used);
        FOR_EACH (seat, plan->seats, plan->seat_count)
            if (seat->spare)
                mark_domain(stops, count, seat->host, used);
        for (size_t i = 0; i < count; i++) {
            if (used[i] || stops[i].owner != (int64_t)i)
                continue;
            any = true;
            bitmap_set(&stops[i].unused, (size_t)(part - manifest->parts));
            /* One host takes everything, so that what the others share still crosses the uplink once. */
            if ((int64_t)i != stops[0].owner)
                bitmap_set(&stops[i].withheld, (size_t)(part - manifest->parts));
        }
    }
    return any;
}

static int withheld_count(const struct stop *stop)
{
    int count = 0;
    for (size_t i = 0; i < stop->withheld.length; i++)
        count += __builtin_popcount((unsigned char)stop->withheld.data[i]);
    return count;
}

static int by_rank(const void *a, const void *b)
{
    const struct stop *first = *(struct stop *const *)a, *second = *(struct stop *const *)b;
    if (withheld_count(first) != withheld_count(second))
        return withheld_count(first) - withheld_count(second);
    if (first->missing != second->missing)
        return first->missing < second->missing ? -1 : 1;
    return first < second ? -1 : 1;
}

static bool can_serve(const struct stop *source, const struct stop *stop)
{
    for (size_t part = 0; part < source->withheld.length * 8; part++)
        if (bitmap_has(buffer_bytes(&source->withheld), part) &&
            !bitmap_has(buffer_bytes(&stop->withheld), part))
            return false;
    return source->reachable;
}

/* The first of those above that has room, or else the least busy. */
static size_t choose_source(struct stop *const *ranked, size_t rank, const size_t *served)
{
    size_t best = FROM_CLIENT;
    for (size_t i = 0; i < rank && (best == FROM_CLIENT || served[best] >= FAN_OUT); i++)
        if ((best == FROM_CLIENT || served[i] < served[best]) && can_serve(ranked[i], ranked[rank]))
            best = i;
    return best;
}

void route_sources(struct stop *stops, size_t count, uint64_t trifle)
{
    AUTO_FREE struct stop **ranked = xcalloc(count, sizeof *ranked);
    AUTO_FREE size_t *served = xcalloc(count, sizeof *served);
    size_t owners = 0;
    for (size_t i = 0; i < count; i++) {
        stops[i].source = FROM_CLIENT;
        if (stops[i].owner == (int64_t)i)
            ranked[owners++] = &stops[i];
    }
    qsort(ranked, owners, sizeof *ranked, by_rank);
    uint64_t saved = 0;
    for (size_t rank = 1; rank < owners; rank++)
        saved += ranked[rank]->missing;
    for (size_t rank = 1; saved > trifle && rank < owners; rank++) {
        size_t source = ranked[rank]->missing ? choose_source(ranked, rank, served) : FROM_CLIENT;
        if (source == FROM_CLIENT)
            continue;
        ranked[rank]->source = (size_t)(ranked[source] - stops);
        served[source]++;
    }
}

void stop_release(struct stop *stop)
{
    buffer_release(&stop->unused);
    buffer_release(&stop->withheld);
}
