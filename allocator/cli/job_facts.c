/* A job's settings and results, one to a line. What is at its default is left out. */
#include "allocator/cli/job_facts.h"

#include <inttypes.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/table.h"

static void add_fact(struct table *table, const char *label, const char *text)
{
    if (!*text)
        return;
    table_text(table, label);
    table_text(table, text);
}

static void add_list(struct table *table, const char *label, const cJSON *job, const char *path)
{
    AUTO_FREE char *list = describe_list(field(job, path), ", ");
    add_fact(table, label, list);
}

static void add_standing(struct table *table, const cJSON *job)
{
    add_fact(table, "Job", field_text(job, "id"));
    add_fact(table, "Name", field_text(job, "name"));
    table_text(table, "State");
    table_word(table, describe_state(job));
    if (field_is_set(job, "reason")) {
        table_text(table, "Reason");
        table_cell(table, "%s (%s)", field_text(job, "message"), field_text(job, "reason"));
    }
    if (field_is(job, "state", "running") && cJSON_IsTrue(field(job, "held")))
        add_fact(table, "Held", "no more of its containers start");
    add_fact(table, field_integer(job, "counts.pending") > 0 ? "Waiting" : "Not promoted",
             field_text(job, "waiting.message"));
    add_fact(table, "User", field_text(job, "user"));
    add_fact(table, "Queue", field_text(job, "queue"));
    add_fact(table, "Reservation", field_text(job, "reservation"));
    table_text(table, "Class");
    table_cell(table, "%s, priority %" PRId64 "%s", field_text(job, "class"), field_integer(job, "priority"),
               cJSON_IsFalse(field(job, "requeue")) ? ", never requeued" : "");
    add_fact(table, "Containers", describe_counts(job).text);
}

static void add_request(struct table *table, const cJSON *job)
{
    add_fact(table, "Array", field_text(job, "array"));
    if (field_is_set(job, "max_parallel")) {
        table_text(table, "Parallel");
        table_cell(table, "at most %" PRId64, field_integer(job, "max_parallel"));
    }
    add_fact(table, "Master", has_master(job) ? "container 0" : "");
    table_text(table, has_master(job) ? "Master asks" : "Each asks");
    table_cell(table, "%s%s", field_resources(job, "resources").text,
               cJSON_IsTrue(field(job, "exclusive_cores")) ? ", on cores of its own" : "");
    add_list(table, "Requires", job, "require");
    add_list(table, "Only on", job, "nodes");
    add_list(table, "Never on", job, "exclude");
    add_list(table, "After success of", job, "after");
    add_list(table, "After end of", job, "after_any");
    add_list(table, "After failure of", job, "after_failure");
    if (field_integer(job, "retries") > 0) {
        table_text(table, "Retries");
        table_cell(table, "%" PRId64 ", the first after %s", field_integer(job, "retries"),
                   describe_seconds(job, "retry_delay_s").text);
    }
    add_fact(table, "Time limit",
             field_is_set(job, "time_limit_s") ? describe_seconds(job, "time_limit_s").text : "");
    if (field_is_set(job, "warn_signal") && !field_is(job, "warn_signal", "TERM"))
        add_fact(table, "Warning signal", field_id(job, "warn_signal").text);
    add_fact(table, "Grace time", field_is_set(job, "grace_s") ? describe_seconds(job, "grace_s").text : "");
}

static void add_program(struct table *table, const cJSON *job)
{
    const char *script = field_text(job, "script");
    int64_t lines = 0;
    for (const char *next = script; *next; next++)
        lines += *next == '\n' || !next[1];
    if (lines > 0) {
        table_text(table, "Script");
        table_cell(table, "%s; --script prints it", describe_count(lines, "line").text);
    }
    AUTO_FREE char *command = describe_command(job);
    add_fact(table, lines > 0 ? "Arguments" : "Command", command);
    add_fact(table, "Directory", field_text(job, "cwd"));
    add_fact(table, "Output file", field_text(job, "output"));
    add_fact(table, "Error file", field_text(job, "error"));
}

static void add_record(struct table *table, const cJSON *job)
{
    add_fact(table, "Submitted", field_time(job, "submitted_at").text);
    add_fact(table, "Started", field_time(job, "started_at").text);
    add_fact(table, "Finished", field_time(job, "finished_at").text);
    if (!field_is_set(job, "cpu_seconds"))
        return;
    const char *scope = has_finished(job) ? "" : ", in the attempts that have ended";
    table_text(table, "CPU time");
    table_cell(table, "%s%s", describe_seconds(job, "cpu_seconds").text, scope);
    table_text(table, "Peak memory");
    table_cell(table, "%s of %s%s", size_text(field_scaled(job, "peak_memory_mib", MIB)).text,
               size_text(field_usage(job, "resources").memory_bytes).text, scope);
}

void job_facts_print(const cJSON *job)
{
    struct table table;
    table_start(&table, "|*");
    add_standing(&table, job);
    add_request(&table, job);
    add_program(&table, job);
    add_record(&table, job);
    table_finish(&table, stdout);
}
