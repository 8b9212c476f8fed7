/* The agent's pure core: events and the time go in, effects come out. It does no I/O and reads no clock.
 *
 * A shell sets the time, reports what happened, and calls `agent_decide`. It carries out the effects in
 * order, reports what came of them, and decides again until there are none. By `agent_next_sample_ms` it
 * hands in a new sample: that is the core's only timer. */
#pragma once

#include "agent/core/history.h"
#include "proto/message.h"
#include "shared/array.h"
#include "shared/hardware.h"

struct agent;

/* What may change while the agent runs. */
struct agent_policy {
    int64_t warmup_ms;
    int64_t grace_ms;     /* From the warning signal to SIGKILL, for a job that names none. */
    int64_t max_grace_ms; /* The most that a borrower may ask for beyond that: an owner may be waiting. */
    double risk;
};

/* Counters start at zero with the attempt. A negative value was not measured. */
struct attempt_sample {
    struct attempt_id id;
    int64_t cpu_us;
    int64_t cpu_wait_us; /* Time that it was ready to run and did not. */
    int64_t memory_bytes;
};

/* One instant of the real host, whatever the node's capacity is. */
struct agent_sample {
    struct usage host;
    int64_t busy_cpu_us; /* A counter, of everything on the host. */
    int64_t pool_cpu_us; /* A counter, of all attempts, ended ones too. */
    int64_t pool_bytes;  /* Of all attempts, and of what ended ones left behind. */
    int64_t available_bytes;
    double memory_stall; /* The recent share of time in which all work waited for memory. */
    size_t attempt_count;
    const struct attempt_sample *attempts;
};

/* An attempt that an earlier agent launched. */
struct restored_attempt {
    const struct launch *launch; /* With its present class and limit. The program is not needed. */
    int32_t pid;
    int64_t age_ms;
    enum end_reason stopping; /* Why it was told to stop, if it was. */
    int64_t stopping_for_ms;
    struct unit_set gpus;
    struct cpu_placement placement;
};

enum agent_effect_kind {
    AGENT_SEND,    /* `message`, on the present session. */
    AGENT_LAUNCH,  /* `message.launch`, with `gpus` and `placement`. Answer with agent_started or agent_ended.
                    */
    AGENT_RECLASS, /* To `borrower`. */
    AGENT_QUOTA,   /* `quota_milli` thousandths of a CPU, or 0 for no quota. */
    AGENT_WARN,    /* Send the warning signal, because of `end`. */
    AGENT_KILL,    /* Kill every process, because of `end`. */
    AGENT_FORGET,  /* Drop the record, if there is one. */
    AGENT_SIGNAL,  /* Send `signal` to every process. */
    AGENT_LIMIT,   /* Record `time_limit_ms`, for the next agent. */
    AGENT_PIN,     /* Move it to `placement`, and record that. */
};

struct agent_effect {
    enum agent_effect_kind kind;
    struct attempt_id id;
    bool borrower;
    int64_t quota_milli;
    int32_t signal; /* For AGENT_WARN too, where 0 is SIGTERM. */
    int64_t time_limit_ms;
    struct unit_set gpus;
    struct cpu_placement placement;
    struct attempt_end end;
    struct message message;
    void *owned; /* What the message points to. */
};

struct agent_effects {
    ARRAY(struct agent_effect) list;
};

struct agent_policy agent_policy_default(void);

struct agent *agent_create(const struct node_description *node, const struct agent_policy *policy,
                           int64_t now_ms);
void agent_destroy(struct agent *agent);
void agent_set_policy(struct agent *agent, const struct agent_policy *policy);
/* Without them, no container is pinned. */
void agent_set_cores(struct agent *agent, const struct cpu_core *cores, size_t count);
/* Takes the CPUs, labels, lending mode and ratio. The allocator learns of them in the next session. */
void agent_redescribe(struct agent *agent, const struct node_description *node);

/* Monotonic. Call before the events of each turn of the loop. */
void agent_set_time(struct agent *agent, int64_t now_ms);

/* Before the first session. If it has ended meanwhile, agent_ended follows. */
void agent_restore(struct agent *agent, const struct restored_attempt *restored);
/* After the attempts, and before the first sample. */
void agent_restore_history(struct agent *agent, const struct agent_history *history, int64_t downtime_ms);
void agent_sample(struct agent *agent, const struct agent_sample *sample);
void agent_session_up(struct agent *agent);
void agent_session_down(struct agent *agent);
/* MESSAGE_READ_OUTPUT and MESSAGE_INPUT are the shell's business. On an error, end the session. */
int agent_receive(struct agent *agent, const struct message *message, struct err *err);
void agent_started(struct agent *agent, struct attempt_id id, int32_t pid);
/* No process is left. END_NONE stands for the reason that the core gave for stopping it. */
void agent_ended(struct agent *agent, struct attempt_id id, const struct attempt_end *end);

/* Acts on the events so far. The caller passes the result to agent_effects_free. */
struct agent_effects agent_decide(struct agent *agent);
void agent_effects_free(struct agent_effects *effects);
int64_t agent_next_sample_ms(const struct agent *agent);

/* The caller frees history->owners. */
void agent_save_history(const struct agent *agent, struct agent_history *history);
/* What the predictor was last given: the use of the outside and of the owners that are past their warm-up. */
struct usage agent_learned_use(const struct agent *agent);

/* Whether it waits, starts, runs or is being stopped. */
bool agent_attempt_is_unfinished(const struct agent *agent, struct attempt_id id);
