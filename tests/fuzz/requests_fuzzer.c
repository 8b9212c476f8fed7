/* What callers of the API send. An input that starts with '?' is a query. Any other is a body for each route
 * that takes one, and what decodes goes on to the core. */
#include <sys/socket.h>
#include <unistd.h>

#include "allocator/api/job_request.h"
#include "allocator/api/limits.h"
#include "allocator/api/query.h"
#include "allocator/api/reservation_request.h"
#include "allocator/config/config.h"
#include "allocator/core/view.h"
#include "tests/fuzz/fuzz.h"

static struct cluster *create_cluster(void)
{
    static const char text[] = "queue \"a\" { guarantee = \"50%\" default_for = {\"*\"} }\n"
                               "queue \"r\" { guarantee = \"50%\" reservable = true }\n";
    static struct allocator_config config;
    struct err err;
    if (!config.cluster.node_timeout_ms) {
        struct fuzz_file file = fuzz_file_create(text, sizeof text - 1);
        INVARIANT(config_read(file.path, &config, &err) == 0);
        close(file.fd);
    }
    struct cluster *cluster = fuzz_cluster_create();
    INVARIANT(cluster_configure(cluster, &config.cluster, &err) == 0);
    fuzz_cluster_add_node(cluster);
    return cluster;
}

static void submit(struct cluster *cluster, cJSON *body)
{
    struct job_request request;
    struct err err;
    uint64_t id;
    if (job_request_decode(body, &request, &err) == 0) {
        request.spec.user = "ann";
        if (cluster_submit(cluster, &request.spec, &id, &err) == 0) {
            fuzz_cluster_settle(cluster);
            view_why(cluster, id, &(struct why_view){0});
        }
    }
    job_request_free(&request);
}

static void add_containers(struct cluster *cluster, cJSON *body)
{
    struct job_spec master = {
        .user = "bob", .count = 1, .master = true, .request = {.cpu_milli = 100, .memory_bytes = 1 << 26}};
    struct program program = {.argument_count = 1, .arguments = (char *[]){"true"}};
    struct job_request request;
    struct err err;
    uint64_t id;
    if (job_request_decode_batch(body, &master.request, &program, &request, &err) == 0) {
        INVARIANT(cluster_submit(cluster, &master, &id, &err) == 0);
        cluster_add_containers(cluster, id, request.spec.count, &request.spec.request, &(uint32_t){0}, &err);
    }
    job_request_free(&request);
}

static void reserve(struct cluster *cluster, cJSON *body)
{
    struct reservation_request request;
    struct err err;
    if (reservation_request_decode(body, FUZZ_NOW_S, &request, &err) < 0)
        return;
    struct reservation_spec spec = {.who.user = "ann",
                                    .queue = request.queue,
                                    .terms = request.terms,
                                    .stage_count = request.stage_count,
                                    .stages = request.stages};
    for (int twice = 0; twice < 2; twice++)
        cluster_reserve(cluster, &spec, &(uint64_t){0}, &(struct refusal){0}, &err);
}

static void read_body(const uint8_t *data, size_t size)
{
    static void (*const routes[])(struct cluster *, cJSON *) = {submit, add_containers, reserve};
    AUTO_JSON cJSON *body = NULL;
    if (json_parse((const char *)data, size, size, &body, &(struct err){0}) < 0)
        return;
    struct cluster *cluster = create_cluster();
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        AUTO_JSON cJSON *copy = cJSON_Duplicate(body, true);
        routes[i](cluster, copy);
    }
    fuzz_cluster_settle(cluster);
    cluster_destroy(cluster);
}

static enum MHD_Result on_query(void *context, struct MHD_Connection *connection, const char *path,
                                const char *method, const char *version, const char *data, size_t *length,
                                void **slot)
{
    (void)context, (void)path, (void)method, (void)version, (void)data, (void)slot;
    *length = 0;
    struct request request = {.api = &(struct api){0}, .connection = connection};
    struct page page;
    int64_t wait_ms;
    unsigned states = 0;
    if (query_check_names(&request, "limit, after, order, wait, state") && query_page(&request, &page) &&
        query_wait(&request, &wait_ms) &&
        query_choices(&request, "state", run_state_names, STATE_COUNT, &states)) {
        INVARIANT(!request.response && page.limit > 1 && page.limit <= PAGE_ITEMS_MAX + 1);
        INVARIANT(wait_ms >= 0 && wait_ms <= WAIT_SECONDS_MAX * INT64_C(1000) && states < 1U << STATE_COUNT);
    } else {
        INVARIANT(request.response && request.status == MHD_HTTP_BAD_REQUEST);
        MHD_destroy_response(request.response);
    }
    return MHD_NO;
}

static void read_query(const char *query)
{
    static struct MHD_Daemon *server;
    if (!server)
        server = MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, on_query, NULL, MHD_OPTION_END);
    int ends[2];
    INVARIANT(server && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    dprintf(ends[0], "GET /%s HTTP/1.1\r\nHost: x\r\n\r\n", query);
    shutdown(ends[0], SHUT_WR);
    struct sockaddr peer = {.sa_family = AF_UNIX};
    INVARIANT(MHD_add_connection(server, ends[1], &peer, sizeof peer) == MHD_YES);
    do
        MHD_run(server);
    while (MHD_get_daemon_info(server, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections > 0);
    close(ends[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    if (text[0] == '?')
        read_query(text);
    else
        read_body(data, size);
    return 0;
}
