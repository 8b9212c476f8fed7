/* Where the allocator is, and connecting to it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "shared/error.h"

#define SYSTEM_SOCKET "/var/lib/sublet/allocator/sublet.sock"
/* Beneath the state folder of `sublet up`. */
#define LOCAL_SOCKET "allocator/sublet.sock"

enum { HOST_SIZE = 256 };

struct endpoint {
    char url[PATH_MAX];         /* For messages. */
    char socket_path[PATH_MAX]; /* Empty for TCP. */
    char host[HOST_SIZE];
    char port[8];
    bool tls;
    char ca_file[PATH_MAX];         /* Empty: SUBLET_CA_FILE, or the system's authorities. */
    char authority[HOST_SIZE + 16]; /* For the Host header. */
};

int endpoint_parse(const char *url, struct endpoint *out, struct err *err);
/* The socket of this user's `sublet up`, if that is running. */
bool endpoint_find_up(struct endpoint *out);
/* The system's socket, or -ENOTCONN. */
int endpoint_find_system(struct endpoint *out, struct err *err);
/* Returns a connected socket that does not block. */
int endpoint_connect(const struct endpoint *endpoint, int64_t deadline_ms, int interrupt_fd, struct err *err);

/* Where `sublet up` keeps its state, or NULL for a user with no home. The caller frees it. */
char *local_state_folder(void);
/* Sublet's folder beneath an XDG variable, or else beneath `fallback` in the home folder. */
char *user_folder(const char *variable, const char *fallback);
