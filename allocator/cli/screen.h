/* The whole terminal, for a view that redraws itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <termios.h>

#include "shared/error.h"

struct screen {
    int interrupt_fd, resize_fd;
    bool has_keyboard;
    struct termios saved;
};

enum screen_news { SCREEN_DUE, SCREEN_CHANGED, SCREEN_QUIT };

/* Whether standard output is a terminal that can do this. */
bool screen_available(void);
/* From now on, signals that would end the program wait at `interrupt_fd`. */
int screen_open(struct screen *screen, struct err *err);
/* Brings back what the terminal showed before. */
void screen_close(struct screen *screen);

int screen_height(void);
/* Replaces what is shown by as many lines of `text` as fit. */
int screen_draw(const char *text, struct err *err);
/* Until the deadline, a need to redraw, or the key q. -EINTR while a signal waits. */
int screen_wait(struct screen *screen, int64_t deadline_ms, struct err *err);
