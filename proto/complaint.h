/* Warnings that a peer can cause at will. Each kind is logged at most once in a while, with a count. */
#pragma once

#include <stdint.h>

struct complaint {
    int64_t quiet_until_ms;
    uint64_t suppressed;
};

void complain(struct complaint *complaint, int64_t now_ms, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
