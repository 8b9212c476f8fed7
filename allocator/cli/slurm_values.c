#include "allocator/cli/slurm_values.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "shared/array.h"
#include "shared/ranges.h"
#include "shared/text.h"
#include "shared/units.h"

#define DIGITS "0123456789"

enum { HOSTS_MAX = 1000, MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400 };

int slurm_time_parse(const char *text, int64_t *seconds, struct err *err)
{
    static const struct {
        const char *separators;
        int64_t units[4];
    } forms[] = {
        {"", {MINUTE_S}},
        {":", {MINUTE_S, 1}},
        {"::", {HOUR_S, MINUTE_S, 1}},
        {"-", {DAY_S, HOUR_S}},
        {"-:", {DAY_S, HOUR_S, MINUTE_S}},
        {"-::", {DAY_S, HOUR_S, MINUTE_S, 1}},
    };
    *seconds = 0;
    if (strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0 || strcmp(text, "-1") == 0)
        return 0;
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        const char *cursor = text;
        int64_t sum = 0;
        for (size_t part = 0;; part++) {
            size_t digits = strspn(cursor, DIGITS);
            if (digits == 0 || digits > 9 || cursor[digits] != forms[form].separators[part])
                break;
            sum += strtoll(cursor, NULL, 10) * forms[form].units[part];
            cursor += digits;
            if (*cursor++ != '\0')
                continue;
            if (sum > DURATION_MS_MAX / 1000)
                return err_set(err, -ERANGE, "'%s' is above the limit of %s", text,
                               duration_text(DURATION_MS_MAX).text);
            *seconds = sum;
            return 0;
        }
    }
    return err_set(err, -EINVAL, "'%s' is not one of Slurm's times: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S",
                   text);
}

int slurm_size_parse(const char *text, int64_t *bytes, struct err *err)
{
    bool bare = *text && text[strspn(text, DIGITS)] == '\0';
    AUTO_FREE char *sized = xasprintf("%s%s", text, bare ? "M" : "");
    return size_parse(sized, bytes, err);
}

/* `host` is like "n[08-10]-ib". `names` has room for HOSTS_MAX. */
static int expand_host(char *host, char *names, uint32_t *count, struct err *err)
{
    const char *prefix = strsep(&host, "["), *numbers = host ? strsep(&host, "]") : NULL;
    if (numbers && !host)
        return err_set(err, -EINVAL, "a [ is not closed");
    struct ranges ranges = {0};
    uint32_t max_parallel;
    int rc = numbers ? ranges_parse(numbers, &ranges, &max_parallel, err) : 0;
    uint32_t size = numbers ? ranges_size(&ranges) : 1;
    if (rc == 0 && *count + size > HOSTS_MAX)
        rc = err_set(err, -ERANGE, "it names more than the limit of %d nodes", HOSTS_MAX);
    for (uint32_t i = 0; rc == 0 && i < size; i++) {
        char name[2 * NAME_SIZE];
        if (numbers)
            text_format(name, sizeof name, "%s%0*" PRIu32 "%s", prefix,
                        *numbers == '0' ? (int)strspn(numbers, DIGITS) : 0, ranges_value_at(&ranges, i),
                        host);
        else
            text_copy(name, sizeof name, prefix);
        if (text_is_name(name, NAME_SIZE))
            text_append(names, HOSTS_MAX * NAME_SIZE, "%s%s", (*count)++ > 0 ? "," : "", name);
        else
            rc = err_set(err, -EINVAL, "'%s' is not a node's name", name);
    }
    ranges_free(&ranges);
    return rc;
}

int slurm_hosts_expand(const char *text, char **names, struct err *err)
{
    *names = xcalloc(HOSTS_MAX, NAME_SIZE);
    uint32_t count = 0;
    for (const char *start = text;;) {
        const char *end = start + strcspn(start, ",[");
        if (*end == '[')
            end = strchrnul(strchrnul(end, ']'), ',');
        AUTO_FREE char *host = xasprintf("%.*s", (int)(end - start), start);
        int rc = expand_host(host, *names, &count, err);
        if (rc < 0 || *end == '\0')
            return rc;
        start = end + 1;
    }
}

char *slurm_pattern_convert(const char *pattern)
{
    char *converted = xcalloc(strlen(pattern) + 1, sizeof "batch" / 2), *out = converted;
    for (const char *in = pattern; *in;) {
        size_t length = *in == '%' ? 1 + strspn(in + 1, DIGITS) : 0;
        int letter = length > 0 ? in[length] : '\0';
        if (letter == 'n' || letter == 't' || letter == 's')
            out = stpcpy(out, letter == 's' ? "batch" : "0");
        else
            out = mempcpy(out, in, length + (in[length] != '\0'));
        in += length + (in[length] != '\0');
    }
    return converted;
}
