/* HOST:PORT as people write it: 127.0.0.1:7420, [::1]:7420, head.example:7420. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "shared/error.h"

enum { HOST_SIZE = 256 };

struct address {
    char host[HOST_SIZE]; /* A name or a numeric address, without brackets. */
    int port;             /* 1 to 65535. */
};

struct address_text {
    char text[HOST_SIZE + 8];
};

int address_parse(const char *text, struct address *address, struct err *err);
struct address_text address_text(const struct address *address);

/* One of the host's addresses, IPv4 ones first; `turn` counts round them. May block on DNS. */
int address_resolve(const struct address *address, unsigned turn, struct sockaddr_storage *out,
                    struct err *err);
/* The numeric form of a resolved address. */
struct address address_from_socket(const struct sockaddr_storage *socket_address);
/* These two take that form. */
bool address_is_loopback(const struct address *numeric);
bool address_is_wildcard(const struct address *numeric);
