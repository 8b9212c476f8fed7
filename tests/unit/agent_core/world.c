#include "world.h"

struct world *world_create(int64_t cpus, int64_t memory_bytes)
{
    struct world *world = xcalloc(1, sizeof *world);
    world->host = (struct usage){cpus * MILLI_PER_CPU, memory_bytes};
    world->node = (struct node_description){.name = "n1",
                                            .capacity = {cpus * MILLI_PER_CPU, memory_bytes, 1, {{"gpu", 2}}},
                                            .isolation = ISOLATION_CGROUP2,
                                            .lend = LEND_ON,
                                            .max_ratio_percent = 400};
    return world;
}

struct world *world_start(struct world *world)
{
    struct agent_policy policy = agent_policy_default();
    policy.warmup_ms = SECOND;
    world->agent = agent_create(&world->node, &policy, world->now_ms);
    world_run(world, 1);
    world_connect(world);
    return world;
}

void world_destroy(struct world *world)
{
    agent_destroy(world->agent);
    free(world);
}

struct attempt_id job_id(int job)
{
    return (struct attempt_id){.job = (uint64_t)job, .attempt = 1};
}

struct launch owner(int job, int64_t cpu_milli, int64_t memory_bytes)
{
    return (struct launch){.id = job_id(job),
                           .user = "alice",
                           .request = {.cpu_milli = cpu_milli, .memory_bytes = memory_bytes}};
}

struct launch borrower(int job, int64_t cpu_milli, int64_t memory_bytes)
{
    struct launch launch = owner(job, cpu_milli, memory_bytes);
    launch.borrower = true;
    return launch;
}

static void hear(struct world *world, const struct message *message)
{
    switch (message->kind) {
    case MESSAGE_HELLO:
        world->hello_count = message->hello.attempt_count;
        memcpy(world->hello, message->hello.attempts, world->hello_count * sizeof world->hello[0]);
        break;
    case MESSAGE_REPORT:
        world->reports++;
        world->report = message->report;
        world->harvested_us += message->report.harvested_cpu_us;
        break;
    case MESSAGE_STARTED:
        world->started_messages++;
        break;
    case MESSAGE_ENDED:
        world->jobs[message->ended.id.job].end = message->ended.end;
        world->jobs[message->ended.id.job].ended_messages++;
        break;
    case MESSAGE_STARVED:
        world->jobs[message->starved.job].starved_messages++;
        break;
    default:
        fail_msg("an agent sent a message of kind %d", message->kind);
    }
}

static void end_process(struct world *world, int job, enum end_reason reason)
{
    world->jobs[job].alive = false;
    world->jobs[job].memory_bytes = 0;
    agent_ended(world->agent, job_id(job),
                &(struct attempt_end){.reason = reason, .cpu_us = world->jobs[job].cpu_us});
}

static void apply(struct world *world, const struct agent_effect *effect)
{
    struct process *process = &world->jobs[effect->id.job];
    switch (effect->kind) {
    case AGENT_SEND:
        hear(world, &effect->message);
        break;
    case AGENT_LAUNCH:
        process->alive = true;
        process->launches++;
        process->gpus = effect->gpus;
        process->placement = effect->placement;
        process->borrower = effect->message.launch.borrower;
        agent_started(world->agent, effect->id, 1000 + (int32_t)effect->id.job);
        break;
    case AGENT_RECLASS:
        process->borrower = effect->borrower;
        break;
    case AGENT_QUOTA:
        process->quota_milli = effect->quota_milli;
        break;
    case AGENT_WARN:
        process->warnings++;
        process->last_signal = effect->signal;
        process->warned_ms = world->now_ms;
        break;
    case AGENT_KILL:
        process->kills++;
        process->killed_ms = world->now_ms;
        break;
    case AGENT_SIGNAL:
        process->last_signal = effect->signal;
        break;
    case AGENT_LIMIT:
        process->recorded_limit_ms = effect->time_limit_ms;
        break;
    case AGENT_PIN:
        process->placement = effect->placement;
        break;
    case AGENT_FORGET:
        process->forgotten = true;
        break;
    }
}

void world_settle(struct world *world)
{
    for (bool acted = true; acted;) {
        struct agent_effects effects = agent_decide(world->agent);
        acted = effects.list.count > 0;
        ARRAY_FOREACH (effect, &effects.list)
            apply(world, effect);
        agent_effects_free(&effects);
    }
}

void world_tell(struct world *world, struct message message)
{
    struct err err;
    assert_int_equal(agent_receive(world->agent, &message, &err), 0);
    world_settle(world);
}

void world_connect(struct world *world)
{
    agent_session_up(world->agent);
    world_settle(world);
    world_tell(world, (struct message){.kind = MESSAGE_WELCOME});
}

