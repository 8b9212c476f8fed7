/* Aligned columns. Cells are added left to right, row after row, and may hold users' text. */
#pragma once

#include <stdbool.h>

#include "allocator/cli/terminal.h"
#include "shared/array.h"

enum { TABLE_COLUMNS_MAX = 16 };

struct cell {
    char *text;
    enum style style;
};

struct table {
    size_t column_count;
    bool right_aligned[TABLE_COLUMNS_MAX];
    ARRAY(struct cell) cells;
};

/* `headings` is like ">ID|NAME|>CPUS", where '>' aligns a column to the right. Empty headings print no row.
 */
void table_start(struct table *table, const char *headings);
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The text, or "-" if it is empty. */
void table_text(struct table *table, const char *text);
/* The same for a state or a class, in its colour. */
void table_word(struct table *table, const char *word);
/* Of the cell added last. */
void table_style(struct table *table, enum style style);
/* Prints the table and frees it. */
void table_finish(struct table *table, FILE *out);
