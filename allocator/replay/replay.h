/* Runs the agent's predictor over a trace, and scores its offers beside those of simpler rules. */
#pragma once

#include "allocator/replay/trace.h"

enum { SETTLE_S = 2 * 3600 };

enum rule { RULE_SUBLET, RULE_ORACLE, RULE_YARN, RULE_KOORDINATOR, RULE_VOLCANO, RULE_COUNT };

struct score {
    size_t rows;
    double share;  /* Of a node: the mean over rows. */
    double amount; /* Cores or bytes: each node's mean, summed. */
    size_t misses;
};

struct resource_result {
    struct score rules[RULE_COUNT];
    struct score used; /* By the owners. */
    const struct trace_node *worst_node;
    double worst_miss_rate;
};

struct replay_result {
    double risk;
    /* Rows count from SETTLE_S after their node's first, if a whole hour follows them. Where the trace has no
     * such row, it is not judged: all rows count, and misses mean nothing. */
    bool judged;
    struct resource_result of[LENT_KINDS];
};

/* Fills in every row's offer. `progress` is as for trace_read. */
void replay_run(struct trace *trace, double risk, void (*progress)(size_t rows),
                struct replay_result *result);
