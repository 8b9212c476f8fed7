/* Reading containers. Those that have not started have no row, and are made up from their batch. */
#include <errno.h>

#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

struct walk {
    struct ranges array;
    uint32_t index; /* Of the next container. */
    unsigned states;
    size_t wanted, reach; /* How many more to give, and to look at. */
    int64_t last_seen;
    stored_container_list *out;
};

/* To the first container at or after that index. */
static void move_to(struct walk *walk, uint32_t index)
{
    walk->index = index;
    if (walk->array.count == 0)
        return;
    uint32_t position = ranges_rank(&walk->array, index);
    walk->index = position < ranges_size(&walk->array) ? ranges_value_at(&walk->array, position) : UINT32_MAX;
}

static bool goes_on(const struct walk *walk)
{
    return walk->wanted > 0 && walk->reach > 0;
}

static void visit(struct walk *walk, const struct container_record *container)
{
    if (walk->states == 0 || walk->states & 1U << container->state) {
        ARRAY_PUSH(walk->out, *container);
        walk->wanted--;
    }
    walk->reach--;
    walk->last_seen = container->id.index;
    move_to(walk, container->id.index + 1);
}

static void visit_unstarted(struct walk *walk, const struct batch_record *batch, uint32_t end_index)
{
    struct container_record container = {
        .id.job = batch->job,
        .state = batch->cancelled ? STATE_CANCELLED : STATE_PENDING,
        .end = {.reason = batch->cancelled ? END_CANCELLED : END_NONE, .exit_code = -1},
    };
    while (goes_on(walk) && walk->index < end_index) {
        container.id.index = walk->index;
        visit(walk, &container);
    }
}

static int walk_rows(struct store *store, struct walk *walk, const struct batch_record *batch,
                     struct err *err)
{
    static const char sql[] = "SELECT " CONTAINER_COLUMNS " FROM containers"
                              " WHERE job = ? AND position >= ? AND position < ? ORDER BY position";
    struct query query = QUERY(&store->reader, sql, sql_id(batch->job), sql_integer(walk->index),
                               sql_integer(batch->next_index));
    while (goes_on(walk) && query_next(&query)) {
        struct container_record container;
        row_read_container(&query, &container);
        visit_unstarted(walk, batch, container.id.index);
        if (goes_on(walk))
            visit(walk, &container);
    }
    return query_close(&query, err);
}

static int walk_job(struct store *store, uint64_t job, struct walk *walk, struct err *err)
{
    /* Starts at the batch that holds the first index. A job with an array has only one. */
    static const char sql[] = "SELECT " BATCH_COLUMNS ", (SELECT ranges FROM terms WHERE job = ?1)"
                              " FROM batches WHERE job = ?1 AND first_index >="
                              " (SELECT max(first_index) FROM batches WHERE job = ?1 AND first_index <= ?2)"
                              " ORDER BY first_index";
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_integer(walk->index));
    int rc = 0;
    while (rc == 0 && goes_on(walk) && query_next(&query)) {
        struct batch_record batch;
        row_read_batch(&query, &batch, &(struct resource_spec){0});
        column_ranges(&query, &walk->array);
        move_to(walk, walk->index);
        if (walk->index < batch.next_index)
            rc = walk_rows(store, walk, &batch, err);
        visit_unstarted(walk, &batch, batch.end_index);
        ranges_free(&walk->array);
    }
    return rc < 0 ? query_close_after(&query, rc, err) : query_close_found(&query, "job", err);
}

int store_list_containers(struct store *store, uint64_t job, uint32_t first_index, size_t limit,
                          stored_container_list *out, struct err *err)
{
    struct walk walk = {.index = first_index, .wanted = limit, .reach = limit, .out = out};
    return walk_job(store, job, &walk, err);
}

int store_search_containers(struct store *store, uint64_t job, unsigned states, uint32_t first_index,
                            size_t limit, stored_container_list *out, int64_t *resume_after, struct err *err)
{
    struct walk walk = {.index = first_index,
                        .states = states,
                        .wanted = limit,
                        .reach = SEARCHED_CONTAINERS_MAX,
                        .out = out};
    int rc = walk_job(store, job, &walk, err);
    *resume_after = walk.reach == 0 ? walk.last_seen : -1;
    return rc;
}

int store_read_container(struct store *store, uint64_t job, uint32_t index, struct container_record *out,
                         struct err *err)
{
    stored_container_list found = {0};
    int rc = store_list_containers(store, job, index, 1, &found, err);
    if (rc == 0 && (found.count == 0 || found.items[0].id.index != index))
        rc = err_set(err, -ENOENT, "there is no such container");
    else if (rc == 0)
        *out = found.items[0];
    ARRAY_FREE(&found);
    return rc;
}

int store_read_unsuccessful(struct store *store, uint64_t job, size_t limit, struct batch_record *batch,
                            stored_container_list *out, struct err *err)
{
    static const char first[] = "SELECT " BATCH_COLUMNS " FROM batches WHERE job = ? AND first_index = 0";
    static const char rows[] = "SELECT " CONTAINER_COLUMNS " FROM containers"
                               " WHERE job = ? AND state != 'succeeded' ORDER BY position LIMIT ?";
    struct query query = QUERY(&store->reader, first, sql_id(job));
    if (query_next(&query))
        row_read_batch(&query, batch, &(struct resource_spec){0});
    int rc = query_close_found(&query, "job", err);
    if (rc < 0)
        return rc;
    query = QUERY(&store->reader, rows, sql_id(job), sql_id(limit));
    while (query_next(&query))
        row_read_container(&query, ARRAY_ADD(out));
    return query_close(&query, err);
}
