#include "allocator/replay/columns.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "shared/moment.h"
#include "shared/text.h"
#include "shared/units.h"

#define MILLISECONDS_FROM 1e11 /* As seconds that is the year 5138; as milliseconds, 1973. */

enum column column_named(const char *heading)
{
    char name[32];
    text_copy(name, sizeof name, heading);
    for (char *c = name; *c; c++)
        *c = (char)(*c == ' ' || *c == '-' ? '_' : tolower((unsigned char)*c));
    enum column column = 0;
    while (column < COLUMN_COUNT && strcmp(name, column_names[column]) != 0)
        column++;
    return column;
}

static double *value_of(struct trace_row *row, enum column column)
{
    double *const values[COLUMN_COUNT] = {
        [COLUMN_TIME] = &row->time_s,
        [COLUMN_CPU_CAPACITY] = &row->capacity[RESOURCE_CPU],
        [COLUMN_CPU_USED] = &row->used[RESOURCE_CPU],
        [COLUMN_MEMORY_CAPACITY] = &row->capacity[RESOURCE_MEMORY],
        [COLUMN_MEMORY_USED] = &row->used[RESOURCE_MEMORY],
    };
    return values[column];
}

static unsigned doubt_bit(enum decimal_mark mark, enum column column)
{
    return 1U << (mark * COLUMN_COUNT + column);
}

static int read_date(struct row_reader *reader, const char *text, double *time_s, struct err *err)
{
    if (strcmp(text, reader->date) != 0) {
        /* The parser also knows words such as "now", which mean nothing in a trace. */
        size_t digits = strspn(text, "0123456789");
        bool dated = digits == 8 || (digits > 0 && text[digits] && strchr("-/.", text[digits]));
        if (!dated)
            return err_set(err, -EINVAL, "'%.60s' is neither seconds nor a date like 2027-01-31T22:00:00Z",
                           text);
        int rc = moment_parse(text, 0, 0, &reader->date_s, err);
        if (rc < 0)
            return rc;
        text_copy(reader->date, sizeof reader->date, text);
    }
    *time_s = (double)reader->date_s;
    return 0;
}

static int read_other(struct row_reader *reader, const char *text, enum column column, double *value,
                      struct err *err)
{
    if (column == COLUMN_TIME)
        return read_date(reader, text, value, err);
    int64_t bytes;
    if (column < COLUMN_MEMORY_CAPACITY || size_parse(text, &bytes, err) < 0)
        return err_set(err, -EINVAL, "'%.60s' is not a number of %s", text,
                       column < COLUMN_MEMORY_CAPACITY ? "cores" : "bytes");
    *value = (double)bytes;
    return 0;
}

static int check_range(const char *text, enum column column, double *value, struct err *err)
{
    if (column == COLUMN_TIME) {
        *value /= *value >= MILLISECONDS_FROM ? 1000 : 1;
        return fabs(*value) < MILLISECONDS_FROM ? 0 : err_set(err, -ERANGE, "'%.60s' is not seconds", text);
    }
    double most = (double)(column < COLUMN_MEMORY_CAPACITY ? CPU_MILLI_MAX / MILLI_PER_CPU : SIZE_BYTES_MAX);
    if (*value > most)
        return err_set(err, -ERANGE, "'%.60s' is over the limit of %.0f", text, most);
    if (*value < 0)
        return err_set(err, -ERANGE, "'%.60s' is negative", text);
    if (*value == 0 && (column == COLUMN_CPU_CAPACITY || column == COLUMN_MEMORY_CAPACITY))
        return err_set(err, -ERANGE, "it is 0: leave out the rows of a node that was down");
    return 0;
}

static int read_value(struct row_reader *reader, const char *text, enum column column, size_t line,
                      struct trace_row *row, struct err *err)
{
    double *value = value_of(row, column);
    struct number number;
    if (!number_parse(text, &number)) {
        int rc = read_other(reader, text, column, value, err);
        return rc < 0 ? rc : check_range(text, column, value, err);
    }
    *value = number.value;
    if (number.kind != NUMBER_PLAIN) {
        struct sighting *first =
            &(number.kind == NUMBER_TELLING ? reader->telling : reader->doubtful)[number.mark];
        if (!first->line) {
            first->line = line;
            text_copy(first->text, sizeof first->text, text);
        }
    }
    if (number.kind == NUMBER_DOUBTFUL)
        row->doubts |= (uint16_t)doubt_bit(number.mark, column);
    return check_range(text, column, value, err);
}

int row_read(struct row_reader *reader, const char *const cells[COLUMN_COUNT], size_t line,
             struct trace *trace, struct err *err)
{
    if (trace->rows.count == TRACE_ROWS_MAX)
        return err_set(err, -E2BIG, "more than the limit of %d rows: split the trace by node",
                       TRACE_ROWS_MAX);
    struct trace_row *row = ARRAY_ADD(&trace->rows);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!*cells[column])
            return err_set(err, -EINVAL, "%s is empty: fill it in, or leave the row out",
                           column_names[column]);
        int rc = column == COLUMN_NODE ? trace_node_named(trace, cells[column], &row->node, err)
                                       : read_value(reader, cells[column], column, line, row, err);
        if (rc < 0)
            return err_wrap(err, rc, "%s", column_names[column]);
    }
    return 0;
}

/* Whether reading the mark as one of thousands would put some use far above its capacity. */
static bool must_be_decimal(const struct trace *trace, enum decimal_mark mark)
{
    static const enum column pairs[LENT_KINDS][2] = {{COLUMN_CPU_USED, COLUMN_CPU_CAPACITY},
                                                     {COLUMN_MEMORY_USED, COLUMN_MEMORY_CAPACITY}};
    ARRAY_FOREACH (row, &trace->rows)
        for (size_t kind = 0; kind < LENT_KINDS; kind++)
            if (row->doubts & doubt_bit(mark, pairs[kind][0]) &&
                !(row->doubts & doubt_bit(mark, pairs[kind][1])) &&
                1000 * row->used[kind] > 2 * row->capacity[kind])
                return true;
    return false;
}

int rows_settle(const struct row_reader *reader, bool point_is_usual, struct trace *trace, struct err *err)
{
    const struct sighting *point = &reader->telling[MARK_POINT], *comma = &reader->telling[MARK_COMMA];
    if (point->line && comma->line)
        return err_set(
            err, -EINVAL,
            "line %zu: '%s' implies a decimal comma, but '%s' on line %zu a decimal point: use one "
            "throughout",
            comma->line, comma->text, point->text, point->line);
    const struct sighting *doubtful = reader->doubtful;
    bool known = point->line || comma->line;
    bool commas = comma->line || (!known && doubtful[MARK_COMMA].line && must_be_decimal(trace, MARK_COMMA));
    known = known || commas || (point_is_usual && !doubtful[MARK_COMMA].line) ||
            must_be_decimal(trace, MARK_POINT);
    const struct sighting *first = &doubtful[doubtful[MARK_COMMA].line ? MARK_COMMA : MARK_POINT];
    if (!known && first->line)
        return err_set(err, -EINVAL,
                       "line %zu: '%s' is ambiguous, as nothing shows whether its mark is decimal or groups "
                       "thousands: write it with four decimals, or without the mark",
                       first->line, first->text);
    enum decimal_mark grouping = commas ? MARK_POINT : MARK_COMMA;
    if (!reader->doubtful[grouping].line)
        return 0;
    ARRAY_FOREACH (row, &trace->rows)
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            if (row->doubts & doubt_bit(grouping, column))
                *value_of(row, column) = round(*value_of(row, column) * 1000);
    return 0;
}
