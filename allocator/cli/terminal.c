/* Lines, colour, and telling a closed pipe from a failed write. */
#include "allocator/cli/terminal.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "allocator/cli/width.h"
#include "shared/array.h"
#include "shared/text.h"
#include "shared/units.h"

enum { WIDTH_USUAL = 80 };

static FILE *stand_in;
static int status_line_width; /* 0 while none is shown. */

char *printable_vformat(const char *format, va_list arguments)
{
    AUTO_FREE char *raw = NULL;
    if (vasprintf(&raw, format, arguments) < 0)
        abort();
    return text_printable(raw);
}

void stdout_stand_in(FILE *stream)
{
    stand_in = stream;
}

static int descriptor_of(FILE *out)
{
    return out == stand_in ? STDOUT_FILENO : fileno(out);
}

bool is_terminal(FILE *out)
{
    return isatty(descriptor_of(out));
}

static bool wants_colour(FILE *out)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    return !(no_color && *no_color) && !(term && strcmp(term, "dumb") == 0) && is_terminal(out);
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
        {"ready", STYLE_GOOD},         {"running", STYLE_GOOD},       {"succeeded", STYLE_GOOD},
        {"promoted", STYLE_GOOD},      {"pending", STYLE_WAITING},    {"draining", STYLE_WAITING},
        {"evicted", STYLE_WAITING},    {"requeued", STYLE_WAITING},   {"demoted", STYLE_WAITING},
        {"silent", STYLE_WAITING},     {"failed", STYLE_BAD},         {"lost", STYLE_BAD},
        {"node_lost", STYLE_BAD},      {"opportunistic", STYLE_LENT}, {"active", STYLE_GOOD},
        {"AT RISK", STYLE_BAD},        {"held", STYLE_WAITING},       {"pressure", STYLE_WAITING},
        {"owners_waiting", STYLE_BAD},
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

void print_wrapped(FILE *out, int indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = printable_vformat(format, arguments);
    va_end(arguments);
    const char *rest = text;
    int margin = 0;
    do {
        AUTO_FREE char *line = text_take_line(&rest, output_width(out) - margin);
        fprintf(out, "%*s%s\n", margin, "", line);
        margin = indent;
    } while (*rest);
}

/* Blanks do the erasing, which any terminal understands. The last cell stays free, or the line would wrap. */
void status_line_show(const char *text)
{
    int room = output_width(stderr) - 1;
    AUTO_FREE char *printable = text_printable(text);
    AUTO_FREE char *line = text_cut(printable, room);
    int width = text_width(line);
    fprintf(stderr, "\r%s%*s", line, MAX(0, MIN(status_line_width, room) - width), "");
    status_line_width = width;
}

void status_line_clear(void)
{
    if (status_line_width > 0) {
        status_line_show("");
        fputc('\r', stderr);
    }
}

void status_line_keep(void)
{
    if (status_line_width > 0)
        fputc('\n', stderr);
    status_line_width = 0;
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = printable_vformat(format, arguments);
    va_end(arguments);
    status_line_clear();
    fflush(stdout);
    fprintf(stderr, "sublet: %s\n", line);
}

int output_width(FILE *out)
{
    const char *columns = getenv("COLUMNS");
    int64_t width;
    if (columns && integer_parse(columns, 1, UINT16_MAX, &width, &(struct err){0}) == 0)
        return (int)width;
    struct winsize size;
    if (ioctl(descriptor_of(out), TIOCGWINSZ, &size) < 0)
        return WIDTH_UNLIMITED;
    return size.ws_col > 0 ? size.ws_col : WIDTH_USUAL;
}

int terminal_width(void)
{
    int width = output_width(stdout);
    return width == WIDTH_UNLIMITED ? WIDTH_USUAL : width;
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
