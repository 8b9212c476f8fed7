/* sublet jobs */
#include "allocator/cli/arguments.h"
#include "allocator/cli/describe.h"
#include "allocator/cli/history.h"
#include "allocator/cli/http.h"
#include "allocator/cli/table.h"
#include "shared/text.h"

enum { TITLE_SIZE = 41 };

static void add_title(struct table *table, const cJSON *job)
{
    AUTO_FREE char *command = describe_command(job);
    const char *title = *field_text(job, "name") ? field_text(job, "name") : command;
    char cut[TITLE_SIZE];
    text_copy(cut, sizeof cut, title);
    table_cell(table, "%s%s", *cut ? cut : "-", strlen(cut) < strlen(title) ? "..." : "");
}

/* A cluster with no queues of its own is spared the column. */
static bool uses_queues(const cJSON *jobs)
{
    const cJSON *job;
    cJSON_ArrayForEach (job, jobs)
        if (!field_is(job, "queue", "default"))
            return true;
    return false;
}

static void add_job(struct table *table, const cJSON *job, bool with_queue)
{
    table_text(table, field_text(job, "id"));
    table_text(table, field_text(job, "user"));
    if (with_queue)
        table_text(table, field_text(job, "queue"));
    table_word(table, field_text(job, "state"));
    table_text(table, describe_counts(job).text);
    table_text(table, field_resources(job, "resources").text);
    table_text(table, describe_run_time(job).text);
    add_title(table, job);
}

static int list_jobs(struct invocation *call, struct err *err)
{
    AUTO_FREE char *path = xstrdup("/v1/jobs");
    http_query_add(&path, "state", flag_value(call, "state"));
    http_query_add(&path, "user", flag_value(call, "user"));
    http_query_add(&path, "queue", flag_value(call, "queue"));
    AUTO_JSON cJSON *answer = NULL;
    int rc = history_fetch(call, path, "jobs", &answer, err);
    if (rc < 0)
        return rc;
    const cJSON *jobs = field(answer, "jobs");
    if (call->json) {
        json_print(answer);
    } else if (!jobs->child) {
        note(strchr(path, '?') ? "no job matches" : "no jobs yet; try: sublet run -- echo hello");
    } else {
        struct table table;
        bool with_queue = uses_queues(jobs);
        table_start(&table, with_queue ? ">JOB|USER|QUEUE|STATE|CONTAINERS|EACH ASKS|>TIME|NAME"
                                       : ">JOB|USER|STATE|CONTAINERS|EACH ASKS|>TIME|NAME");
        const cJSON *job;
        cJSON_ArrayForEach (job, jobs)
            add_job(&table, job, with_queue);
        table_finish(&table, stdout);
        history_note_cut(call, answer, "jobs");
    }
    return STATUS_OK;
}

const struct subcommand jobs_command = {
    .name = "jobs",
    .summary = "List jobs",
    .flags =
        (const struct flag[]){
            {"state", 0, "STATE,...", "Only these: pending, running, succeeded, failed, cancelled"},
            {"user", 0, "USER", "Only this user's"},
            {"queue", 'q', "QUEUE", "Only those in this leaf queue"},
            {"limit", 0, "N", "The latest N (default: 50, and all with --json)"},
            {"all", 'a', NULL, "No limit"},
            {0},
        },
    .run = list_jobs,
};
