/* Asks an allocator whether it would let this host in. No HELLO is sent, so no node is made or replaced. */
#pragma once

#include "proto/keys.h"

/* Tries each address of HOST:PORT once. Fails as link_client_options.on_failure does. */
int probe_allocator(const char *allocator, const struct key_pair *identity, const struct join_key *join,
                    struct err *err);
/* What to do about such a failure. */
const char *probe_advice(int rc);
