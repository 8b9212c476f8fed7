/* Aligned columns, measured in terminal cells rather than bytes. */
#include "allocator/cli/table.h"

#include <locale.h>
#include <sys/param.h>
#include <wchar.h>

enum { GAP = 2 };

void table_start(struct table *table, const char *headings)
{
    *table = (struct table){0};
    bool titled = headings[strspn(headings, "|>")] != '\0';
    AUTO_FREE char *copy = xstrdup(headings);
    for (char *rest = copy; rest;) {
        const char *heading = strsep(&rest, "|");
        bool right = *heading == '>';
        INVARIANT(table->column_count < TABLE_COLUMNS_MAX);
        table->right_aligned[table->column_count++] = right;
        if (titled)
            ARRAY_PUSH(&table->cells, ((struct cell){xstrdup(heading + right), STYLE_BOLD}));
    }
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ARRAY_ADD(&table->cells)->text = printable_vformat(format, arguments);
    va_end(arguments);
}

void table_text(struct table *table, const char *text)
{
    table_cell(table, "%s", *text ? text : "-");
}

void table_style(struct table *table, enum style style)
{
    table->cells.items[table->cells.count - 1].style = style;
}

void table_word(struct table *table, const char *word)
{
    table_text(table, word);
    table_style(table, style_of(word));
}

static int display_width(const char *text)
{
    size_t length = strlen(text);
    AUTO_FREE wchar_t *wide = xcalloc(length + 1, sizeof *wide);
    mbstowcs(wide, text, length);
    int width = wcswidth(wide, length);
    return width < 0 ? (int)wcslen(wide) : width;
}

static void print_row(const struct table *table, const struct cell *row, const int *widths, FILE *out)
{
    int blanks = 0; /* Written only before text, so that no line ends in them. */
    for (size_t column = 0; column < table->column_count; column++) {
        int padding = widths[column] - display_width(row[column].text);
        bool right = table->right_aligned[column];
        blanks += right ? padding : 0;
        if (*row[column].text) {
            fprintf(out, "%*s", blanks, "");
            styled_put(out, row[column].style, row[column].text);
            blanks = 0;
        }
        blanks += GAP + (right ? 0 : padding);
    }
    fputc('\n', out);
}

void table_finish(struct table *table, FILE *out)
{
    INVARIANT(table->column_count > 0 && table->cells.count % table->column_count == 0);
    setlocale(LC_CTYPE, "C.UTF-8");
    int widths[TABLE_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = display_width(table->cells.items[i].text);
        widths[i % table->column_count] = MAX(widths[i % table->column_count], width);
    }
    for (size_t first = 0; first < table->cells.count; first += table->column_count)
        print_row(table, &table->cells.items[first], widths, out);
    ARRAY_FOREACH (cell, &table->cells)
        free(cell->text);
    ARRAY_FREE(&table->cells);
}