struct process *world_launch(struct world *world, struct launch launch, int64_t cpu_milli,
                             int64_t memory_bytes)
{
    world->jobs[launch.id.job].wants = (struct usage){cpu_milli, memory_bytes};
    world_tell(world, (struct message){.kind = MESSAGE_LAUNCH, .launch = launch});
    return &world->jobs[launch.id.job];
}

void world_stop(struct world *world, int job, enum end_reason reason)
{
    world_tell(world, (struct message){.kind = MESSAGE_STOP, .stop = {job_id(job), reason, "Told to."}});
}

void world_exit(struct world *world, int job)
{
    end_process(world, job, END_EXITED);
    world_settle(world);
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t cpu_asked(const struct process *process)
{
    if (!process->alive)
        return 0;
    return process->quota_milli ? smaller(process->wants.cpu_milli, process->quota_milli)
                                : process->wants.cpu_milli;
}

/* Owners come before borrowers, but the outside only shares evenly with the pool. */
static void run_cpus(struct world *world)
{
    int64_t asked[2] = {0, 0};
    for (int job = 1; job < JOBS_MAX; job++)
        asked[world->jobs[job].borrower] += cpu_asked(&world->jobs[job]);
    int64_t all = asked[0] + asked[1] + world->outside.cpu_milli;
    world->outside_cpu_milli = world->outside.cpu_milli;
    if (all > world->host.cpu_milli)
        world->outside_cpu_milli = world->outside.cpu_milli * world->host.cpu_milli / all;
    int64_t left = world->host.cpu_milli - world->outside_cpu_milli;
    int64_t given[2] = {smaller(asked[0], left), smaller(asked[1], left - smaller(asked[0], left))};
    for (struct process *process = world->jobs; process < world->jobs + JOBS_MAX; process++) {
        int64_t wanted = cpu_asked(process);
        process->cpu_milli = wanted ? wanted * given[process->borrower] / asked[process->borrower] : 0;
        process->cpu_us += process->cpu_milli;
        if (wanted)
            process->wait_us += 1000 - 1000 * process->cpu_milli / process->wants.cpu_milli;
        world->pool_us += process->cpu_milli;
        world->busy_us += process->cpu_milli;
    }
    world->busy_us += world->outside_cpu_milli;
}

/* Returns what all jobs hold. */
static int64_t run_memory(struct world *world)
{
    int64_t total = 0;
    for (int job = 1; job < JOBS_MAX; job++) {
        struct process *process = &world->jobs[job];
        if (!process->alive)
            continue;
        if (process->kills || (process->warnings && !process->ignores_warning)) {
            process->memory_bytes -= process->frees_per_s / SECOND;
            if (!process->frees_per_s || process->memory_bytes <= 0) {
                end_process(world, job, END_NONE);
                world_settle(world);
            }
        } else {
            int64_t step = process->grows_per_s ? process->grows_per_s / SECOND : process->wants.memory_bytes;
            process->memory_bytes = smaller(process->memory_bytes + step, process->wants.memory_bytes);
        }
        total += process->memory_bytes;
    }
    return total;
}

static void take_sample(struct world *world, int64_t pool_bytes)
{
    struct attempt_sample attempts[JOBS_MAX];
    size_t count = 0;
    for (int job = 1; job < JOBS_MAX; job++) {
        const struct process *process = &world->jobs[job];
        if (process->alive)
            attempts[count++] = (struct attempt_sample){job_id(job), process->cpu_us, process->wait_us,
                                                        process->memory_bytes};
    }
    world->samples++;
    agent_sample(world->agent,
                 &(struct agent_sample){.host = world->host,
                                        .busy_cpu_us = world->busy_us,
                                        .pool_cpu_us = world->pool_us,
                                        .pool_bytes = pool_bytes,
                                        .available_bytes = world->host.memory_bytes -
                                                           world->outside.memory_bytes - pool_bytes,
                                        .memory_stall = world->memory_stall,
                                        .attempt_count = count,
                                        .attempts = attempts});
    world_settle(world);
}

void world_run(struct world *world, int64_t duration_ms)
{
    for (int64_t ms = 0; ms < duration_ms; ms++) {
        agent_set_time(world->agent, ++world->now_ms);
        run_cpus(world);
        int64_t pool_bytes = run_memory(world);
        if (pool_bytes > world->peak_bytes)
            world->peak_bytes = pool_bytes;
        if (world->now_ms >= agent_next_sample_ms(world->agent))
            take_sample(world, pool_bytes);
    }
}

int world_victims(const struct world *world)
{
    int count = 0;
    for (int job = 1; job < JOBS_MAX; job++)
        count += world->jobs[job].warnings || world->jobs[job].kills;
    return count;
}

void check_between(int64_t value, int64_t low, int64_t high, const char *text, int line)
{
    if (value < low || value > high)
        fail_msg("line %d: %s is %lld, not from %lld to %lld", line, text, (long long)value, (long long)low,
                 (long long)high);
}
