#include "shared/output_pattern.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "shared/alloc.h"
#include "shared/text.h"

enum { WIDTH_MAX = 20 };

struct mark {
    int width;
    char letter;
};

/* *rest is just past a '%', and is moved past the mark. */
static struct mark take_mark(const char **rest)
{
    struct mark mark = {0};
    for (; **rest >= '0' && **rest <= '9'; ++*rest)
        mark.width = mark.width > WIDTH_MAX ? mark.width : 10 * mark.width + (**rest - '0');
    mark.letter = **rest;
    *rest += mark.letter != '\0';
    return mark;
}

static bool has_any_of(const char *pattern, const char *letters)
{
    while ((pattern = strchr(pattern, '%'))) {
        pattern++;
        char letter = take_mark(&pattern).letter;
        if (letter && strchr(letters, letter))
            return true;
    }
    return false;
}

bool output_pattern_separates(const char *pattern)
{
    return has_any_of(pattern, "ajJ");
}

/* False for an unknown letter. */
static bool append_value(char *out, size_t size, struct mark mark, const struct pattern_values *values,
                         bool job_names_index)
{
    char *start = out + strlen(out);
    switch (mark.letter) {
    case 'A':
    case 'j':
    case 'J':
        text_append(out, size, "%0*" PRIu64, mark.width, values->id.job);
        if (mark.letter != 'A' && job_names_index)
            text_append(out, size, "_%" PRIu32, values->id.index);
        return true;
    case 'a':
        text_append(out, size, "%0*" PRIu32, mark.width, values->id.index);
        return true;
    case 'x':
        text_append(out, size, "%s", values->name && *values->name ? values->name : "job");
        for (char *slash = start; (slash = strchr(slash, '/'));)
            *slash = '_';
        return true;
    case 'u':
    case 'N':
        text_append(out, size, "%s", mark.letter == 'u' ? values->user : values->node);
        return true;
    case '%':
        text_append(out, size, "%%");
        return true;
    default:
        return false;
    }
}

/* Cuts what does not fit. */
static int expand(const char *pattern, const struct pattern_values *values, char *out, size_t size,
                  struct err *err)
{
    /* Slurm gives each element of an array an id of its own, and scripts rely on that to keep files apart. */
    bool job_names_index = values->one_of_many && !has_any_of(pattern, "a");
    *out = '\0';
    while (*pattern) {
        size_t length = strcspn(pattern, "%");
        text_append(out, size, "%.*s", (int)length, pattern);
        const char *start = pattern += length;
        if (!*pattern)
            break;
        pattern++;
        struct mark mark = take_mark(&pattern);
        if (mark.width > WIDTH_MAX || !append_value(out, size, mark, values, job_names_index))
            return err_set(
                err, -EINVAL,
                "'%.*s' stands for nothing: use %%j or %%A (job), %%a (index), %%x (name), %%u (user),"
                " %%N (node) or %%%%",
                (int)(pattern - start), start);
    }
    return 0;
}

int output_pattern_check(const char *pattern, const char *name, struct err *err)
{
    char longest_name[NAME_SIZE] = "", path[2 * PATH_MAX];
    memset(longest_name, 'x', sizeof longest_name - 1);
    struct pattern_values longest = {{UINT64_MAX, UINT32_MAX, 1}, true, name, longest_name, longest_name};
    if (!*pattern)
        return err_set(err, -EINVAL, "it is empty: name a file");
    int rc = expand(pattern, &longest, path, sizeof path, err);
    if (rc == 0 && strlen(path) >= PATH_MAX)
        return err_set(err, -EINVAL, "it can grow past the %d bytes of a path", PATH_MAX - 1);
    return rc;
}

char *output_pattern_expand(const char *pattern, const struct pattern_values *values)
{
    char path[PATH_MAX];
    expand(pattern, values, path, sizeof path, &(struct err){0});
    return xstrdup(path);
}
