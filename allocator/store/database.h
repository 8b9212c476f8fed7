/* One SQLite connection, used by one thread at a time, and queries on its prepared statements. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "shared/array.h"
#include "shared/error.h"

struct database {
    sqlite3 *handle;
    struct prepared *statements;
};

/* The file must exist. Close the database after an error too. */
int database_open(struct database *database, const char *path, struct err *err);
void database_close(struct database *database);
/* Runs statements that have no parameters and are used once. */
int database_script(struct database *database, const char *sql, struct err *err);

/* A parameter. Its bytes are borrowed until the query is closed. */
struct value {
    int type;
    int64_t integer;
    const void *bytes;
    size_t length;
};

static inline struct value sql_integer(int64_t integer)
{
    return (struct value){.type = SQLITE_INTEGER, .integer = integer};
}

/* An id too large for SQLite becomes one that no row has. */
static inline struct value sql_id(uint64_t id)
{
    return sql_integer(id > INT64_MAX ? INT64_MAX : (int64_t)id);
}

/* NULL gives SQL's NULL. */
static inline struct value sql_text(const char *text)
{
    return (struct value){.type = SQLITE_TEXT, .bytes = text, .length = text ? strlen(text) : 0};
}

static inline struct value sql_blob(const void *bytes, size_t length)
{
    return (struct value){.type = SQLITE_BLOB, .bytes = bytes, .length = length};
}

/* Remembers its first error, which query_close reports, so that no step in between needs a check. */
struct query {
    struct database *database;
    sqlite3_stmt *statement;
    int status;
    int column;
    bool found;
    const char *malformed_column;
};

/* The statement is prepared once and found again by the address of `sql`, which must be a constant. */
struct query query_open(struct database *database, const char *sql, const struct value *values, size_t count);
bool query_next(struct query *query);
/* -EIO on any error. */
int query_close(struct query *query, struct err *err);
/* The same, and -ENOENT if there was no row. */
int query_close_found(struct query *query, const char *what, struct err *err);
/* For a loop whose body can fail too: gives the query's own error if it has one, else `rc`. */
int query_close_after(struct query *query, int rc, struct err *err);
/* Runs a statement that gives no rows. */
int query_run(struct query query, struct err *err);

#define QUERY(database, sql, ...) \
    query_open(database, sql, (const struct value[]){__VA_ARGS__}, COUNT_OF(((struct value[]){__VA_ARGS__})))
#define PLAIN_QUERY(database, sql) query_open(database, sql, NULL, 0)

/* Each reads the row's next column. A value out of range fails the query. */
int64_t column_integer(struct query *query);
int64_t column_between(struct query *query, int64_t least, int64_t most);
uint64_t column_id(struct query *query);
uint32_t column_count(struct query *query);
int32_t column_int32(struct query *query);
bool column_bool(struct query *query);
unsigned column_choice(struct query *query, const char *const *names, unsigned count);
/* These two last until the next row. */
const char *column_text(struct query *query);
const char *column_blob(struct query *query, size_t *length);
/* NULL is read as empty. */
void column_copy_text(struct query *query, char *out, size_t size);
void column_copy_blob(struct query *query, uint8_t *out, size_t size);
/* Fails the query for the column just read. */
void column_reject(struct query *query);
