/* sublet-agent: runs containers on one host and lends what they leave idle. */
#include "agent/daemon/daemon.h"

enum { EXIT_USAGE = 2 };

static int fail(int status, const struct err *err)
{
    AUTO_FREE char *message = text_printable(err->message);
    fprintf(stderr, "sublet-agent: %s\n%s", message,
            status == EXIT_USAGE ? "See sublet-agent --help.\n" : "");
    return status;
}

int main(int argc, char **argv)
{
    struct agent_settings settings;
    struct err err;
    if (agent_settings_read(argc, argv, &settings, &err) < 0)
        return fail(EXIT_USAGE, &err);
    if (settings.wants_help)
        agent_settings_print_help(stdout);
    else if (settings.wants_version)
        puts("sublet-agent " SUBLET_VERSION);
    else if (agent_daemon_run(&settings, argc, argv, &err) < 0)
        return fail(EXIT_FAILURE, &err);
    return EXIT_SUCCESS;
}
