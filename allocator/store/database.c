/* The connection, its cache of prepared statements, and checked access to columns. */
#include "allocator/store/database.h"

#include <errno.h>
#include <uthash.h>

#include "shared/text.h"

enum { BUSY_TIMEOUT_MS = 1000 }; /* Only another program, such as a backup, can hold a lock this long. */

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
    UT_hash_handle hh;
};

static int describe_failure(const struct database *database, struct err *err)
{
    int status = sqlite3_errcode(database->handle) & 0xff;
    int cause = sqlite3_system_errno(database->handle);
    if (status == SQLITE_CORRUPT)
        return err_set(err, -EIO, "the file is damaged (%s)", sqlite3_errmsg(database->handle));
    if (cause != 0 && (status == SQLITE_IOERR || status == SQLITE_CANTOPEN))
        return err_set(err, -EIO, "%s (%s)", sqlite3_errmsg(database->handle), strerror(cause));
    return err_set(err, -EIO, "%s", sqlite3_errmsg(database->handle));
}

int database_open(struct database *database, const char *path, struct err *err)
{
    *database = (struct database){0};
    if (sqlite3_open_v2(path, &database->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return describe_failure(database, err);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    return 0;
}

void database_close(struct database *database)
{
    struct prepared *prepared = database->statements;
    HASH_CLEAR(hh, database->statements);
    while (prepared) {
        struct prepared *next = prepared->hh.next;
        sqlite3_finalize(prepared->statement);
        free(prepared);
        prepared = next;
    }
    sqlite3_close(database->handle);
    database->handle = NULL;
}

int database_script(struct database *database, const char *sql, struct err *err)
{
    if (sqlite3_exec(database->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        return describe_failure(database, err);
    return 0;
}

static int prepare(struct database *database, const char *sql, sqlite3_stmt **out)
{
    struct prepared *prepared;
    HASH_FIND_PTR(database->statements, &sql, prepared);
    if (prepared) {
        *out = prepared->statement;
        return SQLITE_OK;
    }
    int status = sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, out, NULL);
    if (status != SQLITE_OK)
        return status;
    prepared = xcalloc(1, sizeof *prepared);
    prepared->sql = sql;
    prepared->statement = *out;
    HASH_ADD_PTR(database->statements, sql, prepared);
    return SQLITE_OK;
}

static int bind_value(sqlite3_stmt *statement, int position, const struct value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, position, value->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, position, value->bytes, value->length, SQLITE_STATIC,
                                   SQLITE_UTF8);
    default:
        return sqlite3_bind_blob64(statement, position, value->bytes, value->length, SQLITE_STATIC);
    }
}

struct query query_open(struct database *database, const char *sql, const struct value *values, size_t count)
{
    struct query query = {.database = database};
    query.status = prepare(database, sql, &query.statement);
    INVARIANT(query.status != SQLITE_OK || sqlite3_bind_parameter_count(query.statement) == (int)count);
    for (size_t i = 0; i < count && query.status == SQLITE_OK; i++)
        query.status = bind_value(query.statement, (int)i + 1, &values[i]);
    return query;
}

bool query_next(struct query *query)
{
    if (query->malformed_column || (query->status != SQLITE_OK && query->status != SQLITE_ROW))
        return false;
    query->status = sqlite3_step(query->statement);
    query->column = 0;
    query->found = query->found || query->status == SQLITE_ROW;
    return query->status == SQLITE_ROW;
}

int query_close(struct query *query, struct err *err)
{
    int rc = 0;
    if (query->malformed_column)
        rc = err_set(err, -EIO, "the database has a malformed value of '%s'", query->malformed_column);
    else if (query->status != SQLITE_OK && query->status != SQLITE_ROW && query->status != SQLITE_DONE)
        rc = describe_failure(query->database, err);
    sqlite3_reset(query->statement);
    return rc;
}

int query_close_found(struct query *query, const char *what, struct err *err)
{
    int rc = query_close(query, err);
    return rc == 0 && !query->found ? err_set(err, -ENOENT, "there is no such %s", what) : rc;
}

int query_close_after(struct query *query, int rc, struct err *err)
{
    int own_rc = query_close(query, err);
    return own_rc < 0 ? own_rc : rc;
}

int query_run(struct query query, struct err *err)
{
    query_next(&query);
    return query_close(&query, err);
}

void column_reject(struct query *query)
{
    if (!query->malformed_column)
        query->malformed_column = sqlite3_column_name(query->statement, query->column - 1);
}

int64_t column_integer(struct query *query)
{
    return sqlite3_column_int64(query->statement, query->column++);
}

int64_t column_between(struct query *query, int64_t least, int64_t most)
{
    int64_t value = column_integer(query);
    if (value >= least && value <= most)
        return value;
    column_reject(query);
    return 0;
}

uint64_t column_id(struct query *query)
{
    return (uint64_t)column_between(query, 0, INT64_MAX);
}

uint32_t column_count(struct query *query)
{
    return (uint32_t)column_between(query, 0, UINT32_MAX);
}

int32_t column_int32(struct query *query)
{
    return (int32_t)column_between(query, INT32_MIN, INT32_MAX);
}

bool column_bool(struct query *query)
{
    return column_between(query, 0, 1) == 1;
}

const char *column_text(struct query *query)
{
    return (const char *)sqlite3_column_text(query->statement, query->column++);
}

const char *column_blob(struct query *query, size_t *length)
{
    const char *bytes = sqlite3_column_blob(query->statement, query->column);
    *length = (size_t)sqlite3_column_bytes(query->statement, query->column++);
    return bytes;
}

unsigned column_choice(struct query *query, const char *const *names, unsigned count)
{
    const char *text = column_text(query);
    for (unsigned choice = 0; text && choice < count; choice++)
        if (strcmp(text, names[choice]) == 0)
            return choice;
    column_reject(query);
    return 0;
}

void column_copy_text(struct query *query, char *out, size_t size)
{
    const char *text = column_text(query);
    if (text && strlen(text) >= size)
        column_reject(query);
    text_copy(out, size, text ? text : "");
}

void column_copy_blob(struct query *query, uint8_t *out, size_t size)
{
    size_t length;
    const char *bytes = column_blob(query, &length);
    if (length == size)
        memcpy(out, bytes, size);
    else
        column_reject(query);
}
