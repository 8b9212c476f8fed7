/* GET /metrics, in Prometheus's text format. No label names a job, a user or a node, so the answer grows only
 * with the queues. */
#include <stdio.h>

#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/core/view.h"
#include "shared/units.h"

struct exposition {
    FILE *stream;
    const struct resource_names *names;
    char family[64];
};

/* As in `class="guaranteed"`. Has room for a queue's name with every character escaped. */
struct labels {
    char text[2 * QUEUE_NAME_SIZE + 128];
};

struct labelled_amount {
    struct labels labels;
    struct resources amount;
};

static const struct labels no_labels;

static struct labels with_label(struct labels labels, const char *name, const char *value)
{
    char escaped[2 * QUEUE_NAME_SIZE];
    size_t length = 0;
    for (; *value && length + 2 < sizeof escaped; value++) {
        if (strchr("\\\"\n", *value))
            escaped[length++] = '\\';
        escaped[length++] = (char)(*value == '\n' ? 'n' : *value);
    }
    text_append(labels.text, sizeof labels.text, "%s%s=\"%.*s\"", labels.text[0] ? "," : "", name,
                (int)length, escaped);
    return labels;
}

/* A name that ends in _total is a counter's. */
static void begin_family(struct exposition *out, const char *name, const char *unit, const char *help)
{
    text_format(out->family, sizeof out->family, "sublet_%s%s", name, unit);
    fprintf(out->stream, "# HELP %s %s\n# TYPE %s %s\n", out->family, help, out->family,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void write_sample(struct exposition *out, struct labels labels, double value)
{
    fprintf(out->stream, labels.text[0] ? "%s{%s} %.15g\n" : "%s%s %.15g\n", out->family, labels.text, value);
}

static void write_single(struct exposition *out, const char *name, const char *help, double value)
{
    begin_family(out, name, "", help);
    write_sample(out, no_labels, value);
}

static void write_measured(struct exposition *out, const char *name, const char *help,
                           const struct labelled_amount *rows, size_t count)
{
    begin_family(out, name, "_cpu_cores", help);
    for (size_t i = 0; i < count; i++)
        write_sample(out, rows[i].labels, (double)rows[i].amount.of[RESOURCE_CPU] / MILLI_PER_CPU);
    begin_family(out, name, "_memory_bytes", help);
    for (size_t i = 0; i < count; i++)
        write_sample(out, rows[i].labels, (double)rows[i].amount.of[RESOURCE_MEMORY]);
}

static void write_amounts(struct exposition *out, const char *name, const char *help,
                          const struct labelled_amount *rows, size_t count)
{
    write_measured(out, name, help, rows, count);
    if (out->names->countable_count > 0)
        begin_family(out, name, "_countables", help);
    for (size_t kind = RESOURCE_FIRST_COUNTABLE; kind < resource_kind_count(out->names); kind++)
        for (size_t i = 0; i < count; i++)
            write_sample(out, with_label(rows[i].labels, "resource", resource_name(out->names, kind)),
                         (double)rows[i].amount.of[kind]);
}

static struct resources as_resources(struct usage usage)
{
    return (struct resources){
        .of = {[RESOURCE_CPU] = usage.cpu_milli, [RESOURCE_MEMORY] = usage.memory_bytes}};
}

static void write_load(struct exposition *out, const struct status_view *status)
{
    const struct load_view *load = &status->load;
    struct labels owners = with_label(no_labels, "class", job_class_names[CLASS_GUARANTEED]);
    struct labels borrowers = with_label(no_labels, "class", job_class_names[CLASS_OPPORTUNISTIC]);
    write_amounts(out, "capacity", "What the nodes that are not lost offer.",
                  &(struct labelled_amount){.amount = load->capacity}, 1);
    struct labelled_amount allocated[] = {{owners, load->guaranteed.allocated},
                                          {borrowers, load->opportunistic.allocated}};
    write_amounts(out, "allocated", "The requests of running containers.", allocated, COUNT_OF(allocated));
    struct labelled_amount used[] = {{owners, as_resources(load->guaranteed.used)},
                                     {borrowers, as_resources(load->opportunistic.used)}};
    write_measured(out, "used", "What running containers use.", used, COUNT_OF(used));
    write_measured(out, "outside_used", "Use by processes that Sublet did not start.",
                   &(struct labelled_amount){.amount = as_resources(load->outside_used)}, 1);
    write_amounts(out, "lendable", "What a borrower could get now.",
                  &(struct labelled_amount){.amount = load->lendable}, 1);
    write_amounts(out, "held", "Guaranteed room set aside for containers that do not use it yet.",
                  &(struct labelled_amount){.amount = load->held}, 1);
    write_amounts(out, "pending", "The requests of containers that wait to start.",
                  &(struct labelled_amount){.amount = status->pending_requested}, 1);
    begin_family(out, "running_containers", "", "Containers that run.");
    write_sample(out, owners, (double)load->guaranteed.containers);
    write_sample(out, borrowers, (double)load->opportunistic.containers);
    write_single(out, "pending_containers", "Containers that wait to start.",
                 (double)status->pending_containers);
    write_single(out, "waiting_owners", "Owners that wait for CPU that they booked.",
                 (double)load->waiting_owners);
    write_single(out, "awaited_cpu_cores", "The booked CPU that owners wait for.",
                 (double)load->awaited_cpu_milli / MILLI_PER_CPU);
}

static void write_totals(struct exposition *out, const struct totals_record *totals)
{
    write_single(out, "submitted_jobs_total", "Jobs that were submitted.", (double)totals->last_job_id);
    write_single(out, "promotions_total", "Borrowers that became owners.", (double)totals->promotions);
    write_single(out, "demotions_total", "Owners that became borrowers.", (double)totals->demotions);
    write_single(out, "evictions_total", "Borrowers that were evicted.", (double)totals->evictions);
    write_single(out, "killed_owners_total", "Owners that the kernel killed for memory within their request.",
                 (double)totals->owners_killed);
    write_single(out, "harvested_cpu_seconds_total", "The CPU time that borrowers have used.",
                 (double)totals->harvested_cpu_us / 1e6);
    write_single(out, "wasted_cpu_seconds_total", "The CPU time of attempts that were evicted.",
                 (double)totals->wasted_cpu_us / 1e6);
}

static void write_loop(struct exposition *out, struct loop_view loop)
{
    write_single(out, "loop_lag_seconds",
                 "The longest wait of a timer or an agent's message, in the last 10 s.", loop.lag_ms / 1000);
    write_single(out, "pass_seconds", "The mean scheduling pass of the last 10 s.", loop.pass_ms / 1000);
    write_single(out, "longest_pass_seconds", "The longest scheduling pass of the last 10 s.",
                 loop.longest_pass_ms / 1000);
    write_single(out, "overloaded", "1 while submissions are refused because the loop lags.",
                 loop.overloaded);
}

static void write_nodes(struct exposition *out, const struct cluster *cluster,
                        const struct status_view *status)
{
    size_t under_pressure = 0, drained[DRAIN_CAUSE_COUNT] = {0};
    for (size_t position = 0; position < view_node_count(cluster); position++) {
        struct node_view node;
        view_node_at(cluster, position, &node);
        under_pressure += node.pressure;
        drained[node.drained_by]++;
    }
    begin_family(out, "nodes", "", "Known nodes.");
    for (size_t state = 0; state < NODE_STATE_COUNT; state++)
        write_sample(out, with_label(no_labels, "state", node_state_names[state]),
                     (double)status->node_counts[state]);
    begin_family(out, "drained_nodes", "", "Nodes that were drained, and by what.");
    for (size_t cause = DRAIN_NONE + 1; cause < DRAIN_CAUSE_COUNT; cause++)
        write_sample(out, with_label(no_labels, "cause", drain_cause_names[cause]), (double)drained[cause]);
    write_single(out, "silent_nodes", "Nodes that are not connected and not yet lost.",
                 (double)status->silent_nodes);
    write_single(out, "pressured_nodes", "Nodes that lend nothing because they are under pressure.",
                 (double)under_pressure);
}

static void write_reservations(struct exposition *out, const struct cluster *cluster)
{
    size_t count = view_reservation_count(cluster), at_risk = 0;
    for (size_t position = 0; position < count; position++) {
        struct reservation_view reservation;
        view_reservation_at(cluster, position, &reservation);
        at_risk += reservation.at_risk;
    }
    write_single(out, "reservations", "Reservations that are not over.", (double)count);
    write_single(out, "at_risk_reservations", "Reservations that the plan has become too small for.",
                 (double)at_risk);
}

static void write_queues(struct exposition *out, const struct cluster *cluster)
{
    static const struct {
        const char *name, *help;
        size_t offset;
    } amounts[] = {
        {"queue_guarantee", "What a queue is guaranteed.", offsetof(struct queue_view, guarantee)},
        {"queue_maximum", "The most that a queue's owners may have.", offsetof(struct queue_view, maximum)},
        {"queue_allocated", "The requests of a queue's owners and complete holds.",
         offsetof(struct queue_view, allocated)},
        {"queue_borrowed", "The requests of a queue's borrowers.", offsetof(struct queue_view, borrowed)},
    };
    size_t count = view_queue_count(cluster);
    AUTO_FREE struct queue_view *queues = xcalloc(count, sizeof *queues);
    AUTO_FREE struct labelled_amount *rows = xcalloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        view_queue_at(cluster, i, &queues[i]);
        /* `leaf` also tells a draining queue from a new parent of the same name. */
        rows[i].labels = with_label(with_label(no_labels, "queue", queues[i].name), "leaf",
                                    queues[i].leaf ? "true" : "false");
    }
    for (size_t which = 0; which < COUNT_OF(amounts); which++) {
        for (size_t i = 0; i < count; i++)
            memcpy(&rows[i].amount, (const char *)&queues[i] + amounts[which].offset, sizeof rows[i].amount);
        write_amounts(out, amounts[which].name, amounts[which].help, rows, count);
    }
    begin_family(out, "queue_jobs", "", "A queue's unfinished jobs.");
    for (size_t i = 0; i < count; i++)
        write_sample(out, rows[i].labels, (double)queues[i].jobs);
    begin_family(out, "queue_pending_containers", "", "A queue's containers that wait to start.");
    for (size_t i = 0; i < count; i++)
        write_sample(out, rows[i].labels, (double)queues[i].pending_containers);
}

void route_metrics(struct request *request)
{
    const struct cluster *cluster = request->api->cluster;
    struct status_view status;
    view_status(cluster, &status);
    char *text = NULL;
    size_t length = 0;
    struct exposition out = {.stream = open_memstream(&text, &length), .names = view_resource_names(cluster)};
    INVARIANT(out.stream);

    begin_family(&out, "build_info", "", "Always 1. The label is the allocator's version.");
    write_sample(&out, with_label(no_labels, "version", SUBLET_VERSION), 1);
    write_single(&out, "start_time_seconds", "When the allocator started, in Unix time.",
                 (double)request->api->started_ms / 1000);
    write_single(&out, "store_failing", "1 while the database cannot be written.",
                 store_failure(request->api->store) != NULL);
    write_loop(&out, request->api->host.loop(request->api->host.context));
    write_nodes(&out, cluster, &status);
    write_load(&out, &status);
    write_totals(&out, &status.totals);
    write_reservations(&out, cluster);
    write_queues(&out, cluster);
    int rc = fclose(out.stream);
    INVARIANT(rc == 0);
    reply_text(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text, length);
}
