/* Aligned columns that fit the terminal. */
#include "allocator/cli/table.h"

#include <sys/param.h>

#include "allocator/cli/width.h"

#define MARKS ">~*?"

enum {
    GAP = 2,
    READABLE_WIDTH = 20, /* Optional columns go before another is narrowed below this. */
    LONG_WORD_WIDTH = 32,
    NARROWEST = 4,
};

void table_start(struct table *table, const char *headings)
{
    *table = (struct table){0};
    bool titled = headings[strspn(headings, "|" MARKS)] != '\0';
    AUTO_FREE char *copy = xstrdup(headings);
    for (char *rest = copy; rest;) {
        const char *heading = strsep(&rest, "|");
        size_t marks = strspn(heading, MARKS);
        INVARIANT(table->column_count < TABLE_COLUMNS_MAX);
        table->columns[table->column_count++] = (struct column){
            .right_aligned = memchr(heading, '>', marks),
            .cut = memchr(heading, '~', marks),
            .wrapped = memchr(heading, '*', marks),
            .optional = memchr(heading, '?', marks),
        };
        if (titled)
            ARRAY_PUSH(&table->cells, ((struct cell){xstrdup(heading + marks), STYLE_BOLD}));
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

/* A column of no width is left out, with its gap. */
static int total_width(const struct table *table, const int *widths)
{
    int total = -GAP;
    for (size_t i = 0; i < table->column_count; i++)
        total += widths[i] > 0 ? widths[i] + GAP : 0;
    return total;
}

/* Takes from the widest column that is above its floor, until the table fits. */
static void narrow(const struct table *table, int *widths, const int *floors, int limit)
{
    for (int excess = total_width(table, widths) - limit; excess > 0; excess--) {
        int *widest = NULL;
        for (size_t i = 0; i < table->column_count; i++)
            if (widths[i] > floors[i] && (!widest || widths[i] > *widest))
                widest = &widths[i];
        if (!widest)
            return;
        --*widest;
    }
}

/* The narrowest that each column can be without breaking a word. */
static void measure_words(const struct table *table, const int *least, int *floors)
{
    memcpy(floors, least, table->column_count * sizeof *floors);
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = MIN(text_widest_word(table->cells.items[i].text), LONG_WORD_WIDTH);
        floors[i % table->column_count] = MAX(floors[i % table->column_count], width);
    }
}

static void fit(const struct table *table, int *widths, int limit)
{
    if (total_width(table, widths) <= limit)
        return;
    int readable[TABLE_COLUMNS_MAX] = {0}, least[TABLE_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        readable[i] = column->cut || column->wrapped ? MIN(widths[i], READABLE_WIDTH) : widths[i];
        least[i] = column->right_aligned ? widths[i] : NARROWEST;
    }
    for (size_t i = table->column_count; i > 0 && total_width(table, readable) > limit; i--)
        if (table->columns[i - 1].optional)
            widths[i - 1] = readable[i - 1] = 0;
    narrow(table, widths, readable, limit);
    int whole_words[TABLE_COLUMNS_MAX];
    measure_words(table, least, whole_words);
    narrow(table, widths, whole_words, limit);
    narrow(table, widths, least, limit);
}

static char *take_piece(const struct column *column, const char **rest, int width)
{
    if (!column->cut)
        return text_take_line(rest, width);
    char *piece = text_abridge(*rest, width);
    *rest = "";
    return piece;
}

static void print_row(const struct table *table, const struct cell *row, const int *widths, FILE *out)
{
    const char *rest[TABLE_COLUMNS_MAX];
    for (size_t i = 0; i < table->column_count; i++)
        rest[i] = row[i].text;
    for (bool more = true; more; fputc('\n', out)) {
        more = false;
        int blanks = 0; /* Written only before text, so that no line ends in them. */
        for (size_t i = 0; i < table->column_count; i++) {
            if (widths[i] == 0)
                continue;
            AUTO_FREE char *piece = take_piece(&table->columns[i], &rest[i], widths[i]);
            more |= *rest[i] != '\0';
            int padding = widths[i] - text_width(piece);
            bool right = table->columns[i].right_aligned;
            blanks += right ? padding : 0;
            if (*piece) {
                fprintf(out, "%*s", blanks, "");
                styled_put(out, row[i].style, piece);
                blanks = 0;
            }
            blanks += GAP + (right ? 0 : padding);
        }
    }
}

void table_finish_within(struct table *table, int width, FILE *out)
{
    INVARIANT(table->column_count > 0 && table->cells.count % table->column_count == 0);
    int widths[TABLE_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        int needed = text_width(table->cells.items[i].text);
        widths[i % table->column_count] = MAX(widths[i % table->column_count], needed);
    }
    fit(table, widths, width);
    for (size_t first = 0; first < table->cells.count; first += table->column_count)
        print_row(table, &table->cells.items[first], widths, out);
    ARRAY_FOREACH (cell, &table->cells)
        free(cell->text);
    ARRAY_FREE(&table->cells);
}

void table_finish(struct table *table, FILE *out)
{
    table_finish_within(table, output_width(out), out);
}
