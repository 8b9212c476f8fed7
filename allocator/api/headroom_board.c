/* The evaluations of headroom that requests share, and the sweep that keeps them current. */
#include "allocator/api/headroom_board.h"

#include <utlist.h>

#include "allocator/api/limits.h"

enum { SWEEP_SLICE_NS = 5 * 1000 * 1000 }; /* With SWEEP_PAUSE_MS, a fifth of the loop's time at most. */

static void evaluate(struct api *api, struct headroom_entry *entry)
{
    const struct headroom_question *question = &entry->question;
    struct headroom_query query = {.who = principal_of(question->user, &entry->groups),
                                   .queue = question->queue[0] ? question->queue : NULL,
                                   .reservation = question->reservation,
                                   .labels = question->labels,
                                   .sized = question->sized,
                                   .size = question->size};
    uint64_t version = entry->view.version;
    entry->rc = view_headroom(api->cluster, &query, &entry->view, &entry->err);
    if (entry->rc == 0) {
        text_copy(entry->queue, sizeof entry->queue, entry->view.queue);
        entry->view.queue = entry->queue;
    }
    entry->generation = api->board.generation;
    DL_DELETE(api->board.stalest_first, entry);
    DL_APPEND(api->board.stalest_first, entry);
    if (entry->rc < 0 || entry->view.version != version)
        waiting_wake_topic(api, entry->topic);
}

const struct headroom_entry *headroom_board_ask(struct api *api, const struct headroom_question *question)
{
    struct headroom_board *board = &api->board;
    struct headroom_entry *entry;
    HASH_FIND(hh, board->entries, question, sizeof *question, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        memcpy(&entry->question, question, sizeof *question);
        entry->topic = (struct topic){TOPIC_HEADROOM, ++board->last_id};
        if (question->user[0] && !question->queue[0])
            entry->groups = accounts_groups(&api->accounts, question->user);
        HASH_ADD(hh, board->entries, question, sizeof entry->question, entry);
        DL_APPEND(board->stalest_first, entry);
    }
    if (entry->generation != board->generation)
        evaluate(api, entry);
    return entry;
}

static void remove_entry(struct headroom_board *board, struct headroom_entry *entry)
{
    INVARIANT(board->entries);
    HASH_DEL(board->entries, entry);
    DL_DELETE(board->stalest_first, entry);
    groups_free(&entry->groups);
    free(entry);
}

static bool has_stale_entry(const struct headroom_board *board)
{
    return board->stalest_first && board->stalest_first->generation != board->generation;
}

/* In the middle of a pass, room that is about to be taken looks free. */
static bool should_await_pass(struct api *api)
{
    return cluster_wants_pass(api->cluster) && uv_now(api->loop) - api->board.settled_ms < SETTLE_WAIT_MS;
}

static void on_sweep(uv_timer_t *timer)
{
    struct api *api = timer->data;
    struct headroom_board *board = &api->board;
    uint64_t end_ns = uv_hrtime() + SWEEP_SLICE_NS;
    api->host.set_time(api->host.context);
    while (has_stale_entry(board) && !should_await_pass(api) && uv_hrtime() < end_ns) {
        if (waiting_is_awaited(api, board->stalest_first->topic))
            evaluate(api, board->stalest_first);
        else
            remove_entry(board, board->stalest_first);
    }
    uv_update_time(api->loop);
    if (has_stale_entry(board))
        uv_timer_start(timer, on_sweep, SWEEP_PAUSE_MS, 0);
}

void api_core_changed(struct api *api)
{
    struct headroom_board *board = &api->board;
    board->generation++;
    if (!cluster_wants_pass(api->cluster)) {
        board->settled_ms = uv_now(api->loop);
        waiting_wake_topic(api, (struct topic){TOPIC_SETTLED, 0});
    }
    if (board->entries && !uv_is_active((uv_handle_t *)&board->sweep))
        uv_timer_start(&board->sweep, on_sweep, SWEEP_PAUSE_MS, 0);
}

void headroom_board_open(struct api *api)
{
    api->board.generation = 1;
    uv_timer_init(api->loop, &api->board.sweep);
    api->board.sweep.data = api;
}

void headroom_board_close(struct api *api)
{
    while (api->board.stalest_first)
        remove_entry(&api->board, api->board.stalest_first);
}
