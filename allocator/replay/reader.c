/* Finds a trace's header and its delimiter, and cuts the rest into rows. */
#include <csv.h>
#include <errno.h>

#include "allocator/replay/columns.h"
#include "shared/text.h"

enum { CHUNK_SIZE = 64 * 1024, ROW_BYTES_MAX = 64 * 1024, CELLS_MAX = 1024 };

struct reader {
    struct trace *trace; /* NULL: it only looks for the header. */
    void (*progress)(size_t rows);
    struct err *err;
    int rc;

    size_t line;
    int last_end;
    size_t cell_count, length;
    char *cells[CELLS_MAX];
    char text[ROW_BYTES_MAX];

    size_t header_width; /* 0 until there is one. */
    size_t places[COLUMN_COUNT];
    size_t nearest_found; /* The most columns that any line has named, and what that line lacks. */
    struct err nearest;
    struct row_reader rows;
};

static void refuse_long_row(struct reader *reader)
{
    reader->rc = err_set(reader->err, -E2BIG,
                         "line %zu: the row is over the limit of %d cells or %d bytes; is a quote left open?",
                         reader->line, CELLS_MAX, ROW_BYTES_MAX);
}

static void on_cell(void *bytes, size_t length, void *context)
{
    struct reader *reader = context;
    if (reader->rc < 0)
        return;
    if (reader->cell_count == CELLS_MAX || length >= ROW_BYTES_MAX - reader->length) {
        refuse_long_row(reader);
        return;
    }
    char *cell = reader->cells[reader->cell_count++] = reader->text + reader->length;
    memcpy(cell, bytes, length + 1);
    reader->length += length + 1;
}

static bool take_header(struct reader *reader)
{
    size_t places[COLUMN_COUNT + 1] = {0}, counts[COLUMN_COUNT + 1] = {0}, found = 0;
    for (size_t i = 0; i < reader->cell_count; i++) {
        enum column column = column_named(reader->cells[i]);
        places[column] = i;
        counts[column]++;
    }
    char faults[256] = "";
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        found += counts[column] > 0;
        if (counts[column] != 1)
            text_append(faults, sizeof faults, "%s%s %s", *faults ? ", " : "",
                        counts[column] ? "more than one" : "no", column_names[column]);
    }
    if (found > reader->nearest_found) {
        reader->nearest_found = found;
        err_set(&reader->nearest, -EINVAL, "line %zu: the header has %s", reader->line, faults);
    }
    if (*faults)
        return false;
    memcpy(reader->places, places, sizeof reader->places);
    reader->header_width = reader->cell_count;
    return true;
}

static int take_row(struct reader *reader, size_t width)
{
    const char *cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        cells[column] = reader->places[column] < width ? reader->cells[reader->places[column]] : "";
    /* Files that were joined end to end repeat their header. */
    if (*cells[COLUMN_CPU_USED] > '9' && take_header(reader))
        return 0;
    if (width > reader->header_width)
        return err_set(reader->err, -EINVAL, "it has %zu cells, but the header has %zu", width,
                       reader->header_width);
    int rc = row_read(&reader->rows, cells, reader->line, reader->trace, reader->err);
    if (rc == 0 && reader->progress && reader->trace->rows.count % PROGRESS_ROWS == 0)
        reader->progress(reader->trace->rows.count);
    return rc;
}

static void on_row(int end, void *context)
{
    struct reader *reader = context;
    if (reader->rc < 0)
        return;
    size_t width = reader->cell_count;
    while (width > 0 && !*reader->cells[width - 1])
        width--;
    if (!reader->header_width) {
        take_header(reader);
    } else if (reader->trace && width > 0 && !(width == 1 && *reader->cells[0] == '#')) {
        reader->rc = take_row(reader, width);
        if (reader->rc < 0)
            err_wrap(reader->err, reader->rc, "line %zu", reader->line);
    }
    for (const char *c = reader->text; (c = memchr(c, '\n', (size_t)(reader->text + reader->length - c)));
         c++)
        reader->line++;
    reader->line += end != '\n' || reader->last_end != '\r' || reader->cell_count > 0;
    reader->last_end = end;
    reader->cell_count = reader->length = 0;
}

