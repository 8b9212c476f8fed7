/* Jobs and containers in words. */
#include "allocator/cli/describe.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "allocator/cli/terminal.h"
#include "allocator/cli/width.h"
#include "shared/array.h"
#include "shared/text.h"
#include "shared/units.h"

enum { COMMAND_TITLE_WIDTH = 43 };

bool has_finished(const cJSON *item)
{
    return !field_is(item, "state", "pending") && !field_is(item, "state", "running");
}

bool has_master(const cJSON *job)
{
    return cJSON_IsTrue(field(job, "master"));
}

const char *describe_state(const cJSON *job)
{
    if (!has_finished(job) && cJSON_IsTrue(field(job, "cancelling")))
        return "stopping";
    return field_is(job, "state", "pending") && cJSON_IsTrue(field(job, "held")) ? "held"
                                                                                 : field_text(job, "state");
}

struct description describe_container(const cJSON *job, int64_t index)
{
    struct description out;
    bool master = has_master(job) && index == 0;
    text_format(out.text, sizeof out.text, "%sjob %s", master ? "the master of " : "", field_text(job, "id"));
    if (!master && (index > 0 || field_integer(job, "count") > 1))
        text_append(out.text, sizeof out.text, " container %" PRId64, index);
    return out;
}

struct description describe_end(const cJSON *ended)
{
    static const struct {
        const char *reason, *words;
    } endings[] = {
        {"out_of_memory", "ran out of memory"},
        {"time_limit", "reached its time limit"},
        {"launch_failed", "could not start"},
        {"evicted", "was evicted"},
        {"cancelled", "was cancelled"},
        {"node_lost", "was lost with its node"},
        {"node_fault", "could not start on its node"},
        {"declined", "found its room taken"},
    };
    const char *reason = field_is(ended, "state", "cancelled") ? "cancelled" : field_text(ended, "reason");
    const char *message = field_text(ended, "message");
    struct description out;
    if (!*reason || strcmp(reason, "exited") == 0)
        text_format(out.text, sizeof out.text, "exited with status %" PRId64,
                    field_integer(ended, "exit_code"));
    else
        text_format(out.text, sizeof out.text, "ended (%s)", reason);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strcmp(reason, endings[i].reason) == 0)
            text_copy(out.text, sizeof out.text, endings[i].words);
    if (strcmp(reason, "out_of_memory") == 0)
        text_append(out.text, sizeof out.text, " (%s)", reason);
    if (strncasecmp(message, "it ", 3) == 0 && strncmp(message + 3, out.text, strlen(out.text)) == 0)
        text_copy(out.text, sizeof out.text, message + 3); /* The same words, with their numbers. */
    else if (*message && !strstr(out.text, message))
        text_append(out.text, sizeof out.text, ": %s", message);
    return out;
}

void note_end(const cJSON *job, const cJSON *container)
{
    const char *item = field_text(container, "item");
    if (field_is(job, "reason", "dependency_failed"))
        note("job %s was cancelled: %s", field_text(job, "id"), field_text(job, "message"));
    else
        note("%s%s%s%s %s", describe_container(job, field_integer(container, "index")).text,
             *item ? " (" : "", item, *item ? ")" : "", describe_end(container).text);
}

struct description describe_counts(const cJSON *job)
{
    struct description out = {""};
    const cJSON *counts = field(job, "counts");
    const cJSON *count;
    cJSON_ArrayForEach (count, counts)
        if (count->valuedouble > 0 && count->string)
            text_append(out.text, sizeof out.text, "%s%.0f %s", *out.text ? ", " : "", count->valuedouble,
                        count->string);
    return out;
}

static void put_quoted(FILE *out, const char *word)
{
    bool plain = *word != '\0';
    for (const char *next = word; *next; next++)
        plain &= isalnum((unsigned char)*next) || strchr("%+,-./:=@_", *next);
    fputs(plain ? "" : "'", out);
    for (const char *next = word; *next; next++) {
        if (*next == '\'')
            fputs("'\\''", out);
        else
            fputc(*next, out);
    }
    fputs(plain ? "" : "'", out);
}

char *describe_command(const cJSON *job)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        abort();
    const cJSON *command = field(job, "command");
    const cJSON *word;
    cJSON_ArrayForEach (word, command) {
        put_quoted(out, cJSON_IsString(word) ? word->valuestring : "");
        fputs(word->next ? " " : "", out);
    }
    fclose(out);
    return text;
}

char *describe_title(const cJSON *job)
{
    AUTO_FREE char *title =
        *field_text(job, "name") ? xstrdup(field_text(job, "name")) : describe_command(job);
    return text_cut(title, *field_text(job, "name") ? INT_MAX : COMMAND_TITLE_WIDTH);
}

char *describe_list(const cJSON *strings, const char *separator)
{
    char *text = xstrdup("");
    const cJSON *item;
    cJSON_ArrayForEach (item, strings) {
        AUTO_FREE char *before = text;
        text = xasprintf("%s%s%s", before, cJSON_IsString(item) ? item->valuestring : "",
                         item->next ? separator : "");
    }
    return text;
}

struct description describe_run_time(const cJSON *item)
{
    struct description out = {""};
    if (!field_is_set(item, "started_at"))
        return out;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double end = field_is_set(item, "finished_at") ? field_number(item, "finished_at")
                                                   : (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    double ms = fmin(fmax(0, end - field_number(item, "started_at")) * 1000, (double)DURATION_MS_MAX);
    text_copy(out.text, sizeof out.text, duration_text(llround(ms)).text);
    return out;
}

struct amount_text describe_seconds(const cJSON *item, const char *path)
{
    return duration_text(field_scaled(item, path, 1000));
}

struct description describe_count(int64_t count, const char *noun)
{
    struct description out;
    text_format(out.text, sizeof out.text, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
    return out;
}
