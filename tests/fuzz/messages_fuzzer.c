/* Each line is a message, which goes to the core that it is meant for. An empty line lets time pass. */
#include "agent/core/agent.h"
#include "proto/codec.h"
#include "shared/units.h"
#include "tests/fuzz/fuzz.h"

enum { PAUSE_MS = 7000, LINES_MAX = 40 };

struct cores {
    struct cluster *cluster;
    struct agent *agent;
    uint64_t session;
    int64_t now_ms;
};

static void submit_jobs(struct cluster *cluster)
{
    for (enum job_class kind = 0; kind < CLASS_COUNT; kind++) {
        struct job_spec spec = {.user = kind == CLASS_FLEXIBLE ? "ann" : "bob",
                                .class = kind,
                                .count = 2,
                                .requeue = kind != CLASS_GUARANTEED,
                                .master = kind == CLASS_GUARANTEED,
                                .request = {.cpu_milli = MILLI_PER_CPU, .memory_bytes = GIB}};
        INVARIANT(cluster_submit(cluster, &spec, &(uint64_t){0}, &(struct err){0}) == 0);
    }
}

/* Everything starts at once, and ends as soon as it is killed. */
static void settle_agent(struct agent *agent)
{
    for (size_t count = 1; count > 0;) {
        struct agent_effects effects = agent_decide(agent);
        count = effects.list.count;
        ARRAY_FOREACH (effect, &effects.list) {
            if (effect->kind == AGENT_SEND)
                fuzz_check_sendable(&effect->message);
            else if (effect->kind == AGENT_LAUNCH)
                agent_started(agent, effect->message.launch.id, 100);
            else if (effect->kind == AGENT_KILL)
                agent_ended(agent, effect->id, &(struct attempt_end){.exit_code = 137});
        }
        agent_effects_free(&effects);
    }
}

static void pass_time(struct cores *cores)
{
    cores->now_ms += PAUSE_MS;
    cluster_set_time(cores->cluster, (struct cluster_time){cores->now_ms, FUZZ_NOW_S * 1000 + cores->now_ms});
    cluster_tick(cores->cluster);
    fuzz_cluster_settle(cores->cluster);
    agent_set_time(cores->agent, cores->now_ms);
    struct attempt_sample first = {{1, 0, 1}, cores->now_ms * 500, 0, GIB};
    agent_sample(cores->agent, &(struct agent_sample){.host = {4 * MILLI_PER_CPU, 8 * GIB},
                                                      .pool_bytes = GIB,
                                                      .available_bytes = 7 * GIB,
                                                      .attempt_count = 1,
                                                      .attempts = &first});
    settle_agent(cores->agent);
}

static void deliver(struct cores *cores, const struct message *message)
{
    struct err err;
    if (message->kind >= MESSAGE_WELCOME) {
        if (agent_receive(cores->agent, message, &err) < 0) {
            agent_session_down(cores->agent);
            agent_session_up(cores->agent);
        }
        settle_agent(cores->agent);
        return;
    }
    cores->session += message->kind == MESSAGE_HELLO;
    if (cluster_receive(cores->cluster, cores->session, (uint8_t[NODE_KEY_SIZE]){1}, message, &err) < 0)
        cluster_disconnect(cores->cluster, cores->session);
    fuzz_cluster_settle(cores->cluster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct node_description node = {.name = "n",
                                    .capacity = {4 * MILLI_PER_CPU, 8 * GIB, 1, {{"gpu", 2}}},
                                    .isolation = ISOLATION_CGROUP2,
                                    .lend = LEND_ON,
                                    .max_ratio_percent = 400};
    struct agent_policy policy = agent_policy_default();
    struct cores cores = {fuzz_cluster_create(), agent_create(&node, &policy, 0), .session = 1};
    /* As after a long life, so that sums are near their ends. */
    cluster_restore_totals(cores.cluster, &(struct totals_record){.harvested_cpu_us = INT64_MAX - 1000,
                                                                  .wasted_cpu_us = INT64_MAX - 1000});
    submit_jobs(cores.cluster);
    agent_session_up(cores.agent);
    pass_time(&cores);

    const char *line = (const char *)data, *end = line + size;
    for (int count = 0; line < end && count < LINES_MAX; count++) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((newline ? newline : end) - line);
        struct decoded_message decoded;
        if (length == 0) {
            pass_time(&cores);
        } else if (message_decode(line, length, &decoded, &(struct err){0}) == 0) {
            fuzz_check_sendable(&decoded.message);
            deliver(&cores, &decoded.message);
            decoded_message_free(&decoded);
        }
        line += length + (newline != NULL);
    }
    cluster_destroy(cores.cluster);
    agent_destroy(cores.agent);
    return 0;
}
