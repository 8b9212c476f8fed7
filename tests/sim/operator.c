/* Drains, removals, and a node that cannot launch. The first node is never removed or sick, and can run
 * anything, so no job may fail for any of this. */
#include "allocator/core/node.h"
#include "tests/sim/sim.h"

static bool first_node_is_stored(const struct sim *sim)
{
    ARRAY_FOREACH (node, &sim->store.nodes)
        if (strcmp(node->description.name, sim->machines[0].node.name) == 0)
            return true;
    return false;
}

static void resume_all(struct sim *sim)
{
    for (size_t i = 0; i < sim->machine_count; i++)
        cluster_resume_node(sim->cluster, sim->machines[i].node.name, &(struct err){0});
}

void operator_step(struct sim *sim)
{
    struct err err;
    if (sim->phase != PHASE_BUSY) {
        resume_all(sim);
    } else if (strikes(sim, 300)) {
        int64_t which = between(sim, 0, (int64_t)sim->machine_count - 1);
        const char *name = sim->machines[which].node.name;
        if (which == 0 || cluster_remove_node(sim->cluster, name, &err) < 0)
            cluster_drain_node(sim->cluster, name, "FAULT the operator drains it", &err);
    } else if (sim->machine_count > 1 && first_node_is_stored(sim) && strikes(sim, 600)) {
        struct machine *sick = &sim->machines[1];
        sick->sick_until_ms = sim->now_ms + between(sim, 100, 30000);
        trace(sim, "FAULT %s fails every launch until %.2fs", sick->node.name,
              (double)sick->sick_until_ms / 1000);
    } else if (sim->faulty && one_in(sim, 200)) {
        resume_all(sim);
    }
    head_schedule(sim);
}

void operator_check(struct sim *sim, const struct effects *effects)
{
    ARRAY_FOREACH (record, &effects->nodes)
        if (record->drained_by == DRAIN_LAUNCH_FAULTS &&
            strcmp(record->description.name, sim->machines[1].node.name) != 0)
            sim_fail(sim, "%s was drained though it is healthy", record->description.name);
    ARRAY_FOREACH (slot, &sim->cluster->nodes) {
        const struct node *node = *slot;
        if (node->record.drained_by != DRAIN_NONE && (node_is_open(node) || node->holds || node->gatherer))
            sim_fail(sim, "%s is drained, yet takes work or holds room", node_name(node));
    }
}
