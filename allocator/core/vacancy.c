/* A recurring draft is judged in every occurrence until the plan has settled and gone through one whole
 * cycle. After that, nothing new can happen. */
#include "allocator/core/vacancy.h"

#include "allocator/core/served.h"

struct probe {
    struct vacancies *vacancies;
    const struct booked_stage *stage;
    int64_t start_s, period_s;
    int64_t last_start_s; /* Of the occurrences that are judged. */
    struct vacancy result;
};

static struct resources percent_of(const struct resources *whole, double percent)
{
    struct resources part;
    for (size_t kind = 0; kind < RESOURCE_KINDS_MAX; kind++)
        part.of[kind] = (int64_t)((double)whole->of[kind] * percent / 100 * (1 + 1e-15));
    resources_cap(&part, whole);
    return part;
}

static void sum_charged_areas(struct vacancies *vacancies)
{
    const struct timeline *user = &vacancies->charged;
    __int128 *areas = vacancies->charged_areas = xcalloc(user->amounts.count, sizeof *areas);
    for (size_t i = user->kinds; i < user->amounts.count; i++) {
        size_t step = i / user->kinds;
        int64_t length_s = user->starts.items[step] - user->starts.items[step - 1];
        areas[i] = areas[i - user->kinds] + (__int128)user->amounts.items[i - user->kinds] * length_s;
    }
}

/* Uses up the plan's edges. From `from_s` on, the draft stands in for what it replaces. */
static void survey_charges(struct vacancies *vacancies, struct edges *edges,
                           const struct reservation *replaces, int64_t from_s, int64_t present_s)
{
    struct queue_plan *plan = vacancies->draft->plan;
    const char *user = vacancies->draft->head.user;
    int64_t oldest_s = present_s - vacancies->window_s;
    size_t kept = 0;
    ARRAY_FOREACH (edge, &edges->all)
        if (edge->of != replaces && strcmp(edge->of->head.user, user) == 0)
            edges->all.items[kept++] = *edge;
    edges->all.count = kept;
    struct served_spans replaced = {0};
    if (replaces)
        served_add(&replaced, replaces, NULL, oldest_s, earlier(from_s, present_s));
    served_forget(&plan->served, oldest_s);
    struct edges served = {0};
    served_add_edges(&served, &plan->served, user);
    served_add_edges(&served, &replaced, user);
    edges_sort(&served);
    edges_merge(edges, served.all.items, served.all.count);
    ARRAY_FREE(&served.all);
    timeline_fill(&vacancies->charged, edges, from_s - vacancies->window_s, (struct timeline_filter){0});
    ARRAY_FREE(&replaced.all);
    sum_charged_areas(vacancies);
}

int64_t vacancies_survey(struct vacancies *vacancies, const struct cluster *cluster,
                         struct reservation *draft, const struct reservation *replaces, int64_t from_s,
                         int64_t to_s)
{
    size_t kinds = resource_kind_count(&cluster->names);
    struct queue_plan *plan = draft->plan;
    const struct booking_quota *quota = &plan->queue->config->quota;
    struct resources capacity = plan_capacity(plan);
    int64_t period_s = draft->head.terms.period_s;
    int64_t window_s = binding_window(quota);
    *vacancies = (struct vacancies){.draft = draft,
                                    .capacity = capacity,
                                    .user_most = percent_of(&capacity, quota->max_percent),
                                    .user_average = percent_of(&capacity, quota->average_percent),
                                    .window_s = window_s,
                                    .rhythm = plan_rhythm(plan, from_s, period_s),
                                    .everyone.kinds = kinds,
                                    .user.kinds = kinds,
                                    .charged.kinds = kinds,
                                    .own.kinds = kinds};
    const struct rhythm *rhythm = &vacancies->rhythm;
    int64_t wanted_s =
        window_s + (period_s ? later(rhythm->settled_s, to_s) + rhythm->cycle_s + 2 * period_s : to_s);
    int64_t known_s = wanted_s;
    struct edges edges = plan_edges(plan, from_s - window_s, &known_s);
    timeline_fill(&vacancies->everyone, &edges, from_s, (struct timeline_filter){replaces, NULL});
    timeline_fill(&vacancies->user, &edges, from_s - window_s,
                  (struct timeline_filter){replaces, draft->head.user});
    if (window_s)
        survey_charges(vacancies, &edges, replaces, from_s, now_s(cluster));
    ARRAY_FREE(&edges.all);
    if (!period_s)
        return known_s - window_s;
    return known_s == wanted_s && (wanted_s - from_s) / period_s <= REPETITIONS_MAX ? to_s : from_s;
}