/* Parses the chunk in hand and, unless `in` is NULL, all that follows it. */
static int parse(struct reader *reader, char delimiter, char *chunk, size_t length, FILE *in)
{
    struct csv_parser parser;
    INVARIANT(csv_init(&parser, CSV_REPALL_NL | CSV_APPEND_NULL) == 0);
    csv_set_delim(&parser, (unsigned char)delimiter);
    reader->line = 1;
    for (; length > 0 && reader->rc == 0; length = in ? fread(chunk, 1, CHUNK_SIZE, in) : 0) {
        if (memchr(chunk, '\0', length))
            reader->rc = err_set(reader->err, -EINVAL,
                                 "it holds NUL bytes, so it is not plain text: decompress it, or save it as "
                                 "CSV in UTF-8");
        else if (csv_parse(&parser, chunk, length, on_cell, on_row, reader) != length ||
                 csv_get_buffer_size(&parser) > ROW_BYTES_MAX)
            refuse_long_row(reader);
    }
    if (in && ferror(in))
        reader->rc = err_errno(reader->err, "cannot read it");
    csv_fini(&parser, on_cell, on_row, reader);
    csv_free(&parser);
    return reader->rc;
}

static int find_delimiter(char *chunk, size_t length, char *delimiter, struct err *err)
{
    size_t best = 0;
    err_set(err, -EINVAL, "there is no header");
    for (const char *candidate = ",;\t|"; *candidate; candidate++) {
        struct err failure;
        AUTO_FREE struct reader *probe = xcalloc(1, sizeof *probe);
        probe->err = &failure;
        int rc = parse(probe, *candidate, chunk, length, NULL);
        *delimiter = *candidate;
        if (probe->header_width)
            return 0;
        if (rc == -EINVAL)
            return err_set(err, rc, "%s", failure.message);
        if (probe->nearest_found > best) {
            best = probe->nearest_found;
            *err = probe->nearest;
        }
    }
    text_append(
        err->message, sizeof err->message,
        "; a trace has the columns time, node, cpu_capacity, cpu_used, memory_capacity and memory_used");
    return -EINVAL;
}

/* A spreadsheet counts days from 1900, so its dates of 1990 to 2100 would pass for a few seconds of trace. */
static bool has_day_numbers(const struct trace *trace)
{
    double rows_per_node = (double)trace->rows.count / (double)trace->nodes.count;
    double span = trace->last_s - trace->first_s;
    return trace->first_s > 32874 && trace->last_s < 73051 && span > 0 && span < (rows_per_node - 1) / 20;
}

int trace_read(FILE *in, void (*progress)(size_t rows), struct trace *trace, struct err *err)
{
    *trace = (struct trace){0};
    AUTO_FREE char *chunk = xcalloc(1, CHUNK_SIZE);
    size_t length = fread(chunk, 1, CHUNK_SIZE, in), mark_length = strlen(BYTE_ORDER_MARK);
    if (ferror(in))
        return err_errno(err, "cannot read it");
    if (memcmp(chunk, BYTE_ORDER_MARK, mark_length) == 0)
        memmove(chunk, chunk + mark_length, length -= mark_length);

    AUTO_FREE struct reader *reader = xcalloc(1, sizeof *reader);
    reader->trace = trace;
    reader->progress = progress;
    reader->err = err;
    char delimiter;
    int rc = find_delimiter(chunk, length, &delimiter, err);
    if (rc == 0)
        rc = parse(reader, delimiter, chunk, length, in);
    if (rc == 0)
        rc = rows_settle(&reader->rows, delimiter != ';', trace, err);
    if (rc < 0)
        return rc;
    if (trace->rows.count == 0)
        return err_set(err, -EINVAL, "it has a header, but no rows");
    trace_sort(trace);
    if (has_day_numbers(trace))
        return err_set(
            err, -EINVAL,
            "times such as %.5f look like a spreadsheet's day numbers: write seconds, or dates like "
            "2027-01-31T22:00:00Z",
            trace->last_s);
    return 0;
}
