/* What the HTTP interface allows. docs/limits.md lists the same figures. */
#pragma once

enum {
    BODY_BYTES_MAX = 4 << 20,
    BODY_DISCARD_BYTES_MAX =
        64 << 20,                /* Read and dropped, so that a client that is still sending sees why. */
    PROGRAM_BYTES_MAX = 1 << 20, /* Half of what execve takes with the usual 8 MiB stack. */
    PROGRAM_STRING_BYTES_MAX = (128 << 10) - 1, /* The kernel's MAX_ARG_STRLEN, less the NUL. */
    PROGRAM_STRINGS_MAX = 65536,                /* Arguments; and again, variables. */
    SCRIPT_BYTES_MAX = 1 << 20,
    ITEMS_MAX = 1000 * 1000,
    ITEM_BYTES_MAX = 64 << 10,
    INPUT_BYTES_MAX = 64 << 10,    /* In one request. */
    RETRY_DELAY_MS = 2000,         /* The default. */
    REPORT_SPAN_S = 7 * 24 * 3600, /* The default. */
    PAGE_ITEMS_MAX = 1000,
    PAGE_PROGRAM_BYTES_MAX = 8 << 20, /* A page of jobs ends early once their programs add up to this. */
    PAGE_PLAN_STEPS_MAX = 20 * 1000,  /* And one of reservations, once their plans do. */
    STATUS_NODES_MAX = 100,
    LISTED_QUEUE_USERS_MAX = 100,
    QUEUE_USERS_MAX = 10000,
    SUBMISSION_WAIT_MS_MAX = 5000, /* Behind other requests. */
    WAIT_SECONDS_MAX = 300,
    HEADROOM_WAIT_SECONDS = 30,  /* The default. Below the idle limit of common proxies. */
    SETTLE_WAIT_MS = 200,        /* How long headroom waits for a scheduling pass to end. */
    SWEEP_PAUSE_MS = 20,         /* Between two rounds of evaluating headroom for those who wait. */
    AGENT_ANSWER_MS = 10 * 1000, /* Beyond the time that the agent was told it may wait. */
    LOOK_AGAIN_MS = 200,         /* For what no commit announces: a reconnection, or a launch arriving. */
    CONNECTIONS_MAX = 4096,      /* On TCP; and again, on the socket. */
    IDLE_SECONDS_MAX = 60,
    LONG_POLLS_MAX = 3072, /* Below CONNECTIONS_MAX, so that other requests still get in. */
    ANONYMOUS_LONG_POLLS_MAX = 1024,
};
