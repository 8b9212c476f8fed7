/* The files that an operator edits or copies: both daemons' configurations, the join file, and YARN's XML. */
#include <unistd.h>

#include "agent/daemon/settings.h"
#include "allocator/config/describe.h"
#include "allocator/config/yarn_import.h"
#include "proto/keys.h"
#include "tests/fuzz/fuzz.h"

static void read_as_allocator(const char *path)
{
    struct allocator_config config;
    struct err err;
    if (config_read(path, &config, &err) < 0)
        return;
    AUTO_JSON cJSON *description = config_describe(&config);
    FILE *nowhere = fopen("/dev/null", "w");
    INVARIANT(nowhere);
    config_print(description, nowhere);
    fclose(nowhere);

    struct cluster *cluster = fuzz_cluster_create();
    INVARIANT(cluster_configure(cluster, &config.cluster, &err) == 0);
    fuzz_cluster_add_node(cluster);
    cluster_submit(cluster, &(struct job_spec){.user = "ann", .count = 6}, &(uint64_t){0}, &err);
    cluster_submit(cluster, &(struct job_spec){.user = "bob", .count = 2, .master = true}, &(uint64_t){0},
                   &err);
    cluster_tick(cluster);
    fuzz_cluster_settle(cluster);
    cluster_destroy(cluster);
    cluster_config_free(&config.cluster);
}

static void read_as_agent(char *path)
{
    char *arguments[] = {"sublet-agent", "--config", path, NULL};
    struct agent_settings settings;
    if (agent_settings_read(3, arguments, &settings, &(struct err){0}) == 0)
        fuzz_check_sendable(&(struct message){.kind = MESSAGE_HELLO, .hello.node = &settings.node});
}

/* Whatever the import prints is a good configuration. */
static void read_as_yarns(const char *path)
{
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length), *nowhere = fopen("/dev/null", "w");
    INVARIANT(out && nowhere);
    struct err err;
    int rc = yarn_import(path, out, nowhere, &err);
    fclose(out);
    fclose(nowhere);
    if (rc < 0)
        return;
    struct fuzz_file file = fuzz_file_create((const uint8_t *)text, length);
    struct allocator_config config;
    INVARIANT(config_read(file.path, &config, &err) == 0);
    cluster_config_free(&config.cluster);
    close(file.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_file file = fuzz_file_create(data, size);
    read_as_allocator(file.path);
    read_as_agent(file.path);
    read_as_yarns(file.path);
    join_key_read(file.path, &(struct join_key){0}, &(struct err){0});
    close(file.fd);
    return 0;
}
