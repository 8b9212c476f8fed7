/* Lines, colour, and telling a closed pipe from a failed write. */
#include "allocator/cli/terminal.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "shared/array.h"
#include "shared/text.h"
#include "shared/units.h"

char *printable_vformat(const char *format, va_list arguments)
{
    AUTO_FREE char *raw = NULL;
    if (vasprintf(&raw, format, arguments) < 0)
        abort();
    return text_printable(raw);
}

static bool wants_colour(FILE *out)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    return !(no_color && *no_color) && !(term && strcmp(term, "dumb") == 0) && isatty(fileno(out));
}

void styled_put(FILE *out, enum style style, const char *text)
{
    static const char *const codes[STYLE_COUNT] = {[STYLE_BOLD] = "1",
                                                   [STYLE_GOOD] = "32",
                                                   [STYLE_WAITING] = "33",
                                                   [STYLE_BAD] = "31",
                                                   [STYLE_LENT] = "36"};
    if (style != STYLE_PLAIN && wants_colour(out))
        fprintf(out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, out);
}

enum style style_of(const char *word)
{
    static const struct {
        const char *word;
        enum style style;
    } styles[] = {
        {"ready", STYLE_GOOD},      {"running", STYLE_GOOD},       {"succeeded", STYLE_GOOD},
        {"promoted", STYLE_GOOD},   {"pending", STYLE_WAITING},    {"draining", STYLE_WAITING},
        {"evicted", STYLE_WAITING}, {"requeued", STYLE_WAITING},   {"demoted", STYLE_WAITING},
        {"silent", STYLE_WAITING},  {"failed", STYLE_BAD},         {"lost", STYLE_BAD},
        {"node_lost", STYLE_BAD},   {"opportunistic", STYLE_LENT}, {"active", STYLE_GOOD},
        {"AT RISK", STYLE_BAD},
    };
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (strcmp(word, styles[i].word) == 0)
            return styles[i].style;
    return STYLE_PLAIN;
}

void print_line(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = printable_vformat(format, arguments);
    va_end(arguments);
    styled_put(out, style, line);
    fputc('\n', out);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = printable_vformat(format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "sublet: %s\n", line);
}

int terminal_width(void)
{
    const char *columns = getenv("COLUMNS");
    int64_t width;
    if (columns && integer_parse(columns, 1, UINT16_MAX, &width, &(struct err){0}) == 0)
        return (int)width;
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

int stdout_flush(struct err *err)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    /* The write that failed may be long past, so errno cannot tell whether the reader left. */
    int cause = errno;
    struct pollfd out = {.fd = STDOUT_FILENO};
    if (poll(&out, 1, 0) > 0 && (out.revents & (POLLERR | POLLHUP)))
        return err_set(err, -EPIPE, "standard output was closed");
    return err_set(err, -EIO, "write to standard output: %s", strerror(cause));
}
