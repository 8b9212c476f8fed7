/* The allocator's core and one agent's core for each host, with default settings, joined directly. Host N has
 * session N, counted from 1, and job N is its owner. */
#include "agent/core/agent.h"
#include "allocator/core/view.h"
#include "shared/units.h"
#include "tests/bench/closed_loop/hosts.h"

enum { WAITING_JOBS_MIN = 8, BORROWERS_MAX = 1024 };

struct loop {
    struct hosts *hosts;
    struct cluster *cluster;
    struct agent **agents;
    uint64_t last_job;
};

static const uint8_t KEY[NODE_KEY_SIZE];

static struct attempt_id id_of(const struct borrower *borrower)
{
    return (struct attempt_id){.job = borrower->job.number, .attempt = borrower->attempt};
}

static void end_borrower(struct loop *loop, size_t index, struct borrower *borrower)
{
    struct attempt_end end = {.reason = borrower_is_done(borrower) ? END_EXITED : END_NONE,
                              .cpu_us = borrower->cpu_us};
    agent_ended(loop->agents[index], id_of(borrower), &end);
    host_end_borrower(loop->hosts, &loop->hosts->list.items[index], borrower);
}

/* A victim ends at its warning. No quota is ever set: the node is the whole host, and nothing else runs
 * there. */
static void apply(struct loop *loop, size_t index, const struct agent_effect *effect)
{
    struct host *host = &loop->hosts->list.items[index];
    struct err err;
    if (effect->kind == AGENT_SEND)
        INVARIANT(cluster_receive(loop->cluster, index + 1, KEY, &effect->message, &err) == 0);
    if (effect->kind == AGENT_LAUNCH) {
        if (effect->message.launch.borrower)
            *ARRAY_ADD(&host->borrowers) = (struct borrower){.job = job_numbered(effect->id.job),
                                                             .attempt = effect->id.attempt,
                                                             .started_ms = loop->hosts->now_ms};
        else
            INVARIANT(effect->id.job == index + 1);
        agent_started(loop->agents[index], effect->id, 1);
    }
    if (effect->kind != AGENT_WARN && effect->kind != AGENT_KILL)
        return;
    INVARIANT(effect->id.job > loop->hosts->list.count);
    for (size_t i = host->borrowers.count; i-- > 0;)
        if (host->borrowers.items[i].job.number == effect->id.job)
            end_borrower(loop, index, &host->borrowers.items[i]);
}

static void settle_agent(struct loop *loop, size_t index)
{
    for (bool changed = true; changed;) {
        struct agent_effects effects = agent_decide(loop->agents[index]);
        changed = false;
        ARRAY_FOREACH (effect, &effects.list) {
            apply(loop, index, effect);
            changed |= effect->kind != AGENT_SEND;
        }
        agent_effects_free(&effects);
    }
}

static void settle_cluster(struct loop *loop)
{
    while (cluster_wants_pass(loop->cluster) || cluster_has_effects(loop->cluster)) {
        cluster_schedule(loop->cluster, PLACEMENTS_PER_PASS);
        struct effects effects = cluster_take_effects(loop->cluster);
        ARRAY_FOREACH (command, &effects.commands) {
            struct err err;
            INVARIANT(agent_receive(loop->agents[command->session - 1], &command->message, &err) == 0);
            settle_agent(loop, command->session - 1);
        }
        effects_free(&effects);
    }
}

static void submit(struct loop *loop, enum job_class class, struct usage size)
{
    struct job_spec spec = {.user = class == CLASS_GUARANTEED ? "owner" : "borrower",
                            .class = class,
                            .count = 1,
                            .requeue = true,
                            .request = {.cpu_milli = size.cpu_milli, .memory_bytes = size.memory_bytes}};
    struct err err;
    INVARIANT(cluster_submit(loop->cluster, &spec, &loop->last_job, &err) == 0);
    settle_cluster(loop);
}

