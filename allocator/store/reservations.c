/* A reservation is one row, with rows for its stages and its slots. A change rewrites them all. */
#include <inttypes.h>

#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

#define HEAD_COLUMNS                                                                               \
    "id, user, queue, state, name, arrival_s, deadline_s, period_s, stage_order, start_s, end_s, " \
    "booked_ms, finished_ms"
#define STAGE_COLUMNS SPEC_COLUMNS ", count, gang, duration_s"
#define SLOT_COLUMNS "stage, count, start_s"

static int write_head(struct database *database, const struct reservation_head *head, struct err *err)
{
    static const char sql[] =
        "REPLACE INTO reservations (" HEAD_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)";
    const struct reservation_terms *terms = &head->terms;
    return query_run(QUERY(database, sql, sql_id(head->id), sql_text(head->user), sql_text(head->queue),
                           sql_text(reservation_state_names[head->state]), sql_text(terms->name),
                           sql_integer(terms->arrival_s), sql_integer(terms->deadline_s),
                           sql_integer(terms->period_s), sql_text(stage_order_names[terms->order]),
                           sql_integer(head->start_s), sql_integer(head->end_s), sql_integer(head->booked_ms),
                           sql_integer(head->finished_ms)),
                     err);
}

static int read_head(struct database *database, uint64_t id, struct reservation_head *head, struct err *err)
{
    struct query query =
        QUERY(database, "SELECT " HEAD_COLUMNS " FROM reservations WHERE id = ?", sql_id(id));
    if (query_next(&query)) {
        head->id = column_id(&query);
        column_copy_text(&query, head->user, sizeof head->user);
        column_copy_text(&query, head->queue, sizeof head->queue);
        head->state = column_choice(&query, reservation_state_names, RESERVATION_STATE_COUNT);
        column_copy_text(&query, head->terms.name, sizeof head->terms.name);
        head->terms.arrival_s = column_integer(&query);
        head->terms.deadline_s = column_integer(&query);
        head->terms.period_s = column_integer(&query);
        head->terms.order = column_choice(&query, stage_order_names, ORDER_COUNT);
        head->start_s = column_integer(&query);
        head->end_s = column_integer(&query);
        head->booked_ms = column_integer(&query);
        head->finished_ms = column_integer(&query);
    }
    return query_close_found(&query, "reservation", err);
}

static int write_stages(struct database *database, const struct reservation_record *record, struct err *err)
{
    static const char sql[] =
        "INSERT INTO stages (reservation, position, " STAGE_COLUMNS ") VALUES (?,?,?,?,?,?,?,?)";
    struct value id = sql_id(record->head.id);
    int rc = query_run(QUERY(database, "DELETE FROM stages WHERE reservation = ?", id), err);
    for (size_t i = 0; rc == 0 && i < record->stage_count; i++) {
        const struct stage *stage = &record->stages[i];
        struct countables_text countables = countables_text(&stage->size);
        rc = query_run(QUERY(database, sql, id, sql_id(i), sql_integer(stage->size.cpu_milli),
                             sql_integer(stage->size.memory_bytes), sql_text(countables.text),
                             sql_integer(stage->count), sql_integer(stage->gang),
                             sql_integer(stage->duration_s)),
                       err);
    }
    return rc;
}

static int read_stages(struct database *database, struct reservation_record *record, struct err *err)
{
    static const char sql[] =
        "SELECT " STAGE_COLUMNS " FROM stages WHERE reservation = ? ORDER BY position LIMIT ?";
    struct query query = QUERY(database, sql, sql_id(record->head.id), sql_integer(STAGES_MAX));
    while (query_next(&query)) {
        struct stage *stage = &record->stages[record->stage_count++];
        row_read_spec(&query, &stage->size);
        stage->count = column_count(&query);
        stage->gang = column_count(&query);
        stage->duration_s = column_integer(&query);
    }
    return query_close(&query, err);
}

