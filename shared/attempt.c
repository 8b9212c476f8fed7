#include "shared/attempt.h"

const char *const end_reason_names[END_REASON_COUNT] = {
    [END_NONE] = "none",
    [END_EXITED] = "exited",
    [END_OUT_OF_MEMORY] = "out_of_memory",
    [END_EVICTED] = "evicted",
    [END_CANCELLED] = "cancelled",
    [END_LAUNCH_FAILED] = "launch_failed",
    [END_NODE_FAULT] = "node_fault",
    [END_DECLINED] = "declined",
    [END_NODE_LOST] = "node_lost",
    [END_SUPERSEDED] = "superseded",
    [END_TIME_LIMIT] = "time_limit",
    [END_DEPENDENCY_FAILED] = "dependency_failed",
};
