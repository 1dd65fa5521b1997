#include "job/loader.h"

#include "base/text.h"

static void drop_hosts(struct target *target, size_t first, size_t count)
{
    FOR_EACH (host, target->hosts + first, count)
        host_release(host);
    target->host_count -= count;
    memmove(target->hosts + first, target->hosts + first + count,
            (target->host_count - first) * sizeof *target->hosts);
}

void placement_deal(struct plan *plan, size_t spare_count)
{
    bool local = text_is(plan->target.type, "local");
    size_t hosts = plan->target.host_count - spare_count;
    FOR_EACH (role, plan->roles, plan->role_count) {
        for (int i = 0; i < role->nodes; i++) {
            size_t seat = local ? plan->node_count : plan->node_count % hosts;
            *ARRAY_PUSH(plan->nodes, plan->node_count) = (struct node){(int)(role - plan->roles), (int)seat};
        }
    }
    size_t used = local ? plan->node_count : MIN(plan->node_count, hosts);
    if (!local)
        drop_hosts(&plan->target, used, hosts - used);
    for (size_t i = 0; i < used + spare_count; i++)
        *ARRAY_PUSH(plan->seats, plan->seat_count) = (struct seat){local ? 0 : (int)i, i >= used};
}
