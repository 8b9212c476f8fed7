#include "allocator/api/container_json.h"

#include <inttypes.h>

#include "allocator/api/identity.h"
#include "allocator/api/limits.h"
#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/core/view.h"
#include "shared/units.h"

/* Stands in for a message that could quote the command or directory. */
#define PRIVATE_LAUNCH_FAILURE "it could not be started; the job's user can see why"

static const char *end_reason(const struct job_record *job, const struct container_record *container)
{
    const struct attempt_end *end = &container->end;
    if (container->state == STATE_CANCELLED)
        return end_reason_names[job->failed_dependency ? END_DEPENDENCY_FAILED : END_CANCELLED];
    if (end->reason == END_NONE || (end->reason == END_EXITED && end->exit_code == 0))
        return NULL;
    return end_reason_names[end->reason];
}

/* `placed`: the record describes an attempt, not a place in line. */
static void render_attempt(cJSON *object, const struct job_record *job,
                           const struct container_record *container, bool placed, bool own)
{
    const struct attempt_end *end = &container->end;
    bool ended = placed && end->reason != END_NONE;
    const char *class = job_class_names[container->borrower ? CLASS_OPPORTUNISTIC : CLASS_GUARANTEED];
    render_count(object, "attempt", container->id.attempt);
    render_text(object, "class", placed ? class : NULL);
    render_text(object, "node", placed ? container->node : NULL);
    render_number(object, "pid", placed && container->pid > 0, container->pid);
    render_number(object, "exit_code", ended && end->exit_code >= 0, end->exit_code);
    render_text(object, "reason", end_reason(job, container));
    render_text(object, "message",
                own || end->reason != END_LAUNCH_FAILED ? end->detail : PRIVATE_LAUNCH_FAILURE);
    render_time(object, "started_at", placed ? container->started_ms : 0);
    render_time(object, "finished_at", ended || state_is_final(container->state) ? container->ended_ms : 0);
    render_number(object, "cpu_seconds", ended, (double)end->cpu_us / 1e6);
    render_number(object, "peak_memory_mib", ended, (double)end->peak_memory_bytes / MIB);
}

static bool render_sweep_item(struct request *request, cJSON *object, const struct stored_job *job,
                              uint32_t index)
{
    AUTO_FREE char *item = NULL;
    struct err err;
    if (job->has_items && identity_owns_job(&request->caller, &job->record) &&
        store_read_item(request->api->store, job->record.id, index, &item, &err) < 0)
        return reply_read_failed(request, &err);
    render_item(object, "item", item ? cJSON_CreateString(item) : cJSON_CreateNull());
    return true;
}

static bool render_container(struct request *request, cJSON *object, const struct stored_job *job,
                             const struct container_record *container)
{
    const struct cluster *cluster = request->api->cluster;
    const struct resource_names *names = view_resource_names(cluster);
    struct container_view now;
    if (state_is_final(container->state) ||
        !view_container(cluster, job->record.id, container->id.index, &now))
        now = (struct container_view){0};
    render_count(object, "index", container->id.index);
    render_text(object, "state", run_state_names[container->state]);
    render_attempt(object, &job->record, container,
                   container->state != STATE_PENDING && container->id.attempt > 0,
                   identity_owns_job(&request->caller, &job->record));
    render_count(object, "evictions", container->evictions);
    render_usage(object, "used", names, now.used);
    cJSON *hold = now.hold_node ? cJSON_CreateObject() : cJSON_CreateNull();
    render_item(object, "hold", hold);
    if (now.hold_node) {
        render_text(hold, "node", now.hold_node);
        render_resources(hold, "resources", names, &now.held);
        render_flag(hold, "complete", now.hold_complete);
    }
    return render_sweep_item(request, object, job, container->id.index);
}

bool containers_render(struct request *request, cJSON *object, const struct stored_job *job,
                       struct container_page page)
{
    stored_container_list containers = {0};
    struct err err;
    int64_t last; /* Of this page, if another follows. */
    bool rendered =
        store_search_containers(request->api->store, job->record.id, page.states, page.first_index,
                                page.limit + 1, &containers, &last, &err) == 0 ||
        reply_read_failed(request, &err);
    if (containers.count > page.limit)
        last = containers.items[--containers.count - 1].id.index;
    cJSON *array = cJSON_AddArrayToObject(object, "containers");
    for (size_t i = 0; rendered && i < containers.count; i++)
        rendered = render_container(request, render_element(array), job, &containers.items[i]);
    char next[24] = "";
    if (last >= 0)
        text_format(next, sizeof next, "%" PRId64, last);
    render_text(object, "next", next);
    ARRAY_FREE(&containers);
    return rendered;
}

static bool render_attempts(struct request *request, cJSON *object, const struct stored_job *job,
                            uint32_t index)
{
    stored_container_list attempts = {0};
    struct page latest = {.limit = PAGE_ITEMS_MAX, .newest_first = true};
    struct err err;
    int rc = store_list_attempts(request->api->store, job->record.id, index, latest, &attempts, &err);
    cJSON *array = cJSON_AddArrayToObject(object, "attempts");
    for (size_t i = attempts.count; i > 0; i--)
        render_attempt(render_element(array), &job->record, &attempts.items[i - 1], true,
                       identity_owns_job(&request->caller, &job->record));
    ARRAY_FREE(&attempts);
    return rc == 0 || reply_read_failed(request, &err);
}

bool container_render(struct request *request, cJSON *object, const struct stored_job *job,
                      const struct container_record *container)
{
    return render_container(request, object, job, container) &&
           render_attempts(request, object, job, container->id.index);
}
