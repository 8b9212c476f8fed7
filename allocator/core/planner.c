/* Each gang begins as early as it can. The gangs of one stage are all alike, so under limits for an instant
 * that finds a place for them whenever there is one. Stages are placed in turn, and none moves for a later
 * one. */
#include "allocator/core/planner.h"

#include <errno.h>

#include "allocator/core/vacancy.h"
#include "shared/units.h"

/* Steps of the plan that one search may look at, which takes some tens of milliseconds. */
enum { SEARCH_STEPS_MAX = 2 * 1000 * 1000 };

struct search {
    struct vacancies vacancies;
    struct reservation *draft;
    int64_t deadline_s;
    bool obstructed, too_many_slots;
    struct refusal obstacle;
};

int64_t draft_least_duration(const struct reservation *draft)
{
    enum stage_order order = draft->head.terms.order;
    int64_t least_s = order == ORDER_ANY ? NEVER_S : 0;
    ARRAY_FOREACH (stage, &draft->stages)
        least_s = order == ORDER_ANY   ? earlier(least_s, stage->duration_s)
                  : order == ORDER_ALL ? later(least_s, stage->duration_s)
                                       : least_s + stage->duration_s;
    return least_s;
}

static void clear_slots(struct search *search)
{
    search->draft->slots.count = 0;
    search->draft->head.start_s = NEVER_S;
    search->draft->head.end_s = 0;
    vacancies_count_draft(&search->vacancies);
}

static bool place_stage(struct search *search, size_t index, int64_t from_s)
{
    struct reservation *draft = search->draft;
    const struct booked_stage *stage = &draft->stages.items[index];
    bool met_obstacle = false;
    for (int64_t left = stage->count / stage->gang, start_s = from_s; left > 0;) {
        if (start_s > search->deadline_s - stage->duration_s)
            return false;
        struct vacancy vacancy = vacancy_at(&search->vacancies, index, start_s);
        if (search->vacancies.work_left <= 0)
            return false;
        if (vacancy.gangs == 0) {
            if (!met_obstacle)
                search->obstacle = vacancy.obstacle;
            search->obstructed = met_obstacle = true;
            start_s = vacancy.retry_s;
            continue;
        }
        if (draft->slots.count == SLOTS_MAX) {
            search->too_many_slots = true;
            return false;
        }
        int64_t gangs = earlier(left, vacancy.gangs);
        left -= gangs;
        ARRAY_PUSH(&draft->slots, ((struct slot){(uint32_t)index, (uint32_t)gangs * stage->gang, start_s}));
        draft->head.start_s = earlier(draft->head.start_s, start_s);
        draft->head.end_s = later(draft->head.end_s, start_s + stage->duration_s);
        vacancies_count_draft(&search->vacancies);
    }
    return true;
}

/* The first pause between the slots of a sequence, or 0. */
static int64_t first_gap(const struct reservation *draft)
{
    int64_t end_s = draft->head.start_s;
    ARRAY_FOREACH (slot, &draft->slots) {
        if (slot->start_s > end_s)
            return slot->start_s - end_s;
        end_s = slot->start_s + draft->stages.items[slot->stage].duration_s;
    }
    return 0;
}

/* Stages `first` to `last`, in the draft's order. */
static bool place_stages(struct search *search, size_t first, size_t last, int64_t from_s)
{
    const struct reservation_head *head = &search->draft->head;
    for (;;) {
        clear_slots(search);
        for (size_t stage = first; stage <= last; stage++)
            if (!place_stage(search, stage,
                             head->terms.order == ORDER_ALL ? from_s : later(from_s, head->end_s)))
                return false;
        int64_t gap_s = head->terms.order == ORDER_SEQUENCE_NO_GAP ? first_gap(search->draft) : 0;
        if (gap_s == 0)
            return true;
        from_s = head->start_s + gap_s;
    }
}

static bool place(struct search *search, int64_t from_s)
{
    size_t count = search->draft->stages.count;
    if (search->draft->head.terms.order != ORDER_ANY)
        return place_stages(search, 0, count - 1, from_s);
    for (size_t stage = 0; stage < count; stage++)
        if (place_stages(search, stage, stage, from_s))
            return true;
    return false;
}

/* A later start never ends sooner, so a placement that takes too long tells how much later to try. */
static int64_t earliest_of_stages(struct search *search, size_t first, size_t last, int64_t from_s,
                                  int64_t length_s)
{
    const struct reservation_head *head = &search->draft->head;
    while (place_stages(search, first, last, from_s)) {
        if (head->end_s - head->start_s <= length_s)
            return head->start_s;
        from_s = later(head->start_s + 1, head->end_s - length_s);
    }
    return NEVER_S;
}

