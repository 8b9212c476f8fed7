/* Noise_XK_25519_ChaChaPoly_SHA256 (noiseprotocol.org, revision 34). The initiator knows the responder's key:
 *
 *     -> e, es        <- e, ee        -> s, se */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "proto/keys.h"

enum {
    NOISE_TAG_SIZE = 16,
    NOISE_OVERHEAD_MAX = KEY_SIZE + 2 * NOISE_TAG_SIZE, /* What a handshake message adds to its payload. */
};

struct noise_handshake {
    bool initiator;
    int step; /* Messages done. */
    struct key_pair identity, ephemeral;
    uint8_t remote_identity[KEY_SIZE], remote_ephemeral[KEY_SIZE];
    uint8_t hash[KEY_SIZE], chaining_key[KEY_SIZE], key[KEY_SIZE];
    uint64_t nonce;
};

struct noise_keys {
    uint8_t send[KEY_SIZE], receive[KEY_SIZE];
};

/* `responder_key` is NULL for the responder itself. `ephemeral` must be fresh. */
void noise_start(struct noise_handshake *handshake, const char *prologue, const struct key_pair *identity,
                 const struct key_pair *ephemeral, const uint8_t *responder_key);
/* Writes the next message and gives its length, or 0 if the peer's key is unusable. */
size_t noise_write(struct noise_handshake *handshake, const uint8_t *payload, size_t payload_length,
                   uint8_t *out);
/* Reads the next message, whose payload must have exactly that length. After a failure, discard the state. */
bool noise_read(struct noise_handshake *handshake, const uint8_t *message, size_t length, uint8_t *payload,
                size_t payload_length);
/* After the third message. Wipes the handshake. */
void noise_split(struct noise_handshake *handshake, struct noise_keys *keys);

/* Transport messages. Sealing adds NOISE_TAG_SIZE bytes, and may be done in place. */
void noise_seal(const struct noise_keys *keys, uint64_t nonce, const uint8_t *plain, size_t length,
                uint8_t *out);
bool noise_open(const struct noise_keys *keys, uint64_t nonce, const uint8_t *sealed, size_t length,
                uint8_t *out);
