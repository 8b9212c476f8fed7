/* The latest jobs or events, oldest first, so that the newest are next to the prompt. */
#include "allocator/cli/history.h"

#include "allocator/cli/arguments.h"
#include "allocator/cli/http.h"
#include "allocator/cli/terminal.h"

enum { ROWS_DEFAULT = 50 };

static void reverse(cJSON *answer, const char *key)
{
    cJSON *items = cJSON_GetObjectItemCaseSensitive(answer, key);
    cJSON *reversed = cJSON_CreateArray();
    /* cJSON keeps an array's last item in its first one's `prev`. */
    while (items->child)
        cJSON_AddItemToArray(reversed, cJSON_DetachItemViaPointer(items, items->child->prev));
    cJSON_ReplaceItemInObjectCaseSensitive(answer, key, reversed);
}

int history_fetch(struct invocation *call, const char *path, const char *key, cJSON **answer, struct err *err)
{
    bool everything = flag_given(call, "all") || (call->json && !flag_given(call, "follow"));
    int64_t most = everything ? INT64_MAX : ROWS_DEFAULT;
    int rc = flag_integer(call, "limit", 1, INT64_MAX, &most, err);
    if (rc < 0)
        return rc;
    AUTO_FREE char *newest_first = xstrdup(path);
    http_query_add(&newest_first, "order", "newest");
    rc = client_list(&call->client, newest_first, key, most, answer, err);
    if (rc == 0)
        reverse(*answer, key);
    return rc;
}

void history_note_cut(const struct invocation *call, const cJSON *answer, const char *key)
{
    if (field_is_set(answer, "next") && !flag_given(call, "limit"))
        note("these are the latest %d %s; --all shows the older ones too", ROWS_DEFAULT, key);
}
