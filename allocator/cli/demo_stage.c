/* The demo's private cluster, in a temporary folder and on free loopback ports. */
#include "allocator/cli/demo_stage.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/array.h"
#include "shared/text.h"

enum { LOOK_INTERVAL_MS = 100, CLEAR_TIMEOUT_MS = 15000 };

int stage_set(struct stage *stage, const char *const *agent_arguments, int interrupt_fd, struct err *err)
{
    *stage = (struct stage){0};
    for (enum cue cue = 0; cue < CUE_COUNT; cue++)
        stage->cues[cue] = -1;
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *folder =
        xasprintf("%s/sublet-demo-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return err_errno(err, "make %s", folder);
    stage->folder = xstrdup(folder);
    for (enum cue cue = 0; cue < CUE_COUNT; cue++) {
        stage->cues[cue] = cue_withhold(stage->folder, cue, err);
        if (stage->cues[cue] < 0)
            return stage->cues[cue];
    }
    struct local_options options = {
        .folder = stage->folder, .agent_arguments = agent_arguments, .interrupt_fd = interrupt_fd};
    stage->cluster_started = true;
    return local_cluster_start(&stage->cluster, &options, err);
}

int stage_submit(struct stage *stage, enum part part, const struct part_spec *spec, struct err *err)
{
    AUTO_FREE char *program = own_program(err);
    if (!program)
        return -ENOENT;
    AUTO_FREE char *size = xasprintf("%dM", spec->uses_mib);
    const char *const command[] = {program, DEMO_WORK_COMMAND, spec->role, size, stage->folder};
    AUTO_JSON cJSON *body = cJSON_CreateObject();
    cJSON_AddItemToObject(body, "command", cJSON_CreateStringArray(command, (int)COUNT_OF(command)));
    cJSON_AddStringToObject(body, "name", spec->name);
    cJSON_AddStringToObject(body, "class", spec->class);
    cJSON_AddStringToObject(body, "cwd", "/");
    cJSON_AddNumberToObject(body, "count", spec->count);
    cJSON *resources = cJSON_AddObjectToObject(body, "resources");
    cJSON_AddNumberToObject(resources, "cpus", spec->cpus);
    cJSON_AddNumberToObject(resources, "memory_mib", spec->memory_mib);

    /* Not interruptible: the job could not be cleared away without its id. */
    struct client *client = &stage->cluster.client;
    int interrupt_fd = client->interrupt_fd;
    client->interrupt_fd = -1;
    struct api_call post = {.method = "POST", .path = "/v1/jobs", .body = body};
    int rc = client_call(client, &post, &stage->jobs[part], err);
    client->interrupt_fd = interrupt_fd;
    return rc;
}

void stage_cue(struct stage *stage, enum cue cue)
{
    close_indirect(&stage->cues[cue]);
    stage->cues[cue] = -1;
}

const cJSON *stage_container(const struct stage *stage, enum part part, int index)
{
    return cJSON_GetArrayItem(field(stage->jobs[part], "containers"), index);
}

static int call_job(struct stage *stage, enum part part, const char *method, const char *query,
                    struct err *err)
{
    if (!stage->jobs[part])
        return 0;
    AUTO_FREE char *path = xasprintf("/v1/jobs/%s%s", field_text(stage->jobs[part], "id"), query);
    struct api_call call = {.method = method, .path = path};
    return client_call(&stage->cluster.client, &call, &stage->jobs[part], err);
}

static int check_unharmed(const cJSON *job, struct err *err)
{
    const cJSON *containers = field(job, "containers");
    const cJSON *container;
    cJSON_ArrayForEach (container, containers)
        if (has_finished(container) && !field_is(container, "state", "succeeded"))
            return err_set(err, -ECANCELED, "the job '%s' %s", field_text(job, "name"),
                           describe_end(container).text);
    return 0;
}

int stage_look(struct stage *stage, struct err *err)
{
    int rc = local_cluster_check(&stage->cluster, err);
    for (enum part part = 0; rc == 0 && part < PART_COUNT; part++) {
        rc = call_job(stage, part, "GET", "", err);
        if (rc == 0)
            rc = check_unharmed(stage->jobs[part], err);
    }
    return rc < 0 ? rc : client_get(&stage->cluster.client, "/v1/status", &stage->status, err);
}

int stage_await(struct stage *stage, bool (*reached)(const struct stage *), int64_t timeout_ms,
                const char *what, struct err *err)
{
    for (int64_t deadline_ms = monotonic_ms() + timeout_ms; monotonic_ms() < deadline_ms;) {
        int rc = stage_look(stage, err);
        if (rc < 0 || reached(stage))
            return rc;
        rc = pause_ms(LOOK_INTERVAL_MS, stage->cluster.client.interrupt_fd, err);
        if (rc < 0)
            return rc;
    }
    return err_set(err, -ETIMEDOUT,
                   "waited %d s in vain for %s (the node could lend %s, and other programs used %s of it)",
                   (int)(timeout_ms / 1000), what, field_resources(stage->status, "lendable").text,
                   field_resources(stage->status, "outside_used").text);
}

/* The agent removes its cgroups only if it stops with no container left. */
static int end_jobs(struct stage *stage, struct err *err)
{
    stage->cluster.client.interrupt_fd = -1;
    stage->cluster.client.deadline_ms = monotonic_ms() + CLEAR_TIMEOUT_MS;
    int rc = 0;
    for (enum part part = PART_COUNT; rc == 0 && part > 0; part--)
        rc = call_job(stage, part - 1, "DELETE", "", err);
    for (enum cue cue = 0; cue < CUE_COUNT; cue++)
        stage_cue(stage, cue);
    for (enum part part = 0; rc == 0 && part < PART_COUNT; part++)
        while (rc == 0 && stage->jobs[part] && !has_finished(stage->jobs[part]))
            rc = call_job(stage, part, "GET", "?wait=5", err);
    return rc;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int stage_clear(struct stage *stage, struct err *err)
{
    int rc = 0;
    if (stage->cluster_started) {
        rc = end_jobs(stage, err);
        local_cluster_stop(&stage->cluster);
    }
    if (stage->folder && nftw(stage->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0)
        rc = err_errno(err, "remove %s", stage->folder);
    for (enum cue cue = 0; cue < CUE_COUNT; cue++)
        stage_cue(stage, cue);
    for (enum part part = 0; part < PART_COUNT; part++)
        cJSON_Delete(stage->jobs[part]);
    cJSON_Delete(stage->status);
    free(stage->folder);
    return rc;
}
