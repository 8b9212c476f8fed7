/* sublet jobs */
#include "allocator/cli/describe.h"
#include "allocator/cli/history.h"
#include "allocator/cli/job_filter.h"
#include "allocator/cli/table.h"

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
    table_word(table, describe_state(job));
    table_text(table, describe_counts(job).text);
    table_text(table, field_resources(job, "resources").text);
    table_text(table, describe_run_time(job).text);
    AUTO_FREE char *title = describe_title(job);
    table_text(table, title);
}

static int list_jobs(struct invocation *call, struct err *err)
{
    AUTO_FREE char *path = xstrdup("/v1/jobs");
    AUTO_JSON cJSON *answer = NULL;
    int rc = job_filter_add(call, &path, err);
    if (rc == 0)
        rc = history_fetch(call, path, "jobs", &answer, err);
    if (rc < 0)
        return rc;
    const cJSON *jobs = field(answer, "jobs");
    if (call->json) {
        json_print(answer);
    } else if (!jobs->child) {
        note(job_filter_given(call) ? "no job matches" : "no jobs yet; try: sublet run -- echo hello");
    } else {
        struct table table;
        bool with_queue = uses_queues(jobs);
        table_start(&table, with_queue ? ">JOB|USER|?QUEUE|STATE|*CONTAINERS|?EACH ASKS|>TIME|~NAME"
                                       : ">JOB|USER|STATE|*CONTAINERS|?EACH ASKS|>TIME|~NAME");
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
            JOB_FILTER_FLAGS,
            {"limit", 0, "N", "The latest N (default: 50, and all with --json)"},
            {"all", 'a', NULL, "No limit"},
            {0},
        },
    .run = list_jobs,
};
