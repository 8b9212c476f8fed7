/* HTTPS through sublet-tls, a program of its own so that no local call pays for loading TLS. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "allocator/cli/endpoint.h"

/* Takes over a TCP connection to the endpoint, and returns a socket that carries its plain text. -EPROTO if
 * trying again cannot help, as with a certificate that is not trusted. */
int relay_start(int connection, const struct endpoint *endpoint, int64_t deadline_ms, int interrupt_fd,
                pid_t *relay, struct err *err);
/* Harmless if *relay is 0, which it is afterwards. */
void relay_stop(pid_t *relay);