static void begin_search(struct search *search, const struct cluster *cluster, struct reservation *draft,
                         const struct reservation *replaces, int64_t from_s, int64_t to_s)
{
    *search = (struct search){.draft = draft};
    search->deadline_s = vacancies_survey(&search->vacancies, cluster, draft, replaces, from_s, to_s);
    search->vacancies.work_left = SEARCH_STEPS_MAX;
}

static int64_t earliest_arrival(const struct cluster *cluster, struct reservation *draft,
                                const struct reservation *replaces, int64_t from_s)
{
    const struct reservation_terms *terms = &draft->head.terms;
    int64_t length_s = terms->deadline_s - terms->arrival_s, earliest_s = NEVER_S;
    struct rhythm rhythm = plan_rhythm(draft->plan, from_s, terms->period_s);
    int64_t to_s =
        rhythm.settled_s + binding_window(&draft->plan->queue->config->quota) + rhythm.cycle_s + length_s;
    struct search search;
    begin_search(&search, cluster, draft, replaces, from_s, to_s);
    if (terms->order != ORDER_ANY)
        earliest_s = earliest_of_stages(&search, 0, draft->stages.count - 1, from_s, length_s);
    for (size_t stage = 0; terms->order == ORDER_ANY && stage < draft->stages.count; stage++)
        earliest_s = earlier(earliest_s, earliest_of_stages(&search, stage, stage, from_s, length_s));
    vacancies_free(&search.vacancies);
    return earliest_s <= now_s(cluster) + HORIZON_S - length_s ? earliest_s : 0;
}

static struct resources_text amount_text(const struct cluster *cluster, size_t kind, int64_t amount)
{
    struct resources amounts = {0};
    amounts.of[kind] = amount;
    return amount ? resources_text(&cluster->names, &amounts) : (struct resources_text){"none"};
}

static int refuse(const struct cluster *cluster, const struct reservation *draft,
                  const struct refusal *refusal, struct err *err)
{
    const struct queue *queue = draft->plan->queue;
    const struct booking_quota *quota = &queue->config->quota;
    const char *resource = resource_name(&cluster->names, refusal->resource), *user = draft->head.user;
    struct resources_text needed = amount_text(cluster, refusal->resource, refusal->needed);
    struct resources_text available = amount_text(cluster, refusal->resource, refusal->available);
    if (refusal->shortage == SHORT_OF_PLAN)
        err_set(err, -ENOSPC, "the plan of queue '%s' is short of %s: it needs %s, with %s unbooked",
                queue->name, resource, needed.text, available.text);
    else if (refusal->shortage == SHORT_OF_QUOTA)
        err_set(err, -ENOSPC,
                "the quota of user %s, %g%% of queue '%s' at any instant, is short of %s: it needs %s, with "
                "%s left",
                user, quota->max_percent, queue->name, resource, needed.text, available.text);
    else
        err_set(err, -ENOSPC,
                "the quota of user %s, %g%% of queue '%s' on average over %s, is short of %s: the average "
                "would be %s, and the limit is %s",
                user, quota->average_percent, queue->name, duration_text(1000 * quota->window_s).text,
                resource, needed.text, available.text);
    return draft->stages.count > 1 ? err_wrap(err, -ENOSPC, "stage %zu", refusal->stage + 1) : -ENOSPC;
}

int planner_place(const struct cluster *cluster, struct reservation *draft,
                  const struct reservation *replaces, int64_t from_s, struct refusal *refusal,
                  struct err *err)
{
    struct search search;
    begin_search(&search, cluster, draft, replaces, from_s, draft->head.terms.deadline_s);
    bool placed = place(&search, from_s);
    vacancies_free(&search.vacancies);
    if (placed)
        return 0;
    if (search.too_many_slots)
        return err_set(err, -E2BIG,
                       "its gangs would begin at more than %d different times: book fewer at once",
                       SLOTS_MAX);
    if (search.deadline_s < draft->head.terms.deadline_s)
        return err_set(
            err, -E2BIG,
            "more than %d repetitions of recurring bookings would have to be checked: use a longer period "
            "or a shorter window, or delete bookings that repeat often or lie far ahead",
            REPETITIONS_MAX);
    if (search.vacancies.work_left <= 0 || !search.obstructed)
        return err_set(err, -E2BIG, "no place was found within the limit of %d steps: use a shorter window",
                       SEARCH_STEPS_MAX);
    *refusal = search.obstacle;
    refusal->earliest_s = earliest_arrival(cluster, draft, replaces, later(from_s, now_s(cluster)));
    return refuse(cluster, draft, refusal, err);
}