static void sample(struct loop *loop, size_t index)
{
    const struct host *host = &loop->hosts->list.items[index];
    struct attempt_sample attempts[BORROWERS_MAX + 1];
    INVARIANT(host->borrowers.count <= BORROWERS_MAX);
    size_t count = 0;
    attempts[count++] = (struct attempt_sample){
        {.job = index + 1, .attempt = 1}, host->owner_cpu_us, 0, host->owner_used.memory_bytes};
    ARRAY_FOREACH (borrower, &host->borrowers)
        attempts[count++] = (struct attempt_sample){id_of(borrower), borrower->cpu_us, borrower->wait_us,
                                                    borrower->used.memory_bytes};
    agent_sample(loop->agents[index], &(struct agent_sample){.host = host->capacity,
                                                             .busy_cpu_us = host->cpu_us,
                                                             .pool_cpu_us = host->cpu_us,
                                                             .pool_bytes = host->used.memory_bytes,
                                                             .available_bytes = host->capacity.memory_bytes -
                                                                                host->used.memory_bytes,
                                                             .attempt_count = count,
                                                             .attempts = attempts});
    settle_agent(loop, index);
}

static void add_node(struct loop *loop, size_t index)
{
    struct usage capacity = loop->hosts->list.items[index].capacity;
    struct node_description node = {
        .capacity = {.cpu_milli = capacity.cpu_milli, .memory_bytes = capacity.memory_bytes},
        .isolation = ISOLATION_CGROUP2,
        .lend = LEND_ON,
        .max_ratio_percent = 400};
    text_format(node.name, sizeof node.name, "n%zu", index);
    struct agent_policy policy = agent_policy_default();
    loop->agents[index] = agent_create(&node, &policy, 0);
    agent_session_up(loop->agents[index]);
    sample(loop, index);
    settle_cluster(loop);
    submit(loop, CLASS_GUARANTEED, capacity);
}

static void step(struct loop *loop)
{
    struct hosts *hosts = loop->hosts;
    for (int64_t ms = TICK_INTERVAL_MS; ms <= STEP_MS; ms += TICK_INTERVAL_MS) {
        cluster_set_time(loop->cluster, (struct cluster_time){hosts->now_ms + ms, hosts->now_ms + ms});
        cluster_tick(loop->cluster);
    }
    hosts_step(hosts);
    for (size_t index = 0; index < hosts->list.count; index++) {
        struct host *host = &hosts->list.items[index];
        agent_set_time(loop->agents[index], hosts->now_ms);
        for (size_t i = host->borrowers.count; i-- > 0;)
            if (borrower_is_done(&host->borrowers.items[i]))
                end_borrower(loop, index, &host->borrowers.items[i]);
        sample(loop, index);
    }
    settle_cluster(loop);
    struct status_view status;
    for (view_status(loop->cluster, &status); status.pending_containers < WAITING_JOBS_MIN;
         view_status(loop->cluster, &status))
        submit(loop, CLASS_OPPORTUNISTIC,
               (struct usage){MILLI_PER_CPU, job_numbered(loop->last_job + 1).request_bytes});
}

void run_cores(struct hosts *hosts)
{
    AUTO_FREE struct agent **agents = xcalloc(hosts->list.count, sizeof *agents);
    struct loop loop = {
        .hosts = hosts, .cluster = cluster_create((struct cluster_time){1, 1}), .agents = agents};
    struct cluster_config config = cluster_config_default();
    struct err err;
    INVARIANT(cluster_configure(loop.cluster, &config, &err) == 0);
    for (size_t index = 0; index < hosts->list.count; index++)
        add_node(&loop, index);
    while (hosts->now_ms < hosts->end_ms)
        step(&loop);
    for (size_t index = 0; index < hosts->list.count; index++)
        agent_destroy(agents[index]);
    cluster_destroy(loop.cluster);
    cluster_config_free(&config);
}
