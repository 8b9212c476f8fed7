/* The items of a sweep. A row holds a run of them, so that a million make a short commit. */
#include "allocator/store/internal.h"

enum { ROW_BYTES = 3500 }; /* Fits a page of the database. A longer item has a row to itself. */

int items_write(struct database *database, uint64_t job, struct packed_strings items, struct err *err)
{
    static const char sql[] = "REPLACE INTO items (job, first_index, texts) VALUES (?,?,?)";
    int rc = 0;
    for (size_t end = 0, index = 0; rc == 0 && end < items.length;) {
        size_t start = end, first_index = index;
        do {
            end += strlen(items.bytes + end) + 1;
            index++;
        } while (end < items.length && end - start + strlen(items.bytes + end) < ROW_BYTES);
        rc = query_run(QUERY(database, sql, sql_id(job), sql_id(first_index),
                             sql_blob(items.bytes + start, end - start)),
                       err);
    }
    return rc;
}

int store_read_item(struct store *store, uint64_t job, uint32_t index, char **out, struct err *err)
{
    static const char sql[] = "SELECT first_index, texts FROM items"
                              " WHERE job = ? AND first_index <= ? ORDER BY first_index DESC LIMIT 1";
    *out = NULL;
    struct query query = QUERY(&store->reader, sql, sql_id(job), sql_integer(index));
    if (query_next(&query)) {
        uint32_t skipped = index - column_count(&query);
        size_t length, offset = 0;
        const char *texts = column_blob(&query, &length);
        for (; skipped > 0 && offset < length; skipped--)
            offset += strnlen(texts + offset, length - offset) + 1;
        if (offset < length && texts[length - 1] == '\0')
            *out = xstrdup(texts + offset);
        else
            column_reject(&query);
    }
    return query_close_found(&query, "item", err);
}
