/* sublet-config, which `sublet config` runs. Exits with 0 for a good file, 1 for a bad one, and 2 for a bad
 * command line. */
#include <getopt.h>

#include "allocator/config/describe.h"
#include "allocator/config/keys.h"
#include "allocator/config/yarn_import.h"

static const char usage[] =
    "Usage: sublet config check FILE [--json]\n"
    "       sublet config import-yarn FILE\n"
    "\n"
    "check reads an allocator's configuration, and prints what it understood or the first error.\n"
    "import-yarn prints the configuration that matches YARN's capacity-scheduler.xml.\n";

static int fail(const struct err *err)
{
    AUTO_FREE char *cause = text_printable(err->message);
    fprintf(stderr, "%s\n", cause);
    return 1;
}

static int import(const char *path)
{
    struct err err;
    if (yarn_import(path, stdout, stderr, &err) < 0)
        return fail(&err);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    err_errno(&err, "write the configuration");
    return fail(&err);
}

static int check(const char *path, bool json)
{
    struct allocator_config config;
    struct err err;
    if (config_read(path, &config, &err) < 0)
        return fail(&err);
    AUTO_JSON cJSON *description = config_describe(&config);
    cluster_config_free(&config.cluster);
    if (json) {
        AUTO_FREE char *text = cJSON_PrintUnformatted(description);
        puts(text);
    } else {
        config_print(description, stdout);
    }
    return fflush(stdout) == 0 ? 0 : 1;
}

/* For packaging/update-reference. */
static int list_keys(void)
{
    for (const struct key *key = top_keys; key->name; key++)
        printf("top %s\n", key->name);
    for (const struct key *key = queue_keys; key->name; key++)
        printf("queue %s\n", key->name);
    return 0;
}

int main(int count, char **arguments)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    bool json = false;
    int flag;
    while ((flag = getopt_long(count, arguments, "h", flags, NULL)) == 'j')
        json = true;
    if (flag == 'h' || flag == 'V') {
        fputs(flag == 'h' ? usage : "sublet-config " SUBLET_VERSION "\n", stdout);
        return 0;
    }
    if (count == 2 && strcmp(arguments[1], "keys") == 0)
        return list_keys();
    if (flag == -1 && count - optind == 2 && !json && strcmp(arguments[optind], "import-yarn") == 0)
        return import(arguments[optind + 1]);
    if (flag != -1 || count - optind != 2 || strcmp(arguments[optind], "check") != 0) {
        fputs(usage, stderr);
        return 2;
    }
    return check(arguments[optind + 1], json);
}
