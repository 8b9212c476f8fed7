/* The table of commands, in the order that help lists them. */
#include "allocator/cli/command.h"

const struct flag global_flags[] = {
    {"url", 0, "URL", "The allocator: http[s]://HOST:PORT or unix:PATH (default: $SUBLET_URL)"},
    {"json", 0, NULL, "Print JSON instead of text"},
    {"help", 'h', NULL, "Show help"},
    {"version", 0, NULL, "Show the version"},
    {0},
};

const struct subcommand *const subcommands[] = {
    &up_command,
    &demo_command,
    &run_command,
    &submit_command,
    &status_command,
    &nodes_command,
    &queues_command,
    &headroom_command,
    &reserve_command,
    &reservations_command,
    &jobs_command,
    &show_command,
    &why_command,
    &logs_command,
    &wait_command,
    &cancel_command,
    &events_command,
    &containers_add_command,
    &containers_release_command,
    &node_drain_command,
    &node_resume_command,
    &node_remove_command,
    &backup_command,
    &reload_command,
    &config_check_command,
    &token_create_command,
    &token_list_command,
    &token_revoke_command,
    &join_key_replace_command,
    &demo_work_command,
    NULL,
};