void vacancies_free(struct vacancies *vacancies)
{
    timeline_free(&vacancies->everyone);
    timeline_free(&vacancies->user);
    timeline_free(&vacancies->charged);
    timeline_free(&vacancies->own);
    free(vacancies->charged_areas);
}

void vacancies_count_draft(struct vacancies *vacancies)
{
    struct edges edges = {0};
    ARRAY_FOREACH (slot, &vacancies->draft->slots)
        edges_add_slot(&edges, slot, vacancies->draft->stages.items, NULL);
    edges_sort(&edges);
    timeline_fill(&vacancies->own, &edges, -1, (struct timeline_filter){0});
    vacancies->work_left -= 4 * (int64_t)(edges.all.count + 1); /* Sorting costs more than looking. */
    ARRAY_FREE(&edges.all);
}

static int64_t clamped(__int128 amount)
{
    return amount < 0 ? 0 : amount > INT64_MAX ? INT64_MAX : (int64_t)amount;
}

/* Lowers the result to what `limit` leaves beside `booked` and the draft's own slots. False at no gangs. */
static bool fit_under(struct probe *probe, enum shortage shortage, const struct resources *limit,
                      const int64_t *booked, const int64_t *own)
{
    for (size_t kind = 0; kind < probe->vacancies->own.kinds; kind++) {
        __int128 gang = (__int128)probe->stage->size.of[kind] * probe->stage->gang;
        int64_t available = limit->of[kind] - booked[kind], left = later(available - own[kind], 0);
        if (gang * probe->result.gangs <= left)
            continue;
        if ((probe->result.gangs = (int64_t)(left / gang)) == 0) {
            probe->result.obstacle = (struct refusal){.shortage = shortage,
                                                      .resource = kind,
                                                      .needed = clamped(gang + own[kind]),
                                                      .available = later(available, 0)};
            return false;
        }
    }
    return true;
}

static bool fit_occurrence(struct probe *probe, int64_t shift_s)
{
    struct vacancies *vacancies = probe->vacancies;
    int64_t at_s = probe->start_s + shift_s, end_s = at_s + probe->stage->duration_s;
    size_t everyone = timeline_step_at(&vacancies->everyone, at_s),
           user = timeline_step_at(&vacancies->user, at_s);
    size_t own = timeline_step_at(&vacancies->own, probe->start_s);
    while (at_s < end_s) {
        int64_t everyone_end_s = timeline_step_end(&vacancies->everyone, everyone);
        int64_t user_end_s = timeline_step_end(&vacancies->user, user);
        int64_t own_end_s = clamped((__int128)timeline_step_end(&vacancies->own, own) + shift_s);
        int64_t next_s = earlier(earlier(everyone_end_s, user_end_s), own_end_s);
        const int64_t *mine = timeline_amounts(&vacancies->own, own);
        vacancies->work_left--;
        if (!fit_under(probe, SHORT_OF_PLAN, &vacancies->capacity,
                       timeline_amounts(&vacancies->everyone, everyone), mine) ||
            !fit_under(probe, SHORT_OF_QUOTA, &vacancies->user_most, timeline_amounts(&vacancies->user, user),
                       mine)) {
            probe->result.obstacle.at_s = at_s;
            probe->result.retry_s = next_s - shift_s;
            return false;
        }
        everyone += everyone_end_s == next_s;
        user += user_end_s == next_s;
        own += own_end_s == next_s;
        at_s = next_s;
    }
    return true;
}

/* How long a slot has lasted, in all its occurrences, by that time. */
static int64_t seconds_before(int64_t start_s, int64_t duration_s, int64_t period_s, int64_t at_s)
{
    int64_t since_s = later(at_s - start_s, 0);
    return period_s ? since_s / period_s * duration_s + earlier(since_s % period_s, duration_s)
                    : earlier(since_s, duration_s);
}

/* Amount x seconds that the user has booked before that time, the draft's slots included. */
static __int128 area_before(const struct probe *probe, size_t kind, int64_t at_s)
{
    const struct timeline *user = &probe->vacancies->charged;
    const struct reservation *draft = probe->vacancies->draft;
    size_t step = timeline_step_at(user, at_s);
    __int128 area = probe->vacancies->charged_areas[step * user->kinds + kind] +
                    (__int128)timeline_amounts(user, step)[kind] * (at_s - user->starts.items[step]);
    ARRAY_FOREACH (slot, &draft->slots) {
        const struct booked_stage *stage = &draft->stages.items[slot->stage];
        area += (__int128)stage->size.of[kind] * slot->count *
                seconds_before(slot->start_s, stage->duration_s, probe->period_s, at_s);
    }
    return area;
}

