/* What each batch of a job runs. */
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

void store_add_program(struct store *store, const struct batch_program *batch)
{
    const struct program *program = &batch->program;
    struct new_program copy = {
        .job = batch->job,
        .first_index = batch->first_index,
        .idempotency_key = copy_optional(batch->idempotency_key),
        .arguments = pack(program->arguments, program->argument_count),
        .variables = pack(program->variables, program->variable_count),
        .directory = copy_optional(program->directory),
    };
    memcpy(copy.digest, batch->digest, sizeof copy.digest);
    ARRAY_PUSH(&store->gathering.programs, copy);
}

void program_destroy(struct new_program *program)
{
    free(program->idempotency_key);
    free(program->arguments.bytes);
    free(program->variables.bytes);
    free(program->directory);
}

int program_write(struct database *database, const struct new_program *program, struct err *err)
{
    static const char sql[] = "REPLACE INTO programs (job, first_index, arguments, variables, directory,"
                              " idempotency_key, digest) VALUES (?,?,?,?,?,?,?)";
    const uint8_t *digest = program->idempotency_key ? program->digest : NULL;
    return query_run(QUERY(database, sql, sql_id(program->job), sql_integer(program->first_index),
                           sql_blob(program->arguments.bytes, program->arguments.length),
                           sql_blob(program->variables.bytes, program->variables.length),
                           sql_text(program->directory), sql_text(program->idempotency_key),
                           sql_blob(digest, REQUEST_DIGEST_SIZE)),
                     err);
}

static const struct new_program *find_in_group(const struct group *group, uint64_t job, const char *key)
{
    ARRAY_FOREACH (program, &group->programs)
        if (program->job == job && program->idempotency_key && strcmp(program->idempotency_key, key) == 0)
            return program;
    return NULL;
}

int store_find_program(struct store *store, uint64_t job, const char *idempotency_key, uint32_t *first_index,
                       uint8_t digest[REQUEST_DIGEST_SIZE], struct err *err)
{
    const struct new_program *unsettled = find_in_group(&store->gathering, job, idempotency_key);
    if (!unsettled)
        unsettled = find_in_group(&store->sealed, job, idempotency_key); /* The worker only reads it. */
    if (unsettled) {
        *first_index = unsettled->first_index;
        memcpy(digest, unsettled->digest, REQUEST_DIGEST_SIZE);
        return 0;
    }
    static const char sql[] =
        "SELECT first_index, digest FROM programs WHERE job = ? AND idempotency_key = ?";
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_text(idempotency_key));
    if (query_next(&query)) {
        *first_index = column_count(&query);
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
