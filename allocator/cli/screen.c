/* The terminal's second screen, by the escape sequences that all of today's terminals share. */
#include "allocator/cli/screen.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "allocator/cli/terminal.h"
#include "allocator/cli/waiting.h"
#include "shared/array.h"

/* The second screen, with no cursor, and no wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"

enum { HEIGHT_USUAL = 24 };

bool screen_available(void)
{
    const char *term = getenv("TERM");
    return is_terminal(stdout) && !(term && strcmp(term, "dumb") == 0);
}

/* The keys that stop and abort a program are read as others are, so that the terminal is put back first. */
static void enter(struct screen *screen)
{
    screen->has_keyboard = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    if (screen->has_keyboard) {
        struct termios keys = screen->saved;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        keys.c_cc[VMIN] = 1;
        keys.c_cc[VTIME] = 0;
        keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    fputs(ENTER, stdout);
}

static void leave(const struct screen *screen)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
}

int screen_open(struct screen *screen, struct err *err)
{
    screen->interrupt_fd = interrupts_catch(err);
    if (screen->interrupt_fd < 0)
        return screen->interrupt_fd;
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    screen->resize_fd = signalfd(-1, &resize, SFD_CLOEXEC | SFD_NONBLOCK);
    static char frame[1 << 16]; /* A frame that is written at once does not flicker. */
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    enter(screen);
    return 0;
}

void screen_close(struct screen *screen)
{
    leave(screen);
    close_indirect(&screen->resize_fd);
    close_indirect(&screen->interrupt_fd);
}

int screen_height(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : HEIGHT_USUAL;
}

int screen_draw(const char *text, struct err *err)
{
    fputs(HOME, stdout);
    int left = screen_height();
    for (; left > 0 && *text; left--) {
        size_t length = strcspn(text, "\n");
        printf(ERASE_LINE "%.*s%s", (int)length, text, left > 1 ? "\n" : ""); /* Or the last would scroll. */
        text += length + (text[length] == '\n');
    }
    if (left > 0)
        fputs(ERASE_BELOW, stdout);
    return stdout_flush(err);
}

static enum screen_news take_key(struct screen *screen)
{
    cc_t key;
    if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q' || key == screen->saved.c_cc[VQUIT])
        return SCREEN_QUIT;
    if (key == screen->saved.c_cc[VSUSP]) {
        leave(screen);
        kill(0, SIGTSTP);
        enter(screen);
    }
    return SCREEN_CHANGED;
}

int screen_wait(struct screen *screen, int64_t deadline_ms, struct err *err)
{
    struct pollfd watched[] = {{.fd = screen->interrupt_fd, .events = POLLIN},
                               {.fd = screen->resize_fd, .events = POLLIN},
                               {.fd = screen->has_keyboard ? STDIN_FILENO : -1, .events = POLLIN}};
    int64_t left_ms = deadline_ms - monotonic_ms();
    if (poll(watched, COUNT_OF(watched), (int)MIN(MAX(left_ms, 0), INT_MAX)) < 0 && errno != EINTR)
        return err_errno(err, "poll");
    if (watched[0].revents)
        return err_set(err, -EINTR, "interrupted");
    if (watched[1].revents && interrupts_take(screen->resize_fd))
        return SCREEN_CHANGED;
    return (int)(watched[2].revents ? take_key(screen) : SCREEN_DUE);
}
