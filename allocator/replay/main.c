/* sublet-replay, which `sublet replay` runs. Exits with 1 for a bad trace and 2 for a bad command line. */
#include <errno.h>
#include <getopt.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocator/replay/series.h"
#include "allocator/replay/summary.h"
#include "shared/text.h"

static const char usage[] = "Usage: sublet replay TRACE.csv [--risk 1%] [--series OUT.csv] [--json]\n"
                            "\n"
                            "Runs the agent's predictor over a trace, and prints what it would have lent.\n";

struct options {
    const char *trace, *series;
    double risk;
    bool json;
};

static void show_progress(const char *verb, size_t rows)
{
    fprintf(stderr, "%s %zu million rows%s", verb, rows / PROGRESS_ROWS,
            isatty(STDERR_FILENO) ? "\033[K\r" : "\n");
}

static void show_reading(size_t rows)
{
    show_progress("read", rows);
}

static void show_replaying(size_t rows)
{
    show_progress("replayed", rows);
}

static void clear_progress(const struct trace *trace)
{
    if (trace->rows.count >= PROGRESS_ROWS && isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
}

static bool is_same_file(FILE *file, const char *path)
{
    struct stat a, b;
    return fstat(fileno(file), &a) == 0 && stat(path, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int load(const struct options *options, struct trace *trace, struct err *err)
{
    bool piped = strcmp(options->trace, "-") == 0;
    FILE *in = piped ? stdin : fopen(options->trace, "re");
    if (!in)
        return err_errno(err, "cannot read %s", options->trace);
    int rc = options->series && is_same_file(in, options->series)
                 ? err_set(err, -EINVAL, "--series would overwrite it")
                 : trace_read(in, show_reading, trace, err);
    fclose(in);
    return rc < 0 ? err_wrap(err, rc, "%s", piped ? "standard input" : options->trace) : 0;
}

static int replay(const struct options *options, struct trace *trace, struct err *err)
{
    struct replay_result result;
    int rc = load(options, trace, err);
    if (rc == 0)
        replay_run(trace, options->risk, show_replaying, &result);
    if (rc == 0 && options->series)
        rc = series_write(trace, options->series, err);
    clear_progress(trace);
    if (rc != 0)
        return rc;
    (options->json ? summary_print_json : summary_print)(trace, &result);
    return fflush(stdout) == 0 ? 0 : err_errno(err, "cannot write the result");
}

static int fail(int status, const struct err *err)
{
    AUTO_FREE char *cause = text_printable(err->message);
    fprintf(stderr, "sublet: %s\n", cause);
    return status;
}

int main(int count, char **arguments)
{
    static const struct option flags[] = {
        {"risk", required_argument, NULL, 'r'}, {"series", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},       {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},    {0}};
    struct options options = {.risk = RISK_DEFAULT};
    struct err err;
    for (int flag; (flag = getopt_long(count, arguments, "h", flags, NULL)) != -1;) {
        if (flag == 'h' || flag == 'V') {
            fputs(flag == 'h' ? usage : "sublet-replay " SUBLET_VERSION "\n", stdout);
            return 0;
        }
        if (flag == '?')
            return 2;
        if (flag == 'r' && risk_parse(optarg, &options.risk, &err) < 0) {
            err_wrap(&err, -EINVAL, "--risk");
            return fail(2, &err);
        }
        options.series = flag == 's' ? optarg : options.series;
        options.json |= flag == 'j';
    }
    if (count - optind != 1) {
        fputs(usage, stderr);
        return 2;
    }
    options.trace = arguments[optind];
    setenv("TZ", ":/etc/localtime", 0); /* The default, but then libc does not look again for every date. */
    struct trace trace = {0};
    int rc = replay(&options, &trace, &err);
    trace_free(&trace);
    return rc < 0 ? fail(1, &err) : 0;
}
