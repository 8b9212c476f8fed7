/* From the flags that choose jobs to the API's query. */
#include "allocator/cli/job_filter.h"

#include <errno.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/http.h"
#include "shared/text.h"

const char *const job_states[] = {"pending", "running", "succeeded", "failed", "cancelled", NULL};

static const char *const filters[] = {"user", "queue", "name", "state"};

bool job_filter_given(const struct invocation *call)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (flag_given(call, filters[i]))
            return true;
    return false;
}

static int add_states(const char *list, char **path, struct err *err)
{
    char states[NAME_SIZE] = "";
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy; rest;) {
        const char *word = strsep(&rest, ",");
        if (strcmp(word, "held") == 0)
            return err_set(err, -EINVAL, "--state: a job that is shown as held is among the pending ones");
        int state = word_choose(word, job_states, err);
        if (state < 0)
            return err_wrap(err, state, "--state");
        if (!strstr(states, job_states[state]))
            text_append(states, sizeof states, "%s%s", *states ? "," : "", job_states[state]);
    }
    http_query_add(path, "state", states);
    return 0;
}

int job_filter_add(const struct invocation *call, char **path, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const char *value = flag_value(call, filters[i]);
        /* Most likely a shell variable that was not set, which must not come to mean every job. */
        if (value && !*value)
            return err_set(err, -EINVAL, "--%s is empty", filters[i]);
        if (strcmp(filters[i], "state") != 0)
            http_query_add(path, filters[i], value);
    }
    return flag_given(call, "state") ? add_states(flag_value(call, "state"), path, err) : 0;
}
