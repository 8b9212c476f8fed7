/* Parsing, printing and resolving HOST:PORT. */
#include "proto/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <uv.h>

#include "shared/text.h"
#include "shared/units.h"

int address_parse(const char *text, struct address *address, struct err *err)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || strchr(colon, ']') || strchr(text, '/'))
        return err_set(err, -EINVAL, "'%s' is not HOST:PORT, like 127.0.0.1:7420 or [::1]:7420", text);
    int64_t port;
    int rc = integer_parse(colon + 1, 1, UINT16_MAX, &port, err);
    if (rc < 0)
        return err_wrap(err, rc, "the port of '%s'", text);

    bool bracketed = text[0] == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - text) - (bracketed ? 2 : 0);
    struct address parsed = {.port = (int)port};
    if (length >= sizeof parsed.host)
        return err_set(err, -EINVAL, "a host's name is longer than the limit of %d bytes", HOST_SIZE - 1);
    memcpy(parsed.host, text + bracketed, length);
    if (!bracketed && strchr(parsed.host, ':'))
        return err_set(err, -EINVAL, "'%s' is ambiguous: put an IPv6 address in brackets, like [::1]:7420",
                       text);
    if (bracketed ? inet_pton(AF_INET6, parsed.host, &(struct in6_addr){0}) != 1
                  : !text_is_name(parsed.host, sizeof parsed.host))
        return err_set(err, -EINVAL, "'%s' is not a host's name or address", parsed.host);
    *address = parsed;
    return 0;
}

struct address_text address_text(const struct address *address)
{
    struct address_text out;
    text_format(out.text, sizeof out.text, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d", address->host,
                address->port);
    return out;
}

int address_resolve(const struct address *address, unsigned turn, struct sockaddr_storage *out,
                    struct err *err)
{
    char port[8];
    text_format(port, sizeof port, "%d", address->port);
    struct addrinfo *found;
    int rc = getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (rc != 0)
        return err_set(err, -EHOSTUNREACH, "cannot resolve '%s': %s", address->host, gai_strerror(rc));

    enum { CHOICES_MAX = 32 };
    const struct addrinfo *choices[CHOICES_MAX] = {found};
    unsigned count = 0;
    for (int ipv4 = 1; ipv4 >= 0; ipv4--)
        for (const struct addrinfo *one = found; one && count < CHOICES_MAX; one = one->ai_next)
            if ((one->ai_family == AF_INET) == ipv4)
                choices[count++] = one;
    const struct addrinfo *chosen = choices[turn % count];
    *out = (struct sockaddr_storage){0};
    memcpy(out, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

struct address address_from_socket(const struct sockaddr_storage *socket_address)
{
    in_port_t port = socket_address->ss_family == AF_INET6
                         ? ((const struct sockaddr_in6 *)socket_address)->sin6_port
                         : ((const struct sockaddr_in *)socket_address)->sin_port;
    struct address address = {.port = ntohs(port)};
    uv_ip_name((const struct sockaddr *)socket_address, address.host, sizeof address.host);
    return address;
}

bool address_is_wildcard(const struct address *numeric)
{
    return strcmp(numeric->host, "0.0.0.0") == 0 || strcmp(numeric->host, "::") == 0;
}

bool address_is_loopback(const struct address *numeric)
{
    return strncmp(numeric->host, "127.", strlen("127.")) == 0 || strcmp(numeric->host, "::1") == 0;
}
