/* sublet-shim: stays with one container, so that the agent need not. See shim_contract.h. */
#include <unistd.h>

#include "agent/host/shim/clear.h"
#include "agent/host/shim/supervise.h"
#include "agent/host/shim_contract.h"

static const char usage[] = "Usage: sublet-shim run|clear JOB.INDEX.ATTEMPT\n"
                            "Supervises one container. sublet-agent starts it; it is not for use by hand.\n";

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "--help") == 0 || strcmp(mode, "--version") == 0) {
        fputs(strcmp(mode, "--help") == 0 ? usage : "sublet-shim " SUBLET_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    bool run = strcmp(mode, "run") == 0;
    struct attempt_id id;
    if (argc != 3 || (!run && strcmp(mode, "clear") != 0) || !record_name_parse(argv[2], &id)) {
        fputs(usage, stderr);
        return 2;
    }
    closefrom(run ? SHIM_FD_END : SHIM_FD_RECORD + 1);
    struct record record;
    struct err err;
    int rc = chdir("/") < 0 ? err_errno(&err, "enter /") : record_read(SHIM_FD_RECORD, id, &record, &err);
    if (rc < 0) {
        fprintf(stderr, "sublet-shim: %s\n", err.message);
        return EXIT_FAILURE;
    }
    rc = record_write_shim(SHIM_FD_RECORD);
    if (!run)
        clear_orphan(&record);
    else if (rc == 0) /* Otherwise no later agent could find it. */
        supervise(&record);
    record_free(&record);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
