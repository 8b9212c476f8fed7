/* Suggestions by edit distance, where swapping two neighbours is one edit and letter case is none. */
#include "allocator/cli/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum { WORD_MAX = 32 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = MIN(least, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    const char *typed = suggestion->typed;
    size_t typed_length = strlen(typed);
    /* One word is compared with a two-word command's first. */
    size_t length = strchr(typed, ' ') ? strlen(candidate) : strcspn(candidate, " ");
    if (typed_length > WORD_MAX || length > WORD_MAX)
        return;
    size_t distance = edit_distance(typed, typed_length, candidate, length);
    bool begins_it = typed_length >= 3 && strncasecmp(typed, candidate, typed_length) == 0;
    bool close = begins_it || distance <= (typed_length <= 4 ? 1 : 2);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
