/* What a new host needs to join: the key, and the addresses by which it may reach the agents' port. */
#include <ifaddrs.h>
#include <linux/if.h>
#include <netinet/in.h>
#include <unistd.h>

#include "allocator/api/render.h"
#include "allocator/api/reply.h"
#include "allocator/api/routes.h"
#include "shared/log.h"

enum { ADDRESSES_OF_A_FAMILY_MAX = 3 }; /* A host of containers can have hundreds. */

static void add_address(cJSON *list, const struct address *address)
{
    cJSON_AddItemToArray(list, cJSON_CreateString(address_text(address).text));
}

static bool reaches_other_hosts(const struct ifaddrs *interface, int family)
{
    const struct sockaddr *address = interface->ifa_addr;
    return address && address->sa_family == family &&
           (interface->ifa_flags & (IFF_LOWER_UP | IFF_LOOPBACK)) == IFF_LOWER_UP &&
           (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr));
}

static void add_interfaces(cJSON *list, int family, int port)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return;
    int count = 0;
    for (const struct ifaddrs *one = interfaces; one && count < ADDRESSES_OF_A_FAMILY_MAX;
         one = one->ifa_next) {
        struct address address = {.port = port};
        if (reaches_other_hosts(one, family) && uv_ip_name(one->ifa_addr, address.host, HOST_SIZE) == 0) {
            add_address(list, &address);
            count++;
        }
    }
    freeifaddrs(interfaces);
}

/* A name goes first, as it outlives an address. The new host may be unable to resolve it. */
static void add_addresses(cJSON *list, const struct invitation *invitation)
{
    const struct address *bound = &invitation->bound;
    if (address_is_wildcard(bound)) {
        struct address named = {.port = bound->port};
        if (gethostname(named.host, HOST_SIZE) == 0 && text_is_name(named.host, HOST_SIZE))
            add_address(list, &named);
        add_interfaces(list, AF_INET, bound->port);
        if (strchr(bound->host, ':'))
            add_interfaces(list, AF_INET6, bound->port);
    } else if (!address_is_loopback(bound)) {
        if (strcmp(invitation->listen, address_text(bound).text) != 0)
            cJSON_AddItemToArray(list, cJSON_CreateString(invitation->listen));
        add_address(list, bound);
    }
}

void route_get_invitation(struct request *request)
{
    if (!request->caller.admin) {
        reply_error(request, ERROR_FORBIDDEN, "only an admin may invite a host, and %s is not one",
                    request->caller.user);
        return;
    }
    const struct api_host *host = &request->api->host;
    struct invitation invitation = host->invitation(host->context);
    log_info("%s read the join key", request->caller.user);
    cJSON *body = cJSON_CreateObject();
    render_text(body, "key", join_key_text(invitation.key).text);
    render_text(body, "listen", address_text(&invitation.bound).text);
    cJSON_AddItemToObject(body, "listen_file",
                          invitation.listen_file ? cJSON_CreateString(invitation.listen_file)
                                                 : cJSON_CreateNull());
    add_addresses(cJSON_AddArrayToObject(body, "addresses"), &invitation);
    reply_json(request, MHD_HTTP_OK, body);
}
