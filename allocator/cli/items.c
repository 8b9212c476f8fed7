#include "allocator/cli/items.h"

#include <errno.h>
#include <string.h>

enum { ITEM_FILE_BYTES_MAX = 4 << 20 }; /* No more would fit in a request. */

int items_parse(struct text_file *file, cJSON *items, struct err *err)
{
    text_file_tidy(file);
    int rc = text_file_check(file, err);
    if (rc < 0)
        return rc;
    for (char *rest = file->text; rest;) {
        const char *line = strsep(&rest, "\n");
        if (line[strspn(line, " \t")] != '\0')
            cJSON_AddItemToArray(items, cJSON_CreateString(line));
    }
    return items->child ? 0 : err_set(err, -EINVAL, "it has no items, so there is nothing to run");
}

int items_read(const char *path, cJSON *items, struct err *err)
{
    __attribute__((cleanup(text_file_free))) struct text_file file = {0};
    int rc = text_file_read(path, ITEM_FILE_BYTES_MAX, &file, err);
    if (rc == 0)
        rc = items_parse(&file, items, err);
    return rc < 0 ? err_wrap(err, -EINVAL, "--each-line %s", path) : 0;
}
