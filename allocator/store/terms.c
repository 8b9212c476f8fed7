/* A job's array, dependencies and lists of nodes. Most jobs have none, and so no row. */
#include <inttypes.h>

#include "allocator/store/internal.h"
#include "shared/units.h"

enum { ID_TEXT_SIZE = 21 };

static char *join_names(struct node_list list)
{
    struct packed_strings packed = strings_pack(list.names, list.count);
    for (size_t i = 0; i + 1 < packed.length; i++)
        if (packed.bytes[i] == '\0')
            packed.bytes[i] = ',';
    return packed.bytes;
}

static char *join_dependencies(const struct job_terms *terms, enum dependency_kind kind)
{
    char *text = xcalloc(terms->dependency_count + 1, ID_TEXT_SIZE), *end = text;
    for (size_t i = 0; i < terms->dependency_count; i++) {
        if (terms->dependencies[i].kind != kind)
            continue;
        text_format(end, ID_TEXT_SIZE + 1, "%s%" PRIu64, end == text ? "" : ",", terms->dependencies[i].job);
        end += strlen(end);
    }
    return text;
}

struct terms_row *terms_row_create(const struct job_terms *terms)
{
    if (!terms->array.count && !terms->dependency_count && !terms->nodes.count && !terms->exclude.count)
        return NULL;
    struct terms_row *row = xcalloc(1, sizeof *row);
    row->ranges = terms->array.count ? ranges_text(&terms->array) : xstrdup("");
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++)
        row->dependencies[kind] = join_dependencies(terms, kind);
    row->nodes = join_names(terms->nodes);
    row->excluded = join_names(terms->exclude);
    return row;
}

void terms_row_destroy(struct terms_row *row)
{
    if (!row)
        return;
    free(row->ranges);
    for (size_t kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++)
        free(row->dependencies[kind]);
    free(row->nodes);
    free(row->excluded);
    free(row);
}

#define TERMS_COLUMNS "ranges, after_success, after_any, after_failure, nodes, excluded"

int terms_write(struct database *database, uint64_t job, const struct terms_row *row, struct err *err)
{
    static const char sql[] = "REPLACE INTO terms (job, " TERMS_COLUMNS ") VALUES (?,?,?,?,?,?,?)";
    return query_run(QUERY(database, sql, sql_id(job), sql_text(row->ranges),
                           sql_text(row->dependencies[AFTER_SUCCESS]), sql_text(row->dependencies[AFTER_ANY]),
                           sql_text(row->dependencies[AFTER_FAILURE]), sql_text(row->nodes),
                           sql_text(row->excluded)),
                     err);
}

void column_ranges(struct query *query, struct ranges *out)
{
    *out = (struct ranges){0};
    const char *text = column_text(query);
    if (text && *text && ranges_parse(text, out, &(uint32_t){0}, &(struct err){0}) < 0)
        column_reject(query);
}

/* The caller frees it. NULL for an empty list. */
static char *column_list(struct query *query)
{
    const char *text = column_text(query);
    return text && *text ? xstrdup(text) : NULL;
}

static struct node_list column_names(struct query *query)
{
    ARRAY(const char *) names = {0};
    AUTO_FREE char *list = column_list(query);
    for (char *rest = list; rest;)
        ARRAY_PUSH(&names, xstrdup(strsep(&rest, ",")));
    return (struct node_list){names.count, names.items};
}

static void read_dependencies(struct query *query, struct job_terms *out)
{
    ARRAY(struct dependency) dependencies = {0};
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++) {
        AUTO_FREE char *list = column_list(query);
        for (char *rest = list; rest;) {
            int64_t job = 0;
            if (integer_parse(strsep(&rest, ","), 1, INT64_MAX, &job, &(struct err){0}) < 0)
                column_reject(query);
            ARRAY_PUSH(&dependencies, ((struct dependency){.job = (uint64_t)job, .kind = kind}));
        }
    }
    out->dependency_count = dependencies.count;
    out->dependencies = dependencies.items;
}

int terms_read(struct database *database, uint64_t job, struct job_terms *out, struct err *err)
{
    *out = (struct job_terms){0};
    struct query query = QUERY(database, "SELECT " TERMS_COLUMNS " FROM terms WHERE job = ?", sql_id(job));
    if (query_next(&query)) {
        column_ranges(&query, &out->array);
        read_dependencies(&query, out);
        out->nodes = column_names(&query);
        out->exclude = column_names(&query);
    }
    int rc = query_close_found(&query, "row of terms", err);
    if (rc < 0)
        store_terms_free(out);
    return rc;
}

int store_read_terms(struct store *store, const struct job_record *job, struct job_terms *out,
                     struct err *err)
{
    *out = (struct job_terms){0};
    return job->has_terms ? terms_read(&store->reader, job->id, out, err) : 0;
}

static void free_names(struct node_list list)
{
    for (size_t i = 0; i < list.count; i++)
        free((void *)list.names[i]);
    free((void *)list.names);
}

void store_terms_free(struct job_terms *terms)
{
    ranges_free(&terms->array);
    free((void *)terms->dependencies);
    free_names(terms->nodes);
    free_names(terms->exclude);
    *terms = (struct job_terms){0};
}
