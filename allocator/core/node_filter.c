#include "allocator/core/node_filter.h"

#include <errno.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool node_filter_lists(const struct node_filter *filter, const char *name)
{
    return bsearch(name, filter->names, filter->count, NAME_SIZE, compare_names) != NULL;
}

static int check_list(const struct node_list *list, struct err *err)
{
    if (list->count > JOB_NODES_MAX)
        return err_set(err, -E2BIG, "a job may name at most %d nodes to use, and as many to exclude",
                       JOB_NODES_MAX);
    for (size_t i = 0; i < list->count; i++)
        if (!text_is_name(list->names[i], NAME_SIZE))
            return err_set(err, -EINVAL, "a node's name is 1 to %d letters, digits, '.', '_' or '-'",
                           NAME_SIZE - 1);
    return 0;
}

/* Without repeats, and without the names of `except`, if any. */
static struct node_filter *filter_create(const struct node_list *list, const struct node_filter *except)
{
    struct node_filter *filter = xcalloc(1, sizeof *filter + list->count * NAME_SIZE);
    for (size_t i = 0; i < list->count; i++)
        text_copy(filter->names[i], NAME_SIZE, list->names[i]);
    qsort(filter->names, list->count, NAME_SIZE, compare_names);
    for (size_t i = 0; i < list->count; i++) {
        bool repeated = filter->count > 0 && strcmp(filter->names[filter->count - 1], filter->names[i]) == 0;
        if (!repeated && !(except && node_filter_lists(except, filter->names[i])))
            memmove(filter->names[filter->count++], filter->names[i], NAME_SIZE);
    }
    return filter;
}

int node_filter_join(struct node_filter **table, const struct job_terms *terms, struct node_filter **out,
                     struct err *err)
{
    int rc;
    *out = NULL;
    if (terms->nodes.count == 0 && terms->exclude.count == 0)
        return 0;
    if ((rc = check_list(&terms->nodes, err)) < 0 || (rc = check_list(&terms->exclude, err)) < 0)
        return rc;
    struct node_filter *filter = filter_create(&terms->exclude, NULL);
    if (terms->nodes.count > 0) {
        AUTO_FREE struct node_filter *excluded = filter;
        filter = filter_create(&terms->nodes, excluded);
        filter->only = true;
    }
    if (filter->count == 0) {
        free(filter);
        return err_set(err, -EINVAL, "every node that the job asks for is also excluded");
    }
    const char *key = (const char *)filter + offsetof(struct node_filter, only);
    unsigned key_size = (unsigned)(sizeof filter->only + filter->count * NAME_SIZE);
    HASH_FIND(hh, *table, key, key_size, *out);
    if (*out) {
        free(filter);
    } else {
        HASH_ADD_KEYPTR(hh, *table, key, key_size, filter);
        *out = filter;
    }
    (*out)->users++;
    return 0;
}

void node_filter_leave(struct node_filter **table, struct node_filter *filter)
{
    if (!filter || --filter->users > 0)
        return;
    HASH_DEL(*table, filter);
    free(filter);
}
