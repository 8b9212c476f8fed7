#include "agent/daemon/probe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "proto/address.h"
#include "proto/link.h"

struct probe {
    struct link_client *link;
    int rc;
    struct err *err;
};

static void on_up(void *context)
{
    const struct probe *probe = context;
    link_client_stop(probe->link);
}

static void on_failure(void *context, int rc, const char *cause)
{
    struct probe *probe = context;
    probe->rc = err_set(probe->err, rc, "%s", cause);
    link_client_stop(probe->link);
}

static int probe_address(const char *numeric, const struct key_pair *identity, const struct join_key *join,
                         struct err *err)
{
    uv_loop_t loop;
    int rc = uv_loop_init(&loop);
    if (rc < 0)
        return err_set(err, rc, "cannot start the event loop: %s", uv_strerror(rc));
    struct probe probe = {.err = err};
    struct link_client_options options = {.allocator = numeric,
                                          .identity = identity,
                                          .join = join,
                                          .context = &probe,
                                          .on_up = on_up,
                                          .on_failure = on_failure};
    rc = link_client_start(&loop, &options, &probe.link, err);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return rc < 0 ? rc : probe.rc;
}

int probe_allocator(const char *allocator, const struct key_pair *identity, const struct join_key *join,
                    struct err *err)
{
    struct address written;
    int rc = address_parse(allocator, &written, err);
    if (rc < 0)
        return rc;
    struct sockaddr_storage first, next;
    if ((rc = address_resolve(&written, 0, &first, err)) < 0)
        return rc;
    next = first;
    for (unsigned turn = 1;; turn++) {
        struct address numeric = address_from_socket(&next);
        rc = probe_address(address_text(&numeric).text, identity, join, err);
        if (rc != -EHOSTUNREACH || address_resolve(&written, turn, &next, err) < 0 ||
            memcmp(&next, &first, sizeof next) == 0)
            return rc;
    }
}

const char *probe_advice(int rc)
{
    if (rc == -EKEYREJECTED)
        return "Run 'sublet invite' on the head node, and here the command that it prints.";
    if (rc == -EPROTONOSUPPORT)
        return "Install the same release on both; --version shows what each has.";
    return "See that the allocator runs, that its listen address is not loopback, and that no firewall "
           "closes "
           "the port.";
}
