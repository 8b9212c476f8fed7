/* A master's two variables. They are added to each launch, so the database never holds them. */
#include "allocator/daemon/master_launch.h"

#include <inttypes.h>
#include <unistd.h>

#include "allocator/daemon/variables.h"
#include "proto/address.h"
#include "shared/log.h"

static int resolve(const char *text, struct address *numeric, struct err *err)
{
    struct address written;
    struct sockaddr_storage resolved;
    int rc = address_parse(text, &written, err);
    if (rc == 0)
        rc = address_resolve(&written, 0, &resolved, err);
    if (rc == 0)
        *numeric = address_from_socket(&resolved);
    return rc;
}

static bool is_ipv6(const struct address *numeric)
{
    return strchr(numeric->host, ':');
}

int master_contact_choose_url(struct master_contact *contact, const struct options *options, struct err *err)
{
    struct address http, agents;
    int rc = resolve(options->http, &http, err);
    if (rc == 0)
        rc = resolve(options->listen, &agents, err);
    if (rc < 0)
        return rc;
    contact->default_is_local = address_is_loopback(&http) && !address_is_loopback(&agents);
    if (address_is_wildcard(&http) && !address_is_wildcard(&agents) && (is_ipv6(&http) || !is_ipv6(&agents)))
        text_copy(http.host, sizeof http.host, agents.host); /* Every node reaches that one. */
    else if (address_is_wildcard(&http) && gethostname(http.host, sizeof http.host) < 0)
        return err_errno(err, "read this host's name");
    text_format(contact->default_url, sizeof contact->default_url, "%s://%s",
                contact->https ? "https" : "http", address_text(&http).text);
    return 0;
}

void master_contact_give(const struct master_contact *contact, const struct job_record *job,
                         struct program *program)
{
    bool advertised = contact->advertised_url[0];
    if (!advertised && contact->default_is_local)
        log_warning("the master of job %" PRIu64 " is sent to %s, which no other host reaches: widen --http, "
                    "or set advertise_url",
                    job->id, contact->default_url);
    variable_set(program, "SUBLET_URL", advertised ? contact->advertised_url : contact->default_url);
    variable_set(program, TOKEN_VARIABLE, master_token_make(&contact->key, job).text);
}
