/* What a submission brings that the core never sees: its name, idempotency key and program. */
#include "allocator/store/internal.h"

static struct packed_strings pack(char *const *strings, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += strlen(strings[i]) + 1;
    struct packed_strings packed = {.bytes = xcalloc(length + 1, 1), .length = length};
    char *end = packed.bytes;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, strings[i]) + 1;
    return packed;
}

/* The list also ends with NULL. */
static char **unpack_column(struct query *query, size_t *count)
{
    size_t length;
    const char *bytes = column_blob(query, &length);
    if (length > 0 && bytes[length - 1] != '\0') {
        column_reject(query);
        length = 0;
    }
    ARRAY(char *) strings = {0};
    for (size_t offset = 0; offset < length; offset += strlen(bytes + offset) + 1)
        ARRAY_PUSH(&strings, xstrdup(bytes + offset));
    *count = strings.count;
    ARRAY_PUSH(&strings, NULL);
    return strings.items;
}

static char *copy_optional(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static char *make_lookup_key(const char *user, const char *idempotency_key)
{
    return xasprintf("%zu:%s%s", strlen(user), user, idempotency_key);
}

void store_add_submission(struct store *store, const struct submission *submission)
{
    const struct program *program = &submission->program;
    struct new_submission *copy = xcalloc(1, sizeof *copy);
    *copy = (struct new_submission){
        .job = submission->job,
        .user = xstrdup(submission->user),
        .name = copy_optional(submission->name),
        .idempotency_key = copy_optional(submission->idempotency_key),
        .arguments = pack(program->arguments, program->argument_count),
        .variables = pack(program->variables, program->variable_count),
        .directory = copy_optional(program->directory),
    };
    memcpy(copy->digest, submission->digest, sizeof copy->digest);
    if (copy->idempotency_key) {
        copy->lookup_key = make_lookup_key(copy->user, copy->idempotency_key);
        HASH_ADD_KEYPTR(hh, store->unsettled_keys, copy->lookup_key, (unsigned)strlen(copy->lookup_key),
                        copy);
    }
    ARRAY_PUSH(&store->gathering.submissions, copy);
}

void submission_destroy(struct store *store, struct new_submission *submission)
{
    if (submission->lookup_key)
        HASH_DEL(store->unsettled_keys, submission);
    free(submission->lookup_key);
    free(submission->user);
    free(submission->name);
    free(submission->idempotency_key);
    free(submission->arguments.bytes);
    free(submission->variables.bytes);
    free(submission->directory);
    free(submission);
}

int submission_write(struct database *database, const struct new_submission *submission, struct err *err)
{
    static const char describe[] =
        "REPLACE INTO submissions (job, name, user, idempotency_key, digest) VALUES (?,?,?,?,?)";
    static const char add_program[] =
        "REPLACE INTO programs (job, first_index, arguments, variables, directory) VALUES (?,0,?,?,?)";
    const uint8_t *digest = submission->idempotency_key ? submission->digest : NULL;
    int rc = query_run(QUERY(database, describe, sql_id(submission->job), sql_text(submission->name),
                             sql_text(submission->user), sql_text(submission->idempotency_key),
                             sql_blob(digest, REQUEST_DIGEST_SIZE)),
                       err);
    if (rc < 0)
        return rc;
    return query_run(QUERY(database, add_program, sql_id(submission->job),
                           sql_blob(submission->arguments.bytes, submission->arguments.length),
                           sql_blob(submission->variables.bytes, submission->variables.length),
                           sql_text(submission->directory)),
                     err);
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

int store_read_program(struct store *store, uint64_t job, uint32_t index, struct program *out,
                       struct err *err)
{
    static const char sql[] = "SELECT arguments, variables, directory FROM programs"
                              " WHERE job = ? AND first_index <= ? ORDER BY first_index DESC LIMIT 1";
    *out = (struct program){0};
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_integer(index));
    if (query_next(&query)) {
        out->arguments = unpack_column(&query, &out->argument_count);
        out->variables = unpack_column(&query, &out->variable_count);
        out->directory = copy_optional(column_text(&query));
    }
    int rc = query_close_found(&query, "job", err);
    if (rc < 0)
        store_program_free(out);
    return rc;
}

void store_program_free(struct program *program)
{
    for (size_t i = 0; i < program->argument_count; i++)
        free(program->arguments[i]);
    for (size_t i = 0; i < program->variable_count; i++)
        free(program->variables[i]);
    free(program->arguments);
    free(program->variables);
    free(program->directory);
    *program = (struct program){0};
}
