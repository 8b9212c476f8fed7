/* What a command is, and what it is given. To add one, define a `struct subcommand` in a file of its own and
 * list it in commands.c: parsing, help and suggestions follow from the table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "allocator/cli/client.h"
#include "shared/array.h"

/* Documented in docs/commands.md. */
enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_UNREACHABLE = 3,
    STATUS_TIMED_OUT = 124,
    STATUS_RUN_FAILED = 125, /* Sublet's own failure in `run`, where 1 to 3 may be the command's. */
    STATUS_SIGNAL_BASE = 128,
};

enum { OPERANDS_UNLIMITED = INT32_MAX };

/* A list of these ends with a zeroed one. */
struct flag {
    const char *name;
    char letter;       /* 0 if it has no short form. */
    const char *value; /* What help calls its value; NULL for a switch. */
    const char *help;
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct invocation {
    const struct subcommand *command; /* NULL if none was named. */
    const char *group;                /* The first word of a two-word command, such as "token". */
    ARRAY(struct given_flag) flags;   /* In the order given. */
    char **operands;
    int operand_count;
    bool json;
    struct client client; /* Connects on first use. */
};

struct subcommand {
    const char *name;     /* One word, or two. */
    const char *summary;  /* NULL hides it. */
    const char *operands; /* As the usage line shows them. */
    const char *details;
    const struct flag *flags;
    int operands_least, operands_most;
    bool runs_program; /* Flags after the first operand belong to that program. */
    /* Returns the exit status, or a negative errno: -EINVAL for bad usage, -ENOTCONN for an allocator that
     * does not answer, -EPIPE for a reader that has left. */
    int (*run)(struct invocation *call, struct err *err);
};

extern const struct flag global_flags[];
extern const struct subcommand *const subcommands[]; /* Ends with NULL. */

extern const struct subcommand up_command, demo_command, demo_work_command, run_command, submit_command,
    status_command, nodes_command, jobs_command, show_command, logs_command, wait_command, cancel_command,
    events_command, why_command, queues_command, headroom_command, reserve_command, reservations_command,
    containers_add_command, containers_release_command, reload_command, config_check_command, replay_command,
    token_create_command, token_list_command, token_revoke_command;
extern const struct subcommand retry_command, hold_command, release_command, update_command, signal_command,
    top_command, report_command;
extern const struct subcommand config_import_yarn_command;
extern const struct subcommand node_drain_command, node_resume_command, node_remove_command, backup_command;
extern const struct subcommand join_key_replace_command;
extern const struct subcommand invite_command, login_command, logout_command;
