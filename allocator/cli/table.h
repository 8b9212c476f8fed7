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

struct column {
    bool right_aligned, cut, wrapped, optional;
};

struct table {
    size_t column_count;
    struct column columns[TABLE_COLUMNS_MAX];
    ARRAY(struct cell) cells;
};

/* `headings` is like ">ID|~NAME|?>CPUS". Empty headings print no row. Marks stand before a heading:
 *   >  aligned to the right, and never narrowed
 *   ~  cut in the middle, or  *  wrapped, to make the table fit
 *   ?  left out if that is not enough, the last first
 * If the table is still too wide, any other column wraps. */
void table_start(struct table *table, const char *headings);
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The text, or "-" if it is empty. */
void table_text(struct table *table, const char *text);
/* The same for a state or a class, in its colour. */
void table_word(struct table *table, const char *word);
/* Of the cell added last. */
void table_style(struct table *table, enum style style);
/* Prints the table within output_width(out), and frees it. */
void table_finish(struct table *table, FILE *out);
void table_finish_within(struct table *table, int width, FILE *out);
