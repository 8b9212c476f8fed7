/* What each batch of a job runs. */
#include "allocator/store/internal.h"

struct packed_strings strings_pack(const char *const *strings, size_t count)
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
        .arguments = strings_pack((const char *const *)program->arguments, program->argument_count),
        .variables = strings_pack((const char *const *)program->variables, program->variable_count),
        .directory = copy_optional(program->directory),
        .script = copy_optional(program->script),
        .output_pattern = copy_optional(program->output_path),
        .error_pattern = copy_optional(program->error_path),
        .input = program->input,
        .slurm_variables = batch->slurm_variables,
        .has_items = batch->has_items,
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
    free(program->script);
    free(program->output_pattern);
    free(program->error_pattern);
}

int program_write(struct database *database, const struct new_program *program, struct err *err)
{
    static const char sql[] = "REPLACE INTO programs (job, first_index, arguments, variables, directory,"
                              " idempotency_key, digest, script, output_pattern, error_pattern, input,"
                              " slurm_variables, has_items) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)";
    const uint8_t *digest = program->idempotency_key ? program->digest : NULL;
    return query_run(QUERY(database, sql, sql_id(program->job), sql_integer(program->first_index),
                           sql_blob(program->arguments.bytes, program->arguments.length),
                           sql_blob(program->variables.bytes, program->variables.length),
                           sql_text(program->directory), sql_text(program->idempotency_key),
                           sql_blob(digest, REQUEST_DIGEST_SIZE), sql_text(program->script),
                           sql_text(program->output_pattern), sql_text(program->error_pattern),
                           sql_integer(program->input), sql_integer(program->slurm_variables),
                           sql_integer(program->has_items)),
                     err);
}

void store_note_empty_input(struct store *store, uint64_t job)
{
    ARRAY_PUSH(&store->gathering.empty_inputs, job);
}

int empty_input_write(struct database *database, uint64_t job, struct err *err)
{
    return query_run(QUERY(database, "UPDATE programs SET input_empty = 1 WHERE job = ?", sql_id(job)), err);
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

int store_read_program(struct store *store, uint64_t job, uint32_t index, struct stored_program *out,
                       struct err *err)
{
    static const char sql[] = "SELECT arguments, variables, directory, script, output_pattern, error_pattern,"
                              " input, input_empty, slurm_variables, has_items FROM programs"
                              " WHERE job = ? AND first_index <= ? ORDER BY first_index DESC LIMIT 1";
    *out = (struct stored_program){0};
    struct program *program = &out->program;
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_integer(index));
    if (query_next(&query)) {
        program->arguments = unpack_column(&query, &program->argument_count);
        program->variables = unpack_column(&query, &program->variable_count);
        program->directory = copy_optional(column_text(&query));
        program->script = copy_optional(column_text(&query));
        program->output_path = copy_optional(column_text(&query));
        program->error_path = copy_optional(column_text(&query));
        program->input = column_bool(&query);
        out->input_empty = column_bool(&query);
        out->slurm_variables = column_bool(&query);
        out->has_items = column_bool(&query);
    }
    int rc = query_close_found(&query, "job", err);
    if (rc < 0)
        store_program_free(out);
    return rc;
}

void store_program_free(struct stored_program *stored)
{
    struct program *program = &stored->program;
    for (size_t i = 0; i < program->argument_count; i++)
        free(program->arguments[i]);
    for (size_t i = 0; i < program->variable_count; i++)
        free(program->variables[i]);
    free(program->arguments);
    free(program->variables);
    free(program->directory);
    free(program->script);
    free(program->output_path);
    free(program->error_path);
    *stored = (struct stored_program){0};
}
