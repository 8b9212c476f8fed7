/* The keys of the link, and the files that hold them. Files are created atomically, with mode 0600. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "shared/error.h"

enum { KEY_SIZE = 32 };

struct key_pair {
    uint8_t public_key[KEY_SIZE];
    uint8_t secret_key[KEY_SIZE];
};

/* What a host needs to join. It does not let its holder pose as the allocator. */
struct join_key {
    uint8_t allocator_public_key[KEY_SIZE];
    uint8_t secret[KEY_SIZE];
};

struct key_text {
    char text[160];
};

struct allocator_keys {
    struct key_pair identity;
    struct join_key join;
};

/* Reads allocator.key and join.key in an existing state folder, creating whichever is missing. */
int allocator_keys_load(const char *state_directory, struct allocator_keys *keys, struct err *err);
/* Reads agent.key in an existing state folder, creating it if it is missing. */
int agent_key_load(const char *state_directory, struct key_pair *identity, struct err *err);
/* These two give -ENOENT if there is no such file. */
int agent_key_read(const char *state_directory, struct key_pair *identity, struct err *err);
int join_key_read(const char *path, struct join_key *key, struct err *err);
int join_key_read_stream(FILE *file, const char *name, struct join_key *key, struct err *err);
/* The line that its file holds, without the line ending. */
struct key_text join_key_text(const struct join_key *key);

/* Gives `key` a new secret, once that is in the state folder's join.key. The caller frees *path. */
int join_key_replace(const char *state_directory, struct join_key *key, char **path, struct err *err);

/* A fresh key that is stored nowhere. */
void key_pair_generate(struct key_pair *pair);
