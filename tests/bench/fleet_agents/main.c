/* Plays many agents in one process. Answers each byte on its input, a pipe, with its tally as a line of JSON,
 * and stops at the input's end. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "shared/array.h"
#include "shared/units.h"
#include "tests/bench/fleet_agents/host.h"

enum { SPARE_DESCRIPTORS = 64 };

struct generator {
    struct fleet fleet;
    size_t wanted;
    ARRAY(struct host *) hosts;
    uv_timer_t starter;
    uv_poll_t input;
};

/* A few at a time, so that the loop serves those that have started. */
static void start_some(uv_timer_t *starter)
{
    struct generator *generator = starter->data;
    for (size_t i = 0; i <= generator->wanted / 5000 && generator->hosts.count < generator->wanted; i++) {
        struct host *host = host_start(&generator->fleet, generator->hosts.count);
        ARRAY_PUSH(&generator->hosts, host);
    }
    if (generator->hosts.count == generator->wanted)
        uv_timer_stop(starter);
}

static void on_input(uv_poll_t *input, int status, int events)
{
    (void)status, (void)events;
    struct generator *generator = input->data;
    const struct tally *tally = &generator->fleet.tally;
    if (read(STDIN_FILENO, &(char){0}, 1) == 1) {
        printf("{\"welcomed\": %" PRIu64 ", \"welcomes\": %" PRIu64 ", \"reports\": %" PRIu64
               ", \"starts\": %" PRIu64 ", \"ends\": %" PRIu64 ", \"stops\": %" PRIu64 "}\n",
               tally->welcomed, tally->welcomes, tally->reports, tally->starts, tally->ends, tally->stops);
        fflush(stdout);
        return;
    }
    ARRAY_FOREACH (host, &generator->hosts)
        host_stop(*host);
    ARRAY_FREE(&generator->hosts);
    uv_close((uv_handle_t *)&generator->starter, NULL);
    uv_close((uv_handle_t *)input, NULL);
}

static int allow_descriptors(size_t count, struct err *err)
{
    struct rlimit files;
    INVARIANT(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    if (files.rlim_max < count || setrlimit(RLIMIT_NOFILE, &files) < 0)
        return err_set(err, -EMFILE, "this needs %zu open files: raise 'ulimit -Hn'", count);
    return 0;
}

int main(int count, char **arguments)
{
    if (count != 4) {
        fputs("Usage: fleet_agents COUNT HOST:PORT JOIN_KEY\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct generator generator = {.fleet = {.loop = uv_default_loop(), .allocator = arguments[2]}};
    struct err err;
    int64_t wanted;
    if (integer_parse(arguments[1], 1, 100 * 1000, &wanted, &err) < 0 ||
        address_parse(arguments[2], &(struct address){0}, &err) < 0 ||
        join_key_read(arguments[3], &generator.fleet.join, &err) < 0 ||
        allow_descriptors((size_t)wanted + SPARE_DESCRIPTORS, &err) < 0) {
        fprintf(stderr, "fleet_agents: %s\n", err.message);
        return 1;
    }
    generator.wanted = (size_t)wanted;
    uv_loop_t *loop = generator.fleet.loop;
    uv_timer_init(loop, &generator.starter);
    INVARIANT(uv_poll_init(loop, &generator.input, STDIN_FILENO) == 0);
    generator.starter.data = generator.input.data = &generator;
    uv_timer_start(&generator.starter, start_some, 0, 1);
    uv_poll_start(&generator.input, UV_READABLE, on_input);
    uv_run(loop, UV_RUN_DEFAULT);
    return uv_loop_close(loop) < 0;
}
