#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/codec.h"
#include "shared/units.h"
#include "tests/checker/checker.h"

enum { PASSES_MAX = 3, DECISIONS_PER_PASS = 8, NODE_SESSION = 1000 * 1000 };

static void expect_success(int rc, const struct err *err)
{
    if (rc < 0)
        fprintf(stderr, "%s\n", err->message);
    INVARIANT(rc == 0);
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(xcalloc(size + 1, 1), data, size);
}

struct fuzz_file fuzz_file_create(const void *data, size_t size)
{
    struct fuzz_file file = {.fd = memfd_create("input", 0)};
    INVARIANT(pwrite(file.fd, data, size, 0) == (ssize_t)size);
    text_format(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

struct cluster *fuzz_cluster_create(void)
{
    return cluster_create((struct cluster_time){1000, FUZZ_NOW_S * 1000});
}

void fuzz_cluster_add_node(struct cluster *cluster)
{
    struct node_description node = {.name = "plain",
                                    .capacity = {4 * MILLI_PER_CPU, 8 * GIB, 1, {{"gpu", 2}}},
                                    .labels = {1, {"ssd"}},
                                    .lend = LEND_ON,
                                    .max_ratio_percent = 400};
    struct message messages[] = {{.kind = MESSAGE_HELLO, .hello.node = &node},
                                 {.kind = MESSAGE_REPORT, .report.lendable = {MILLI_PER_CPU, 2 * GIB}}};
    struct err err;
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        expect_success(
            cluster_receive(cluster, NODE_SESSION, (uint8_t[NODE_KEY_SIZE]){0}, &messages[i], &err), &err);
}

void fuzz_check_sendable(const struct message *message)
{
    AUTO_FREE char *text = message_encode(message);
    struct decoded_message decoded;
    struct err err;
    expect_success(message_decode(text, strlen(text), &decoded, &err), &err);
    AUTO_FREE char *again = message_encode(&decoded.message);
    INVARIANT(strcmp(text, again) == 0);
    decoded_message_free(&decoded);
}

void fuzz_cluster_settle(struct cluster *cluster)
{
    for (int pass = 0; pass < PASSES_MAX && cluster_wants_pass(cluster); pass++)
        cluster_schedule(cluster, DECISIONS_PER_PASS);
    struct err err;
    expect_success(check_books(cluster, &err), &err);
    struct effects effects = cluster_take_effects(cluster);
    ARRAY_FOREACH (command, &effects.commands)
        if (command->message.kind != MESSAGE_LAUNCH) /* The shell adds a launch's program. */
            fuzz_check_sendable(&command->message);
    effects_free(&effects);
}
