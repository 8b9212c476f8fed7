/* Gives the core back its nodes, bookings and unfinished jobs, in the order that cluster.h asks for. */
#include <inttypes.h>

#include "allocator/store/internal.h"
#include "allocator/store/rows.h"

#define UNFINISHED "state IN ('pending', 'running')"

static int restore_totals(struct database *database, struct cluster *cluster, struct err *err)
{
    struct totals_record totals = {0};
    struct query query = PLAIN_QUERY(database, "SELECT " TOTALS_COLUMNS " FROM totals");
    if (query_next(&query))
        row_read_totals(&query, &totals);
    cluster_restore_totals(cluster, &totals);
    return query_close(&query, err);
}

static int restore_nodes(struct database *database, struct cluster *cluster, struct err *err)
{
    struct query query = PLAIN_QUERY(database, "SELECT " NODE_COLUMNS " FROM nodes ORDER BY name");
    int rc = 0;
    while (rc == 0 && query_next(&query)) {
        struct node_record node;
        row_read_node(&query, &node);
        rc = cluster_restore_node(cluster, &node, err);
    }
    return query_close_after(&query, rc, err);
}

static int restore_batches(struct database *database, struct cluster *cluster, uint64_t job, struct err *err)
{
    static const char sql[] = "SELECT " BATCH_COLUMNS " FROM batches WHERE job = ? ORDER BY first_index";
    struct query query = QUERY(database, sql, sql_id(job));
    int rc = 0;
    while (rc == 0 && query_next(&query)) {
        struct batch_record batch;
        struct resource_spec request;
        row_read_batch(&query, &batch, &request);
        rc = cluster_restore_batch(cluster, &batch, &request, err);
    }
    return query_close_after(&query, rc, err);
}

static int restore_containers(struct database *database, struct cluster *cluster, uint64_t job,
                              struct err *err)
{
    static const char sql[] =
        "SELECT " CONTAINER_COLUMNS " FROM containers WHERE job = ? AND " UNFINISHED " ORDER BY position";
    struct query query = QUERY(database, sql, sql_id(job));
    int rc = 0;
    while (rc == 0 && query_next(&query)) {
        struct container_record container;
        row_read_container(&query, &container);
        rc = cluster_restore_container(cluster, &container, err);
    }
    return query_close_after(&query, rc, err);
}

static int restore_terms(struct database *database, struct cluster *cluster, uint64_t job, struct err *err)
{
    struct job_terms terms;
    int rc = terms_read(database, job, &terms, err);
    if (rc == 0)
        rc = cluster_restore_terms(cluster, job, &terms, err);
    store_terms_free(&terms);
    return rc;
}

static int restore_job(struct database *database, struct cluster *cluster, const struct job_record *job,
                       struct err *err)
{
    int rc = cluster_restore_job(cluster, job, err);
    if (rc == 0 && job->has_terms)
        rc = restore_terms(database, cluster, job->id, err);
    if (rc == 0)
        rc = restore_batches(database, cluster, job->id, err);
    if (rc == 0)
        rc = restore_containers(database, cluster, job->id, err);
    return rc < 0 ? err_wrap(err, rc, "restore job %" PRIu64, job->id) : 0;
}

int restore_cluster(struct database *database, struct cluster *cluster, struct err *err)
{
    int rc = restore_totals(database, cluster, err);
    if (rc == 0)
        rc = restore_nodes(database, cluster, err);
    if (rc == 0)
        rc = reservations_restore(database, cluster, err);
    if (rc < 0)
        return rc;
    struct query query =
        PLAIN_QUERY(database, "SELECT " JOB_COLUMNS " FROM jobs WHERE " UNFINISHED " ORDER BY id");
    while (rc == 0 && query_next(&query)) {
        struct job_record job;
        row_read_job(&query, &job);
        rc = restore_job(database, cluster, &job, err);
    }
    return query_close_after(&query, rc, err);
}