static int write_slots(struct database *database, const struct reservation_record *record, struct err *err)
{
    static const char sql[] =
        "INSERT INTO slots (reservation, position, " SLOT_COLUMNS ") VALUES (?,?,?,?,?)";
    struct value id = sql_id(record->head.id);
    int rc = query_run(QUERY(database, "DELETE FROM slots WHERE reservation = ?", id), err);
    for (size_t i = 0; rc == 0 && i < record->slot_count; i++) {
        const struct slot *slot = &record->slots[i];
        rc = query_run(QUERY(database, sql, id, sql_id(i), sql_integer(slot->stage), sql_integer(slot->count),
                             sql_integer(slot->start_s)),
                       err);
    }
    return rc;
}

static int read_slots(struct database *database, struct reservation_record *record, struct err *err)
{
    static const char sql[] =
        "SELECT " SLOT_COLUMNS " FROM slots WHERE reservation = ? ORDER BY position LIMIT ?";
    struct query query = QUERY(database, sql, sql_id(record->head.id), sql_integer(SLOTS_MAX));
    while (query_next(&query)) {
        struct slot *slot = &record->slots[record->slot_count++];
        slot->stage = column_count(&query);
        if (slot->stage >= record->stage_count)
            column_reject(&query);
        slot->count = column_count(&query);
        slot->start_s = column_integer(&query);
    }
    return query_close(&query, err);
}

int reservation_write(struct database *database, const struct reservation_record *record, struct err *err)
{
    int rc = write_head(database, &record->head, err);
    if (rc == 0)
        rc = write_stages(database, record, err);
    return rc < 0 ? rc : write_slots(database, record, err);
}

static int read_record(struct database *database, uint64_t id, struct reservation_record *out,
                       struct err *err)
{
    *out = (struct reservation_record){0};
    int rc = read_head(database, id, &out->head, err);
    if (rc == 0)
        rc = read_stages(database, out, err);
    return rc < 0 ? rc : read_slots(database, out, err);
}

int store_read_reservation(struct store *store, uint64_t id, struct reservation_record *out, struct err *err)
{
    return read_record(&store->reader, id, out, err);
}

int reservations_restore(struct database *database, struct cluster *cluster, struct err *err)
{
    struct query query =
        PLAIN_QUERY(database, "SELECT id FROM reservations WHERE state = 'booked' ORDER BY id");
    int rc = 0;
    while (rc == 0 && query_next(&query)) {
        uint64_t id = column_id(&query);
        struct reservation_record record;
        rc = read_record(database, id, &record, err);
        if (rc == 0)
            rc = cluster_restore_reservation(cluster, &record, err);
        if (rc < 0)
            err_wrap(err, rc, "restore reservation %" PRIu64, id);
    }
    return query_close_after(&query, rc, err);
}

/* One ordered branch for each state, which SQLite merges up to the limit. */
#define IDS_IN(state)                                                                 \
    "SELECT id FROM reservations WHERE state = " state " AND user = ifnull(?4, user)" \
    " AND queue = ifnull(?5, queue) AND id > ?6 AND id < ?7"
#define IDS_QUERY(order) \
    (IDS_IN("?1") " UNION ALL " IDS_IN("?2") " UNION ALL " IDS_IN("?3") " ORDER BY id " order " LIMIT ?8")

_Static_assert(RESERVATION_STATE_COUNT == 3, "IDS_QUERY has one branch for each state");

static struct value state_if_wanted(struct reservation_filter filter, enum reservation_state state)
{
    return sql_text(filter.states & 1U << state ? reservation_state_names[state] : NULL);
}

int store_list_reservations(struct store *store, struct reservation_filter filter, struct page page,
                            stored_id_list *out, struct err *err)
{
    static const char *const sql[] = {IDS_QUERY("ASC"), IDS_QUERY("DESC")};
    struct query query =
        QUERY(&store->reader, sql[page.newest_first], state_if_wanted(filter, RESERVATION_BOOKED),
              state_if_wanted(filter, RESERVATION_ENDED), state_if_wanted(filter, RESERVATION_DELETED),
              sql_text(filter.user), sql_text(filter.queue), PAGE_VALUES(page));
    while (query_next(&query))
        ARRAY_PUSH(out, column_id(&query));
    return query_close(&query, err);
}
