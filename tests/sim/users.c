/* The operator, the users and their masters. */
#include <inttypes.h>

#include "allocator/core/job.h"
#include "shared/units.h"
#include "tests/sim/sim.h"

enum { UNFINISHED_JOBS_MAX = 30 };

static const char *const users[USERS] = {"ann", "bob", "cy", "di"};
static const char *const leaves[] = {"a", "b.x", "b.y", "c"};

void make_cluster(struct sim *sim)
{
    sim->machine_count = sim->chasing_masters ? MACHINES_MAX : (size_t)between(sim, 1, 6);
    for (size_t i = 0; i < sim->machine_count; i++) {
        struct machine *machine = &sim->machines[i];
        int64_t scale = sim->chasing_masters ? 8 : 1;
        /* The first has everything, so that every job can run in the end. */
        machine->sim = sim;
        machine->node =
            (struct node_description){.capacity = {.cpu_milli = scale * between(sim, 4, 8) * MILLI_PER_CPU,
                                                   .memory_bytes = scale * between(sim, 6, 16) * GIB},
                                      .isolation = ISOLATION_CGROUP2,
                                      .lend = LEND_ON,
                                      .max_ratio_percent = 400};
        text_format(machine->node.name, NAME_SIZE, "n%zu", i);
        if (i == 0 || one_in(sim, 3))
            machine->node.capacity.countables[machine->node.capacity.countable_count++] =
                (struct countable){"gpu", between(sim, 1, 2)};
        if (i == 0 || one_in(sim, 3))
            text_copy(machine->node.labels.names[machine->node.labels.count++], NAME_SIZE, "ssd");
        trace(sim, "node n%zu: %s CPUs, %s, %" PRId64 " gpu%s", i,
              cpus_text(machine->node.capacity.cpu_milli).text,
              size_text(machine->node.capacity.memory_bytes).text, machine->node.capacity.countables[0].count,
              machine->node.labels.count ? ", ssd" : "");
    }
}

static void add_queue(struct sim *sim, const char *name, int64_t percent)
{
    struct queue_config queue = queue_config_default(name);
    bool limited = sim->phase != PHASE_DRAIN;
    queue.guarantee = (struct share){.form = SHARE_FRACTION, .fraction = (double)percent / 100};
    if (limited && one_in(sim, 4))
        queue.maximum =
            (struct share){.form = SHARE_FRACTION, .fraction = (double)between(sim, percent, 100) / 100};
    queue.reservable = sim->booking && (strcmp(name, "a") == 0 || strcmp(name, "b.x") == 0);
    queue.preemptable =
        queue.reservable || (sim->booking && strcmp(name, "b") == 0) || (sim->preemption && !one_in(sim, 10));
    if (queue.reservable && one_in(sim, 2)) {
        queue.quota.max_percent = (double)between(sim, 50, 100);
        queue.quota.average_percent = (double)between(sim, 20, 70);
        queue.quota.window_s = between(sim, 10, 40);
    }
    queue.fair = one_in(sim, 3);
    queue.max_master_percent = sim->chasing_masters ? 100 : (double)between(sim, 5, 50);
    queue.min_user_percent = one_in(sim, 5) ? 50 : 0;
    queue.user_limit_factor = limited && one_in(sim, 5) ? (double)between(sim, 1, 4) / 2 : 0;
    queue.limits.running_per_user = !sim->chasing_masters && one_in(sim, 8) ? 2 : 0;
    if (one_in(sim, 4))
        ARRAY_PUSH(&queue.weights, ((struct user_weight){"ann", 2}));
    trace(sim, "queue %s: %" PRId64 "%%, maximum %g, factor %g, min %g%s%s%s", name, percent,
          queue.maximum.fraction, queue.user_limit_factor, queue.min_user_percent, queue.fair ? ", fair" : "",
          queue.preemptable ? "" : ", not preemptable", queue.weights.count ? ", ann x2" : "");
    ARRAY_PUSH(&sim->config.queues, queue);
}

