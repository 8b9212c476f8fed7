/* sublet-allocator. Exits with 0 when asked to stop, 1 if it cannot start, and 2 for a bad command line. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "allocator/daemon/daemon.h"
#include "shared/alloc.h"
#include "shared/log.h"
#include "shared/text.h"

int main(int count, char **arguments)
{
    struct options options;
    struct err err;
    if (options_parse(count, arguments, &options, &err) < 0) {
        AUTO_FREE char *cause = text_printable(err.message);
        fprintf(stderr, "sublet-allocator: %s\nTry 'sublet-allocator --help'.\n", cause);
        return 2;
    }
    if (options.action != ACTION_SERVE) {
        fputs(options.action == ACTION_HELP ? options_help : "sublet-allocator " SUBLET_VERSION "\n", stdout);
        return 0;
    }

    /* A new state folder must let other users reach the socket. Private files ask for their own mode. */
    umask(022);
    /* A closed connection and a limit on file size are errors to handle, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (options_complete(&options, &err) < 0 || daemon_run(&options, &err) < 0) {
        log_error("%s", err.message);
        return 1;
    }
    return 0;
}
