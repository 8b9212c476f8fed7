#include <inttypes.h>

#include "allocator/core/backfill.h"
#include "allocator/core/dependency.h"
#include "allocator/core/job.h"
#include "allocator/core/line.h"
#include "allocator/core/node.h"
#include "allocator/core/why.h"
#include "shared/units.h"

enum { CONDITIONS_SHOWN_MAX = 5 };

static const char *state_of(const struct job_record *job)
{
    return job->state == STATE_RUNNING ? "running" : job->held ? "held" : "pending";
}

static void explain_dependencies(struct explanation *why)
{
    const struct job *job = why->job;
    struct reason_view *reason =
        add_reason(why, "dependency",
                   "It enters the line once all of its conditions hold, and is cancelled if one cannot.",
                   "it waits for");
    uint32_t shown = 0;
    for (size_t i = 0; i < job->condition_count && shown < CONDITIONS_SHOWN_MAX; i++) {
        const struct condition *condition = &job->conditions[i];
        if (!condition->met)
            text_append(reason->message, sizeof reason->message, "%s job %" PRIu64 " (%s) to %s",
                        shown++ ? "," : "", condition->on->job,
                        state_of(&job_find(why->cluster, condition->on->job)->record),
                        dependency_verbs[condition->kind]);
    }
    if (job->unmet_count > shown)
        text_append(reason->message, sizeof reason->message, " and %" PRIu32 " more",
                    job->unmet_count - shown);
    if (job->condition_count > 1)
        text_append(reason->message, sizeof reason->message,
                    "; %" PRIu32 " of its %" PRIu32 " conditions hold",
                    job->condition_count - job->unmet_count, job->condition_count);
}

void explain_terms(struct explanation *why)
{
    const struct job *job = why->job;
    const struct job_record *record = &job->record;
    uint32_t waiting =
        record->counts.pending + record->counts.guaranteed + record->counts.opportunistic - job->launched;
    if (waiting > 0 && record->held)
        add_reason(why, "held", "'sublet release' puts it back in line, in the place that it had.",
                   "it is held, so its %" PRIu32 " waiting container%s not start", waiting,
                   waiting == 1 ? " does" : "s do");
    else if (waiting > 0 && job_free_slots(job) == 0)
        add_reason(why, "max_parallel", "The next starts when one of those ends.",
                   "it runs its limit of %" PRIu32 " container%s at once, and %" PRIu32 " more wait%s",
                   record->policy.max_parallel, record->policy.max_parallel == 1 ? "" : "s", waiting,
                   waiting == 1 ? "s" : "");
    if (record->awaiting)
        explain_dependencies(why);
}

void explain_retry_delay(struct explanation *why, const struct container *container)
{
    const struct live_record *record = &container->record;
    int64_t left_ms = container->borrow_after_ms - why->cluster->now.monotonic_ms;
    add_reason(why, "retry_delay", "It goes back in line after that, in the place that it had.",
               "container %" PRIu32 " has failed, and waits %s more before retry %" PRIu32 " of %" PRIu32,
               record->id.index, duration_text(left_ms > 0 ? left_ms : 0).text, record->retries,
               why->job->record.policy.retries);
}

void explain_backfill(struct explanation *why, const struct batch *batch)
{
    const struct job_record *job = &why->job->record;
    if (job->master || !why->job->member->queue->preemptable || !lane_is_within_limits(batch->lane) ||
        batch->standing[LINE_OWN].tickets == (int64_t)batch->borrowers.slots.count)
        return;
    const struct lane *gatherer, *longest = NULL;
    int64_t longest_ms = 0, limit_ms = job->policy.stop.time_limit_ms;
    DL_FOREACH2 (why->cluster->gatherers, gatherer, gather_next) {
        bool fits = backfill_has_room(gatherer, &batch->lane->shape->need);
        int64_t window_ms = fits ? backfill_window_ms(why->cluster, gatherer) : 0;
        if (window_ms > longest_ms) {
            longest_ms = window_ms;
            longest = gatherer;
        }
    }
    if (longest && (limit_ms == 0 || limit_ms > longest_ms))
        add_reason(why, "backfill_window", "With a time limit within that, it can start there now.",
                   "room for it on %s is held for job %" PRIu64 ", which needs it in %s, and it has %s%s",
                   node_name(longest->gather_node), lane_head(longest, LINE_OWN)->record.job,
                   duration_text(longest_ms).text, limit_ms ? "a time limit of " : "no time limit",
                   limit_ms ? duration_text(limit_ms).text : "");
}
