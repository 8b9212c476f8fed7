/* Which GPUs and which cores each attempt gets. Only an owner is pinned, so nobody is evicted for a core. */
#include "agent/core/state.h"
#include "shared/units.h"

void agent_set_cores(struct agent *agent, const struct cpu_core *cores, size_t count)
{
    ARRAY_FREE(&agent->cores);
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(&agent->cores, cores[i]);
}

static int64_t gpus_in(const struct resource_spec *spec)
{
    for (size_t i = 0; i < spec->countable_count; i++)
        if (strcmp(spec->countables[i].name, GPU_RESOURCE) == 0)
            return spec->countables[i].count;
    return 0;
}

/* Admission has seen to it that enough are free. */
static void assign_gpus(const struct agent *agent, struct attempt *attempt)
{
    int64_t wanted = gpus_in(&attempt->launch.request);
    if (wanted == 0)
        return;
    struct unit_set taken = {0};
    for (const struct attempt *other = agent->attempts; other; other = other->hh.next)
        if (attempt_has_processes(other))
            unit_set_join(&taken, &other->gpus);
    for (size_t gpu = 0; gpu < UNITS_MAX && wanted > 0; gpu++) {
        if (!unit_set_has(&taken, gpu)) {
            unit_set_add(&attempt->gpus, gpu);
            wanted--;
        }
    }
}

static bool wants_cores(const struct attempt *attempt)
{
    return attempt_has_processes(attempt) && attempt->launch.exclusive_cores && !attempt->launch.borrower;
}

static bool holds_cores(const struct attempt *attempt)
{
    return wants_cores(attempt) && attempt->placement.exclusive;
}

static int64_t cpus_needed(const struct attempt *attempt)
{
    return most(1, (attempt->launch.request.cpu_milli + MILLI_PER_CPU - 1) / MILLI_PER_CPU);
}

static struct unit_set pinned_cpus(const struct agent *agent)
{
    struct unit_set pinned = {0};
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        if (holds_cores(attempt))
            unit_set_join(&pinned, &attempt->placement.cpus);
    return pinned;
}

static int64_t free_cpus_of(const struct agent *agent, uint32_t numa_node, const struct unit_set *taken)
{
    int64_t count = 0;
    ARRAY_FOREACH (core, &agent->cores)
        if (core->numa_node == numa_node && !unit_set_meets(&core->cpus, taken))
            count += unit_set_count(&core->cpus);
    return count;
}

/* The fullest that is enough, which leaves room for a large request. If none is enough, the emptiest. */
static bool choose_numa_node(const struct agent *agent, const struct unit_set *taken, int64_t needed,
                             uint32_t *chosen)
{
    int64_t best = 0;
    ARRAY_FOREACH (core, &agent->cores) {
        if (core > agent->cores.items && core[-1].numa_node == core->numa_node)
            continue;
        int64_t count = free_cpus_of(agent, core->numa_node, taken);
        if (best >= needed ? count >= needed && count <= best : count >= best) {
            best = count;
            *chosen = core->numa_node;
        }
    }
    return best > 0;
}

/* Empty if too few are free. From the last core down, since the first serves most of a host's interrupts. */
static struct unit_set choose_cores(const struct agent *agent, int64_t needed)
{
    struct unit_set taken = pinned_cpus(agent), chosen = {0};
    for (uint32_t numa_node = 0; needed > 0;) {
        if (!choose_numa_node(agent, &taken, needed, &numa_node))
            return (struct unit_set){0};
        for (size_t i = agent->cores.count; i > 0 && needed > 0; i--) {
            const struct cpu_core *core = &agent->cores.items[i - 1];
            if (core->numa_node != numa_node || unit_set_meets(&core->cpus, &taken))
                continue;
            unit_set_join(&chosen, &core->cpus);
            unit_set_join(&taken, &core->cpus);
            needed -= unit_set_count(&core->cpus);
        }
    }
    return chosen;
}

/* The CPUs of containers that are not pinned. Empty: anywhere. */
struct commons {
    struct unit_set owners, borrowers;
};

