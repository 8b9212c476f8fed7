#include "allocator/replay/series.h"

#include <csv.h>
#include <math.h>

#include "shared/units.h"

enum { MILLION = 1000 * 1000, CELL_SIZE = 2 * TRACE_NAME_MAX + 8, NUMBERS_SIZE = 96 };

/* Writes `units` / `per_whole` without trailing zeros, several times faster than printf. */
static char *put_number(char *out, int64_t units, int64_t per_whole)
{
    if (units < 0)
        *out++ = '-';
    int64_t whole = llabs(units) / per_whole, rest = llabs(units) % per_whole;
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + whole % 10);
    while ((whole /= 10) > 0);
    while (count > 0)
        *out++ = digits[--count];
    if (rest > 0)
        *out++ = '.';
    for (; rest > 0; rest = rest * 10 % per_whole)
        *out++ = (char)('0' + rest * 10 / per_whole);
    return out;
}

/* Rounded down, so that no more is written than was offered. Only small amounts need decimals. */
static char *put_offer(char *out, const struct trace_row *row, size_t kind)
{
    int64_t per_whole = row->capacity[kind] < (double)MIB ? MILLION : 1;
    *out++ = ',';
    return put_number(out, (int64_t)(row->offer[kind] * (double)per_whole), per_whole);
}

static char *name_cell(const char *name)
{
    /* A spreadsheet would run a cell that starts like a formula. */
    AUTO_FREE char *text = xasprintf("%s%s", strchr("=+-@\t\r", *name) ? "'" : "", name);
    if (!strpbrk(text, ",;\"\r\n\t "))
        return xstrdup(text);
    char quoted[CELL_SIZE] = "";
    csv_write(quoted, sizeof quoted - 1, text, strlen(text));
    return xstrdup(quoted);
}

int series_write(const struct trace *trace, const char *path, struct err *err)
{
    FILE *out = fopen(path, "we");
    if (!out)
        return err_errno(err, "cannot write %s", path);
    AUTO_FREE char **names = xcalloc(trace->nodes.count, sizeof *names);
    for (size_t i = 0; i < trace->nodes.count; i++)
        names[i] = name_cell(trace->nodes.items[i]->name);
    fputs("time,node,cpu_lendable,memory_lendable\n", out);
    ARRAY_FOREACH (row, &trace->rows) {
        char line[CELL_SIZE + NUMBERS_SIZE];
        char *end = put_number(line, llround(row->time_s * MILLION), MILLION);
        *end++ = ',';
        end = stpcpy(end, names[row->node]);
        end = put_offer(put_offer(end, row, RESOURCE_CPU), row, RESOURCE_MEMORY);
        *end++ = '\n';
        fwrite_unlocked(line, 1, (size_t)(end - line), out);
    }
    for (size_t i = 0; i < trace->nodes.count; i++)
        free(names[i]);
    bool failed = ferror(out);
    return fclose(out) != 0 || failed ? err_errno(err, "cannot write %s", path) : 0;
}
