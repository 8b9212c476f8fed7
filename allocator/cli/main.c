/* The `sublet` command: reads the command line, runs one command, and turns its result into an exit status.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/help.h"
#include "allocator/cli/terminal.h"

static int dispatch(struct invocation *call, struct err *err)
{
    if (flag_given(call, "version")) {
        puts(call->json ? "{\"version\":\"" SUBLET_VERSION "\"}" : "sublet " SUBLET_VERSION);
        return STATUS_OK;
    }
    if (flag_given(call, "help")) {
        help_print(stdout, call);
        return STATUS_OK;
    }
    if (!call->command) {
        help_print(stderr, call);
        return STATUS_USAGE;
    }
    const char *url = flag_value(call, "url");
    client_init(&call->client, url ? url : getenv("SUBLET_URL"), getenv("SUBLET_TOKEN"));
    int rc = call->command->run(call, err);
    client_close(&call->client);
    return rc;
}

static int report(const struct invocation *call, int rc, const struct err *err)
{
    if (rc == -EPIPE)
        return STATUS_OK;
    note("%s", err->message);
    if (rc != -EINVAL)
        return rc == -ENOTCONN ? STATUS_UNREACHABLE : STATUS_FAILED;
    const char *topic = call->command ? call->command->name : call->group;
    fprintf(stderr, "See 'sublet %s%s--help'.\n", topic ? topic : "", topic ? " " : "");
    return STATUS_USAGE;
}

/* If one of them were closed, a socket would take its number and get what was meant for it. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    struct invocation call = {0};
    struct err err;
    int rc = arguments_parse(argc, argv, &call, &err);
    if (rc == 0)
        rc = dispatch(&call, &err);
    if (rc == STATUS_OK)
        rc = stdout_flush(&err);
    int status = rc < 0 ? report(&call, rc, &err) : rc;
    ARRAY_FREE(&call.flags);
    return status;
}
