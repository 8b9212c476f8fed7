/* Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234 and 1.2E+3. */
#pragma once

#include <stdbool.h>

enum decimal_mark { MARK_POINT, MARK_COMMA, MARK_COUNT };

struct number {
    double value;
    enum {
        NUMBER_PLAIN,    /* It reads the same with either decimal mark. */
        NUMBER_TELLING,  /* It can only be read with `mark` as the decimal mark. */
        NUMBER_DOUBTFUL, /* Like 1.234: `value` if `mark` is the decimal mark, else 1000 times that. */
    } kind;
    enum decimal_mark mark;
};

/* False unless the whole text is one finite number. */
bool number_parse(const char *text, struct number *number);
