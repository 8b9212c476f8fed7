#include "allocator/api/dependencies.h"

#include <errno.h>
#include <inttypes.h>

#include "allocator/api/job_json.h"
#include "allocator/core/view.h"

int dependencies_look_up(struct api *api, struct job_terms *terms, struct err *err)
{
    struct dependency *dependencies = (struct dependency *)terms->dependencies;
    for (struct dependency *each = dependencies; each && each < dependencies + terms->dependency_count;
         each++) {
        if (view_job(api->cluster, each->job))
            continue;
        struct stored_job job;
        int rc = store_read_job(api->store, each->job, &job, err);
        if (rc == -ENOENT)
            return err_set(err, -ESRCH, "%s: there is no job %" PRIu64 ", or it is no longer kept",
                           dependency_kind_names[each->kind], each->job);
        if (rc < 0)
            return rc;
        if (!state_is_final(job.record.state))
            return err_set(err, -EAGAIN, "the end of job %" PRIu64 " is not on disk yet", each->job);
        each->state = job.record.state;
    }
    return 0;
}
