/* What a submission brings that is in none of the core's records: its name, idempotency key, items and terms.
 */
#include "allocator/store/internal.h"

static char *make_lookup_key(const char *user, const char *idempotency_key)
{
    return xasprintf("%zu:%s%s", strlen(user), user, idempotency_key);
}

void store_add_submission(struct store *store, const struct submission *submission)
{
    struct new_submission *copy = xcalloc(1, sizeof *copy);
    *copy = (struct new_submission){
        .job = submission->job,
        .user = xstrdup(submission->user),
        .name = copy_optional(submission->name),
        .idempotency_key = copy_optional(submission->idempotency_key),
        .terms = terms_row_create(&submission->terms),
    };
    if (submission->item_count)
        copy->items = strings_pack(submission->items, submission->item_count);
    memcpy(copy->digest, submission->digest, sizeof copy->digest);
    if (copy->idempotency_key) {
        copy->lookup_key = make_lookup_key(copy->user, copy->idempotency_key);
        HASH_ADD_KEYPTR(hh, store->unsettled_keys, copy->lookup_key, (unsigned)strlen(copy->lookup_key),
                        copy);
    }
    ARRAY_PUSH(&store->gathering.submissions, copy);
    store_add_program(store, &(struct batch_program){.job = submission->job,
                                                     .program = submission->program,
                                                     .slurm_variables = submission->slurm_variables,
                                                     .has_items = submission->item_count > 0});
}

void submission_drop_key(struct store *store, struct new_submission *submission)
{
    if (submission->lookup_key)
        HASH_DEL(store->unsettled_keys, submission);
    free(submission->lookup_key);
    free(submission->idempotency_key);
    submission->lookup_key = submission->idempotency_key = NULL;
}

void submission_destroy(struct store *store, struct new_submission *submission)
{
    submission_drop_key(store, submission);
    free(submission->user);
    free(submission->name);
    free(submission->items.bytes);
    terms_row_destroy(submission->terms);
    free(submission);
}

int submission_write(struct database *database, const struct new_submission *submission, struct err *err)
{
    static const char describe[] =
        "REPLACE INTO submissions (job, name, user, idempotency_key, digest) VALUES (?,?,?,?,?)";
    const uint8_t *digest = submission->idempotency_key ? submission->digest : NULL;
    int rc = 0;
    if (submission->name || submission->idempotency_key)
        rc = query_run(QUERY(database, describe, sql_id(submission->job), sql_text(submission->name),
                             sql_text(submission->user), sql_text(submission->idempotency_key),
                             sql_blob(digest, REQUEST_DIGEST_SIZE)),
                       err);
    if (rc == 0 && submission->terms)
        rc = terms_write(database, submission->job, submission->terms, err);
    return rc < 0 ? rc : items_write(database, submission->job, submission->items, err);
}

int store_find_submission(struct store *store, const char *user, const char *idempotency_key, uint64_t *job,
                          uint8_t digest[REQUEST_DIGEST_SIZE], struct err *err)
{
    AUTO_FREE char *lookup_key = make_lookup_key(user, idempotency_key);
    struct new_submission *unsettled;
    HASH_FIND_STR(store->unsettled_keys, lookup_key, unsettled);
    if (unsettled) {
        *job = unsettled->job;
        memcpy(digest, unsettled->digest, REQUEST_DIGEST_SIZE);
        return 0;
    }
    static const char sql[] = "SELECT job, digest FROM submissions WHERE user = ? AND idempotency_key = ?";
    struct query query = QUERY(&store->reader, sql, sql_text(user), sql_text(idempotency_key));
    if (query_next(&query)) {
        *job = column_id(&query);
        column_copy_blob(&query, digest, REQUEST_DIGEST_SIZE);
    }
    return query_close_found(&query, "idempotency key", err);
}