static void fit_window(struct probe *probe, int64_t from_s)
{
    struct vacancies *vacancies = probe->vacancies;
    int64_t window_s = vacancies->window_s, to_s = from_s + window_s, duration_s = probe->stage->duration_s;
    int64_t overlap_s = seconds_before(probe->start_s, duration_s, probe->period_s, to_s) -
                        seconds_before(probe->start_s, duration_s, probe->period_s, from_s);
    if (overlap_s == 0 || from_s > probe->last_start_s + duration_s)
        return;
    vacancies->work_left -= 4 + (int64_t)vacancies->draft->slots.count;
    for (size_t kind = 0; kind < vacancies->user.kinds; kind++) {
        __int128 gang = (__int128)probe->stage->size.of[kind] * probe->stage->gang;
        if (gang == 0)
            continue;
        int64_t allowed_s = clamped(((__int128)vacancies->user_average.of[kind] * window_s -
                                     area_before(probe, kind, to_s) + area_before(probe, kind, from_s)) /
                                    gang);
        probe->result.gangs = earlier(probe->result.gangs, allowed_s / overlap_s);
        if (allowed_s >= overlap_s)
            continue;
        /* A second's delay takes at most a second out of the window; a lone slot must all but leave it. */
        int64_t retry_s = probe->period_s ? probe->start_s + overlap_s - allowed_s : to_s - allowed_s;
        if (retry_s <= probe->result.retry_s)
            continue;
        __int128 booked = area_before(probe, kind, to_s) - area_before(probe, kind, from_s);
        probe->result.retry_s = retry_s;
        probe->result.obstacle =
            (struct refusal){.shortage = SHORT_OF_AVERAGE,
                             .resource = kind,
                             .needed = clamped((booked + gang * overlap_s + window_s - 1) / window_s),
                             .available = vacancies->user_average.of[kind],
                             .at_s = from_s};
    }
}

static void fit_windows_at(struct probe *probe, int64_t edge_s)
{
    fit_window(probe, edge_s);
    fit_window(probe, edge_s - probe->vacancies->window_s);
}

static void fit_windows_of_slot(struct probe *probe, int64_t start_s, int64_t duration_s, int64_t until_s)
{
    do {
        fit_windows_at(probe, start_s);
        fit_windows_at(probe, start_s + duration_s);
        start_s += probe->period_s;
    } while (probe->period_s && start_s <= until_s && probe->vacancies->work_left > 0);
}

/* A sliding sum is greatest where one end of the window meets an edge. */
static void fit_average(struct probe *probe)
{
    const struct vacancies *vacancies = probe->vacancies;
    const struct timeline *user = &vacancies->charged;
    int64_t until_s = probe->last_start_s + probe->stage->duration_s + vacancies->window_s;
    fit_windows_of_slot(probe, probe->start_s, probe->stage->duration_s, until_s);
    /* The first and last windows that it touches, which matter if the user is over a quota that has shrunk.
     */
    fit_windows_of_slot(probe, probe->start_s + 1, probe->stage->duration_s - 2, until_s);
    ARRAY_FOREACH (slot, &vacancies->draft->slots)
        fit_windows_of_slot(probe, slot->start_s, vacancies->draft->stages.items[slot->stage].duration_s,
                            until_s);
    for (size_t step = timeline_step_at(user, probe->start_s - vacancies->window_s);
         step < user->starts.count && user->starts.items[step] <= until_s && vacancies->work_left > 0; step++)
        fit_windows_at(probe, user->starts.items[step]);
}

struct vacancy vacancy_at(struct vacancies *vacancies, size_t stage, int64_t start_s)
{
    struct probe probe = {.vacancies = vacancies,
                          .stage = &vacancies->draft->stages.items[stage],
                          .start_s = start_s,
                          .period_s = vacancies->draft->head.terms.period_s,
                          .last_start_s = start_s};
    probe.result.gangs = probe.stage->count / probe.stage->gang;
    if (probe.period_s)
        probe.last_start_s =
            later(vacancies->rhythm.settled_s, start_s) + vacancies->rhythm.cycle_s + probe.period_s;
    bool fits = true;
    for (int64_t shift_s = 0; fits && start_s + shift_s <= probe.last_start_s;
         shift_s += later(probe.period_s, 1))
        fits = fit_occurrence(&probe, shift_s);
    if (fits && vacancies->window_s)
        fit_average(&probe);
    probe.result.obstacle.stage = stage;
    return probe.result;
}