void make_config(struct sim *sim)
{
    cluster_config_free(&sim->config);
    sim->config = cluster_config_default();
    sim->config.node_timeout_ms = 6000;
    int64_t first = between(sim, 0, 70), second = between(sim, 0, 100 - first), inner = between(sim, 0, 100);
    add_queue(sim, "a", first);
    add_queue(sim, "b", second);
    add_queue(sim, "b.x", inner);
    add_queue(sim, "b.y", 100 - inner);
    if (!sim->preemption || !one_in(sim, 4))
        add_queue(sim, "c", one_in(sim, 4) ? 0 : 100 - first - second);
    struct err err;
    if (sim->cluster && cluster_configure(sim->cluster, &sim->config, &err) < 0)
        sim_fail(sim, "%s", err.message);
}

struct resource_spec any_size(struct sim *sim)
{
    struct resource_spec size = {.cpu_milli = between(sim, 1, one_in(sim, 4) ? 8 : 3) * 500,
                                 .memory_bytes = between(sim, 1, one_in(sim, 4) ? 8 : 3) * 512 * MIB};
    if (one_in(sim, 8))
        size.countables[size.countable_count++] = (struct countable){"gpu", 1};
    return size;
}

static struct job_spec any_job(struct sim *sim)
{
    struct job_spec spec = {.wait_for_node = true};
    spec.user = users[between(sim, 0, USERS - 1)];
    spec.queue = leaves[between(sim, 0, COUNT_OF(leaves) - 1)];
    spec.class = one_in(sim, 2) ? CLASS_FLEXIBLE : (enum job_class)between(sim, 0, CLASS_COUNT - 1);
    spec.priority = one_in(sim, 4) ? (int32_t)between(sim, -1, 2) : 0;
    spec.count = (uint32_t)between(sim, 1, one_in(sim, 3) ? 12 : 2);
    spec.requeue = !one_in(sim, 5);
    spec.master = one_in(sim, 8);
    spec.request = any_size(sim);
    if (one_in(sim, 8))
        text_copy(spec.labels.names[spec.labels.count++], NAME_SIZE, "ssd");
    return spec;
}

/* 0 if it is refused, as it may be for a removed queue. */
static uint64_t submit_with(struct sim *sim, const struct job_spec *spec, struct submission *submission)
{
    uint64_t id;
    if (cluster_submit(sim->cluster, spec, &id, &(struct err){0}) < 0) {
        ranges_free(&submission->array);
        return 0;
    }
    submission->requeue = spec->requeue;
    submission->had_limit = spec->policy.stop.time_limit_ms > 0;
    ranges_free(&store_submission(sim, id)->array); /* Of one that was lost before its commit. */
    *store_submission(sim, id) = *submission;
    trace(sim, "job %" PRIu64 " is %s, priority %d%s%s%s", id, job_class_names[spec->class], spec->priority,
          spec->master ? ", with a master" : "", spec->requeue ? "" : ", no requeue",
          spec->labels.count ? ", on ssd" : "");
    return id;
}

static uint64_t submit(struct sim *sim, const struct job_spec *spec)
{
    return submit_with(sim, spec, &(struct submission){0});
}

static struct headroom_view headroom_for(struct sim *sim, const char *user, const char *queue,
                                         const struct job_labels *labels, const struct resource_spec *size)
{
    struct headroom_query query = {
        .who.user = user, .queue = queue, .labels = *labels, .sized = true, .size = *size};
    struct headroom_view headroom = {0};
    view_headroom(sim->cluster, &query, &headroom, &(struct err){0});
    return headroom;
}

/* Promise 4: who asks for more than `fits` gets exactly that many. */
static void probe_headroom(struct sim *sim)
{
    struct job_spec spec = any_job(sim);
    spec.master = false;
    spec.class = one_in(sim, 2) ? CLASS_GUARANTEED : CLASS_FLEXIBLE;
    struct headroom_view headroom = headroom_for(sim, spec.user, spec.queue, &spec.labels, &spec.request);
    spec.count = (uint32_t)(headroom.fits + between(sim, 1, 3));
    uint64_t id = submit(sim, &spec);
    head_schedule(sim);
    const struct job *job = job_find(sim->cluster, id);
    if (job && job->admitted) {
        int64_t owners = job->taken[LINE_OWN].of[RESOURCE_CPU] / spec.request.cpu_milli;
        if (owners != headroom.fits || !resources_fit(&job->taken[LINE_OWN], &headroom.headroom))
            sim_fail(sim, "headroom promised job %" PRIu64 " %" PRId64 " containers, and it got %" PRId64, id,
                     headroom.fits, owners);
        sim->tally->probes++;
    }
    if (job && !one_in(sim, 4))
        cluster_cancel(sim->cluster, id);
}

