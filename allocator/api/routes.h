/* The table of routes, and their handlers. */
#pragma once

#include "allocator/api/request.h"

enum {
    ROUTE_PRIVATE = 1 << 0,     /* Needs an identity, as every method but GET does anyway. */
    ROUTE_READS_STORE = 1 << 1, /* The handler runs once the store has caught up with the core. */
    ROUTE_FOR_MASTERS = 1 << 2, /* A master's token will do as the identity. The handler checks the job. */
    ROUTE_ALWAYS_OPEN = 1 << 3, /* Even when anonymous reading is closed. */
};

struct route {
    const char *method;
    const char *path; /* A '*' stands for one segment. */
    request_step *handler;
    unsigned flags;
    const char
        *parameters; /* The query parameters it takes, as in "limit, after". NULL: the handler checks. */
};

/* Sets the request's route and arguments, or replies 404, 405 or 501 and returns false. */
bool routes_find(struct request *request, const char *method, const char *path);

request_step route_health, route_status, route_list_nodes, route_get_node;
request_step route_drain_node, route_resume_node, route_remove_node;
request_step route_list_queues, route_get_queue, route_reload;
request_step route_dashboard, route_dashboard_file, route_history, route_node_map;
request_step route_get_headroom;
request_step route_metrics, route_openapi;
request_step route_yarn_info, route_yarn_metrics, route_yarn_scheduler;
request_step route_yarn_nodes, route_yarn_node, route_yarn_apps, route_yarn_app;
request_step route_submit_job;
request_step route_list_jobs, route_get_job, route_cancel_job, route_list_containers, route_get_container;
request_step route_get_why, route_cancel_jobs, route_pass_input;
request_step route_hold_job, route_release_job, route_update_job, route_signal_job, route_retry_job;
request_step route_report;
void report_route_close(struct api *api);
request_step route_add_containers, route_release_container, route_release_pending;
request_step route_get_output;
request_step route_list_reservations, route_get_reservation, route_get_plan;
request_step route_create_reservation, route_change_reservation, route_delete_reservation;
request_step route_backup;
void backup_route_close(struct api *api);
request_step route_list_events;
request_step route_get_invitation, route_replace_join_key;
request_step route_create_token, route_list_tokens, route_revoke_token;
