/* GET /v1/node-map: every node in one answer, as a short row of whole numbers. */
#include <stdio.h>

#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "allocator/core/view.h"

static const char *const columns[] = {"name",          "condition",     "cpu_booked",    "cpu_owners",
                                      "cpu_borrowers", "memory_booked", "memory_owners", "memory_borrowers"};

/* The worst that is true of it. */
static const char *condition_of(const struct node_view *node)
{
    if (node->state != NODE_LOST && !node->session)
        return "silent";
    if (node->state != NODE_LOST && node->load.waiting_owners > 0)
        return "owners_waiting";
    return node->state == NODE_READY && node->pressure ? "pressure" : node_state_names[node->state];
}

static int percent(int64_t part, int64_t whole)
{
    return whole > 0 && part < 10 * whole ? (int)(100 * (double)part / (double)whole + 0.5)
                                          : 1000 * (whole > 0);
}

static void print_row(FILE *stream, const struct node_view *node)
{
    const struct load_view *load = &node->load;
    int64_t cpu = load->capacity.of[RESOURCE_CPU], memory = load->capacity.of[RESOURCE_MEMORY];
    /* A node's name has no character that JSON escapes. */
    fprintf(stream, "[\"%s\",\"%s\",%d,%d,%d,%d,%d,%d]", node->description->name, condition_of(node),
            percent(load->guaranteed.allocated.of[RESOURCE_CPU], cpu),
            percent(load->guaranteed.used.cpu_milli, cpu), percent(load->opportunistic.used.cpu_milli, cpu),
            percent(load->guaranteed.allocated.of[RESOURCE_MEMORY], memory),
            percent(load->guaranteed.used.memory_bytes, memory),
            percent(load->opportunistic.used.memory_bytes, memory));
}

/* The rows are printed directly: cJSON would allocate each number, and print and parse it as a double. */
void route_node_map(struct request *request)
{
    const struct cluster *cluster = request->api->cluster;
    AUTO_FREE char *rows = NULL;
    size_t length;
    FILE *stream = open_memstream(&rows, &length);
    INVARIANT(stream);
    fputc('[', stream);
    for (size_t position = 0; position < view_node_count(cluster); position++) {
        struct node_view node;
        view_node_at(cluster, position, &node);
        if (position > 0)
            fputc(',', stream);
        print_row(stream, &node);
    }
    fputc(']', stream);
    int rc = fclose(stream);
    INVARIANT(rc == 0);

    cJSON *body = cJSON_CreateObject();
    render_item(body, "columns", cJSON_CreateStringArray(columns, COUNT_OF(columns)));
    render_item(body, "nodes", cJSON_CreateRaw(rows));
    reply_json(request, MHD_HTTP_OK, body);
}
