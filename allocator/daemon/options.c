/* Reads the flags, and refuses a bad one before anything is created. */
#include "allocator/daemon/options.h"

#include <errno.h>
#include <getopt.h>
#include <stddef.h>

#include "proto/address.h"

#define DEFAULT_LISTEN "127.0.0.1:7420"
#define DEFAULT_HTTP "127.0.0.1:7421"

const char options_help[] =
    "Usage: sublet-allocator --state DIR [--config FILE] [--listen ADDR:PORT] [--http ADDR:PORT]\n"
    "\n"
    "Keeps a Sublet cluster's jobs and decides where they run. Stays in the foreground\n"
    "and logs to standard error.\n"
    "\n"
    "  --state DIR         Holds the database, join.key, admin.token and sublet.sock.\n"
    "                      Created if it is missing.\n"
    "  --config FILE       Settings; flags win. SIGHUP reads the file again.\n"
    "  --listen ADDR:PORT  Where agents connect (default " DEFAULT_LISTEN ").\n"
    "  --http ADDR:PORT    Where HTTP is served (default " DEFAULT_HTTP ").\n"
    "  --no-own-jobs       Run no job as this process's user, for a system account.\n"
    "  --help, --version\n"
    "\n"
    "SIGTERM or SIGINT stops it and leaves containers running.\n";

static int check_address(const char *flag, const char *text, struct err *err)
{
    int rc = text ? address_parse(text, &(struct address){0}, err) : 0;
    return rc < 0 ? err_wrap(err, rc, "%s", flag) : 0;
}

static int check(const struct options *options, struct err *err)
{
    if (!options->state || !*options->state)
        return err_set(err, -EINVAL, "--state DIR is required");
    int rc = check_address("--listen", options->listen, err);
    return rc < 0 ? rc : check_address("--http", options->http, err);
}

int options_parse(int count, char **arguments, struct options *out, struct err *err)
{
    static const struct option flags[] = {
        {"state", required_argument, NULL, 's'},  {"config", required_argument, NULL, 'c'},
        {"listen", required_argument, NULL, 'l'}, {"http", required_argument, NULL, 'w'},
        {"no-own-jobs", no_argument, NULL, 'o'},  {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},      {0},
    };
    *out = (struct options){0};
    for (int flag, at = optind; (flag = getopt_long(count, arguments, "+:h", flags, NULL)) != -1;
         at = optind) {
        switch (flag) {
        case 's':
            out->state = optarg;
            break;
        case 'c':
            out->config = optarg;
            break;
        case 'l':
            out->listen = optarg;
            out->listen_is_flag = true;
            break;
        case 'w':
            out->http = optarg;
            break;
        case 'o':
            out->no_own_jobs = true;
            break;
        case 'h':
            out->action = ACTION_HELP;
            return 0;
        case 'V':
            out->action = ACTION_VERSION;
            return 0;
        case ':':
            return err_set(err, -EINVAL, "%s needs a value", arguments[at]);
        default:
            return err_set(err, -EINVAL, "unknown option '%s'", arguments[at]);
        }
    }
    if (optind < count)
        return err_set(err, -EINVAL, "unexpected argument '%s'", arguments[optind]);
    return check(out, err);
}

int options_complete(struct options *options, struct err *err)
{
    if (options->config) {
        struct allocator_config config;
        int rc = config_read(options->config, &config, err);
        if (rc < 0)
            return rc;
        options->configured = config.addresses;
        cluster_config_free(&config.cluster);
    }
    if (!options->listen)
        options->listen = options->configured.listen[0] ? options->configured.listen : DEFAULT_LISTEN;
    if (!options->http)
        options->http = options->configured.http[0] ? options->configured.http : DEFAULT_HTTP;
    return 0;
}
