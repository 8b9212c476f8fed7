/* A trace's nodes, and each one's rows in order of time. */
#include "allocator/replay/trace.h"

#include <errno.h>
#include <math.h>

int trace_node_named(struct trace *trace, const char *name, uint32_t *position, struct err *err)
{
    struct trace_node *node;
    size_t length = strlen(name);
    HASH_FIND(hh, trace->by_name, name, length, node);
    if (!node) {
        if (length > TRACE_NAME_MAX)
            return err_set(err, -E2BIG, "a name is over the limit of %d bytes", TRACE_NAME_MAX);
        if (trace->nodes.count == TRACE_NODES_MAX)
            return err_set(err, -E2BIG, "there are more than the limit of %d nodes", TRACE_NODES_MAX);
        node = xcalloc(1, sizeof *node);
        node->name = xstrdup(name);
        node->position = (uint32_t)trace->nodes.count;
        HASH_ADD_KEYPTR(hh, trace->by_name, node->name, length, node);
        ARRAY_PUSH(&trace->nodes, node);
    }
    *position = node->position;
    return 0;
}

/* Rows of one time keep the file's order. */
static int compare_rows(const void *left, const void *right)
{
    const struct trace_row *a = *(struct trace_row *const *)left, *b = *(struct trace_row *const *)right;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    return (a > b) - (a < b);
}

void trace_sort(struct trace *trace)
{
    AUTO_FREE struct order {
        size_t count;
        double last_s;
        bool mixed;
    } *orders = xcalloc(trace->nodes.count, sizeof *orders);
    trace->first_s = INFINITY;
    trace->last_s = -INFINITY;
    ARRAY_FOREACH (row, &trace->rows) {
        struct order *order = &orders[row->node];
        order->mixed |= order->count > 0 && row->time_s < order->last_s;
        order->count++;
        order->last_s = row->time_s;
        trace->first_s = lower(trace->first_s, row->time_s);
        trace->last_s = higher(trace->last_s, row->time_s);
    }
    ARRAY_FOREACH (row, &trace->rows) {
        struct trace_node *node = trace->nodes.items[row->node];
        if (!node->rows)
            node->rows = xcalloc(orders[row->node].count, sizeof *node->rows);
        node->rows[node->row_count++] = row;
        if (node->row_count == orders[row->node].count && orders[row->node].mixed)
            qsort(node->rows, node->row_count, sizeof *node->rows, compare_rows);
    }
}

void trace_free(struct trace *trace)
{
    HASH_CLEAR(hh, trace->by_name);
    ARRAY_FOREACH (node, &trace->nodes) {
        free((*node)->name);
        free((*node)->rows);
        free(*node);
    }
    ARRAY_FREE(&trace->nodes);
    ARRAY_FREE(&trace->rows);
}