/* It gives back whatever borrows, and asks for all that it could get or win. Like a master that waits on the
 * long poll, it answers each headroom once. */
static void chase_headroom(struct sim *sim, struct job *job)
{
    struct err err;
    const struct container *container, *next;
    bool released = false;
    DL_FOREACH_SAFE2 (job->containers, container, next, job_next) {
        if (container->key.index > 0 && container->node && container->record.borrower &&
            container->record.stopping == END_NONE) {
            cluster_release_container(sim->cluster, job->record.id, container->record.id.index, &err);
            released = true;
        }
    }
    if (released)
        return;
    struct resource_spec size = {.cpu_milli = (int64_t)(1 + job->record.id % 3) * 500,
                                 .memory_bytes = (int64_t)(1 + job->record.id % 4) * 512 * MIB};
    struct headroom_view headroom =
        headroom_for(sim, job->record.user, job->record.queue, &job->record.labels, &size);
    int64_t count =
        headroom.fits + resources_count_fitting(&(struct resources){{size.cpu_milli, size.memory_bytes}},
                                                &headroom.reclaimable);
    uint64_t *answered = &sim->answered_headroom[job->record.id - 1];
    if (count == 0 || job->record.counts.pending > 0 || *answered == headroom.version)
        return;
    *answered = headroom.version;
    cluster_add_containers(sim->cluster, job->record.id, (uint32_t)count, &size, &(uint32_t){0}, &err);
}

static void step_chasers(struct sim *sim)
{
    if (sim->cluster->totals.last_job_id < sim->chasing_masters) {
        struct job_spec spec = any_job(sim);
        submit(sim, &(struct job_spec){.user = spec.user,
                                       .queue = spec.queue,
                                       .count = 1,
                                       .requeue = true,
                                       .master = true,
                                       .class = CLASS_FLEXIBLE,
                                       .request = {.cpu_milli = 100, .memory_bytes = 128 * MIB},
                                       .wait_for_node = true});
    }
    for (struct job *job = sim->cluster->jobs; job; job = job->hh.next) {
        if (job->record.started_ms && one_in(sim, 5)) {
            chase_headroom(sim, job);
            head_schedule(sim);
        }
    }
}

static void meddle(struct sim *sim, uint64_t id)
{
    struct err err;
    uint32_t number;
    struct resource_spec size = any_size(sim);
    const struct job *job = job_find(sim->cluster, id);
    if (!job)
        return;
    if (one_in(sim, 6))
        cluster_cancel(sim->cluster, id);
    else if (one_in(sim, 2))
        cluster_add_containers(sim->cluster, id, (uint32_t)between(sim, 1, 4), &size, &number, &err);
    else if (one_in(sim, 3))
        cluster_release_pending(sim->cluster, id, &number, &err);
    else
        cluster_release_container(sim->cluster, id, (uint32_t)between(sim, 0, job->record.container_count),
                                  &err);
}

void users_step(struct sim *sim)
{
    if (sim->booking)
        bookings_step(sim);
    if (sim->phase != PHASE_DRAIN && sim->chasing_masters)
        step_chasers(sim);
    if (sim->phase != PHASE_BUSY || sim->chasing_masters)
        return;
    bool has_room = HASH_COUNT(sim->cluster->jobs) < UNFINISHED_JOBS_MAX;
    if (!sim->preemption && has_room && one_in(sim, 10))
        probe_headroom(sim);
    if (has_room && one_in(sim, 12)) {
        struct job_spec spec = any_job(sim);
        struct submission submission = {0};
        use_any_reservation(sim, &spec);
        add_any_terms(sim, &spec, &submission);
        submit_with(sim, &spec, &submission);
    }
    if (one_in(sim, 5))
        meddle(sim, (uint64_t)between(sim, 0, (int64_t)sim->cluster->totals.last_job_id));
    if (one_in(sim, 400))
        make_config(sim);
}
