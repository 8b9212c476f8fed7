/* The columns of a trace, and the meaning of a row's cells. */
#pragma once

#include "allocator/replay/number.h"
#include "allocator/replay/trace.h"

enum column {
    COLUMN_TIME,
    COLUMN_NODE,
    COLUMN_CPU_CAPACITY,
    COLUMN_CPU_USED,
    COLUMN_MEMORY_CAPACITY,
    COLUMN_MEMORY_USED,
    COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {
    "time", "node", "cpu_capacity", "cpu_used", "memory_capacity", "memory_used"};

struct sighting {
    size_t line; /* 0: none yet. */
    char text[40];
};

/* What the rows so far have shown. Zeroed at first. */
struct row_reader {
    struct sighting telling[MARK_COUNT], doubtful[MARK_COUNT];
    char date[64]; /* The last one read: it is usually the next row's too. */
    int64_t date_s;
};

/* Ignores letter case, and takes a blank or '-' for '_'. COLUMN_COUNT for any other heading. */
enum column column_named(const char *heading);
int row_read(struct row_reader *reader, const char *const cells[COLUMN_COUNT], size_t line,
             struct trace *trace, struct err *err);
/* Settles what cells like 1,234 mean, by the rest of the file. Errors name their line. */
int rows_settle(const struct row_reader *reader, bool point_is_usual, struct trace *trace, struct err *err);