/* Whole cores may be more than their holder booked, and the rest may be booked by others. This shares a
 * holder's last CPUs, idle ones or also the one that it booked a part of, and returns what is still missing.
 */
static int64_t give_back(const struct attempt *holder, bool partly_booked, int64_t missing_milli,
                         struct unit_set *shared)
{
    int64_t unbooked =
        unit_set_count(&holder->placement.cpus) * MILLI_PER_CPU - holder->launch.request.cpu_milli;
    for (size_t cpu = UNITS_MAX; cpu > 0 && missing_milli > 0; cpu--) {
        if (unbooked < (partly_booked ? 1 : MILLI_PER_CPU))
            break;
        if (!unit_set_has(&holder->placement.cpus, cpu - 1))
            continue;
        if (!unit_set_has(shared, cpu - 1))
            missing_milli -= least(unbooked, MILLI_PER_CPU);
        unit_set_add(shared, cpu - 1);
        unbooked -= MILLI_PER_CPU;
    }
    return missing_milli;
}

static struct commons commons_of(const struct agent *agent)
{
    struct commons commons = {0};
    struct unit_set pinned = pinned_cpus(agent);
    if (unit_set_is_empty(&pinned))
        return commons;
    ARRAY_FOREACH (core, &agent->cores)
        unit_set_join(&commons.borrowers, &core->cpus);
    unit_set_remove(&commons.borrowers, &pinned);
    commons.owners = commons.borrowers;

    int64_t missing_milli = -unit_set_count(&commons.owners) * MILLI_PER_CPU;
    for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
        if (attempt_has_processes(attempt) && !attempt->launch.borrower && !holds_cores(attempt))
            missing_milli += attempt->launch.request.cpu_milli;
    for (int partly_booked = 0; partly_booked <= 1; partly_booked++)
        for (const struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next)
            if (holds_cores(attempt))
                missing_milli = give_back(attempt, partly_booked, missing_milli, &commons.owners);
    if (unit_set_is_empty(&commons.borrowers))
        commons.borrowers = commons.owners;
    return commons;
}

static struct cpu_placement common_placement(const struct commons *commons, const struct attempt *attempt)
{
    return (struct cpu_placement){.cpus = attempt->launch.borrower ? commons->borrowers : commons->owners};
}

/* True if it has got cores just now. */
static bool try_to_pin(const struct agent *agent, struct attempt *attempt)
{
    if (!wants_cores(attempt) || attempt->placement.exclusive)
        return false;
    struct unit_set cpus = choose_cores(agent, cpus_needed(attempt));
    if (unit_set_is_empty(&cpus))
        return false;
    attempt->placement = (struct cpu_placement){cpus, true};
    return true;
}

void agent_assign_hardware(struct agent *agent, struct attempt *attempt)
{
    assign_gpus(agent, attempt);
    agent->pinning |= attempt->launch.exclusive_cores;
    if (!agent->pinning || try_to_pin(agent, attempt))
        return;
    struct commons commons = commons_of(agent);
    attempt->placement = common_placement(&commons, attempt);
}

void agent_pin_cores(struct agent *agent)
{
    if (!agent->pinning)
        return;
    agent->pinning = false;
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        agent->pinning |= attempt->launch.exclusive_cores && attempt_has_processes(attempt);
        if (try_to_pin(agent, attempt)) {
            agent_emit(agent, AGENT_PIN, attempt->id)->placement = attempt->placement;
            agent->report_due = true;
        }
    }
    struct commons commons = commons_of(agent);
    for (struct attempt *attempt = agent->attempts; attempt; attempt = attempt->hh.next) {
        struct cpu_placement wanted = common_placement(&commons, attempt);
        if (!attempt_has_processes(attempt) || holds_cores(attempt) ||
            (!attempt->placement.exclusive && unit_set_equal(&wanted.cpus, &attempt->placement.cpus)))
            continue;
        attempt->placement = wanted;
        agent_emit(agent, AGENT_PIN, attempt->id)->placement = wanted;
    }
}
