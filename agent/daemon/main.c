/* sublet-agent: runs containers on one host and lends what they leave idle. */
#include <signal.h>

#include "agent/daemon/check.h"
#include "agent/daemon/daemon.h"
#include "agent/daemon/join.h"

enum { EXIT_USAGE = 2 };

static int fail(int status, const struct err *err)
{
    AUTO_FREE char *message = text_printable(err->message);
    fprintf(stderr, "sublet-agent: %s\n%s", message,
            status == EXIT_USAGE ? "See sublet-agent --help.\n" : "");
    return status;
}

static int describe(bool wants_help)
{
    if (wants_help)
        agent_settings_print_help(stdout);
    else
        puts("sublet-agent " SUBLET_VERSION);
    return EXIT_SUCCESS;
}

static int join(int argc, char **argv)
{
    struct join_request request;
    struct err err;
    int status = EXIT_SUCCESS;
    if (join_request_read(argc, argv, &request, &err) < 0)
        status = fail(EXIT_USAGE, &err);
    else if (request.wants_help || request.wants_version)
        status = describe(request.wants_help);
    else if (join_run(&request, &err) < 0)
        status = fail(EXIT_FAILURE, &err);
    ARRAY_FREE(&request.assignments);
    return status;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    if (argc > 1 && strcmp(argv[1], "join") == 0)
        return join(argc - 1, argv + 1);
    struct agent_settings settings;
    struct err err;
    if (agent_settings_read(argc, argv, &settings, &err) < 0)
        return fail(EXIT_USAGE, &err);
    if (settings.wants_help || settings.wants_version)
        return describe(settings.wants_help);
    if (settings.wants_check)
        return check_run(&settings) ? EXIT_SUCCESS : EXIT_FAILURE;
    return agent_daemon_run(&settings, argc, argv, &err) < 0 ? fail(EXIT_FAILURE, &err) : EXIT_SUCCESS;
}
