/* sublet replay */
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/local_cluster.h"

static const struct flag flags[] = {
    {"risk", 0, "PERCENT", "How often owners may grow into the offer (default: 1%)"},
    {"series", 0, "OUT.csv", "Also write the offer made at every row"},
    {0},
};

/* It is a program of its own, so that no other command pays for loading its libraries. */
static int replay(struct invocation *call, struct err *err)
{
    AUTO_FREE char *self = own_program(err);
    if (!self)
        return -ENOENT;
    AUTO_FREE char *program = xasprintf("%s/libexec/sublet/sublet-replay", dirname(dirname(self)));
    const char *words[10] = {program};
    size_t count = 1;
    if (flag_given(call, "risk")) {
        words[count++] = "--risk";
        words[count++] = flag_value(call, "risk");
    }
    if (flag_given(call, "series")) {
        words[count++] = "--series";
        words[count++] = flag_value(call, "series");
    }
    if (call->json)
        words[count++] = "--json";
    words[count++] = "--";
    words[count] = call->operands[0];
    signal(SIGPIPE, SIG_DFL);
    execv(program, (char *const *)words);
    return err_errno(err, "run %s", program);
}

const struct subcommand replay_command = {
    .name = "replay",
    .summary = "Show what Sublet would have lent, from a trace of your hosts",
    .operands = "TRACE.csv",
    .details =
        "A trace has the columns time, node, cpu_capacity, cpu_used, memory_capacity and memory_used,\n"
        "in seconds, cores and bytes. A name of - reads standard input. Needs no allocator.",
    .flags = flags,
    .operands_least = 1,
    .operands_most = 1,
    .run = replay,
};
