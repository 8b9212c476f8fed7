/* The XK handshake on libsodium's primitives. Functions are named for the specification's. */
#include "proto/noise.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

enum { LAST_STEP = 2 };

/* Exactly as long as a hash, so it is the first hash as it stands. */
static const char protocol_name[KEY_SIZE + 1] = "Noise_XK_25519_ChaChaPoly_SHA256";

struct nonce {
    uint8_t bytes[crypto_aead_chacha20poly1305_IETF_NPUBBYTES];
};

static struct nonce nonce_from(uint64_t counter)
{
    struct nonce nonce = {0};
    counter = htole64(counter);
    memcpy(nonce.bytes + 4, &counter, sizeof counter);
    return nonce;
}

static void hkdf(const uint8_t *chaining_key, const uint8_t *input, size_t length, uint8_t *first,
                 uint8_t *second)
{
    uint8_t key[KEY_SIZE], block[KEY_SIZE + 1] = {1};
    crypto_auth_hmacsha256(key, input, length, chaining_key);
    crypto_auth_hmacsha256(first, block, 1, key);
    memcpy(block, first, KEY_SIZE);
    block[KEY_SIZE] = 2;
    crypto_auth_hmacsha256(second, block, sizeof block, key);
    sodium_memzero(key, sizeof key);
    sodium_memzero(block, sizeof block);
}

static void mix_hash(struct noise_handshake *handshake, const uint8_t *data, size_t length)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, handshake->hash, KEY_SIZE);
    crypto_hash_sha256_update(&state, data, length);
    crypto_hash_sha256_final(&state, handshake->hash);
}

/* Mixes in this step's exchange: es, ee or se. Fails for a key of low order. */
static bool mix_key(struct noise_handshake *handshake)
{
    bool own_identity = handshake->step == (handshake->initiator ? LAST_STEP : 0);
    bool remote_identity = handshake->step == (handshake->initiator ? 0 : LAST_STEP);
    uint8_t shared[KEY_SIZE];
    if (crypto_scalarmult(shared,
                          own_identity ? handshake->identity.secret_key : handshake->ephemeral.secret_key,
                          remote_identity ? handshake->remote_identity : handshake->remote_ephemeral) != 0)
        return false;
    hkdf(handshake->chaining_key, shared, sizeof shared, handshake->chaining_key, handshake->key);
    sodium_memzero(shared, sizeof shared);
    handshake->nonce = 0;
    return true;
}

static size_t encrypt_and_hash(struct noise_handshake *handshake, const uint8_t *plain, size_t length,
                               uint8_t *out)
{
    struct nonce nonce = nonce_from(handshake->nonce++);
    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, plain, length, handshake->hash, KEY_SIZE, NULL,
                                              nonce.bytes, handshake->key);
    mix_hash(handshake, out, length + NOISE_TAG_SIZE);
    return length + NOISE_TAG_SIZE;
}

static bool decrypt_and_hash(struct noise_handshake *handshake, const uint8_t *sealed, size_t length,
                             uint8_t *out)
{
    struct nonce nonce = nonce_from(handshake->nonce++);
    int rc = crypto_aead_chacha20poly1305_ietf_decrypt(out, NULL, NULL, sealed, length, handshake->hash,
                                                       KEY_SIZE, nonce.bytes, handshake->key);
    mix_hash(handshake, sealed, length);
    return rc == 0;
}

void noise_start(struct noise_handshake *handshake, const char *prologue, const struct key_pair *identity,
                 const struct key_pair *ephemeral, const uint8_t *responder_key)
{
    *handshake = (struct noise_handshake){
        .initiator = responder_key != NULL, .identity = *identity, .ephemeral = *ephemeral};
    if (responder_key)
        memcpy(handshake->remote_identity, responder_key, KEY_SIZE);
    memcpy(handshake->hash, protocol_name, KEY_SIZE);
    memcpy(handshake->chaining_key, protocol_name, KEY_SIZE);
    mix_hash(handshake, (const uint8_t *)prologue, strlen(prologue));
    mix_hash(handshake, responder_key ? responder_key : identity->public_key, KEY_SIZE);
}

static bool is_turn_to_write(const struct noise_handshake *handshake)
{
    INVARIANT(handshake->step <= LAST_STEP);
    return (handshake->step % 2 == 0) == handshake->initiator;
}

size_t noise_write(struct noise_handshake *handshake, const uint8_t *payload, size_t payload_length,
                   uint8_t *out)
{
    INVARIANT(is_turn_to_write(handshake));
    size_t length = KEY_SIZE;
    if (handshake->step == LAST_STEP) {
        length = encrypt_and_hash(handshake, handshake->identity.public_key, KEY_SIZE, out);
    } else {
        memcpy(out, handshake->ephemeral.public_key, KEY_SIZE);
        mix_hash(handshake, out, KEY_SIZE);
    }
    if (!mix_key(handshake))
        return 0;
    handshake->step++;
    return length + encrypt_and_hash(handshake, payload, payload_length, out + length);
}

bool noise_read(struct noise_handshake *handshake, const uint8_t *message, size_t length, uint8_t *payload,
                size_t payload_length)
{
    INVARIANT(!is_turn_to_write(handshake));
    size_t key_length = handshake->step == LAST_STEP ? KEY_SIZE + NOISE_TAG_SIZE : KEY_SIZE;
    if (length != key_length + payload_length + NOISE_TAG_SIZE)
        return false;
    if (handshake->step != LAST_STEP) {
        memcpy(handshake->remote_ephemeral, message, KEY_SIZE);
        mix_hash(handshake, message, KEY_SIZE);
    } else if (!decrypt_and_hash(handshake, message, key_length, handshake->remote_identity)) {
        return false;
    }
    if (!mix_key(handshake))
        return false;
    handshake->step++;
    return decrypt_and_hash(handshake, message + key_length, length - key_length, payload);
}

void noise_split(struct noise_handshake *handshake, struct noise_keys *keys)
{
    INVARIANT(handshake->step > LAST_STEP);
    hkdf(handshake->chaining_key, NULL, 0, handshake->initiator ? keys->send : keys->receive,
         handshake->initiator ? keys->receive : keys->send);
    sodium_memzero(handshake, sizeof *handshake);
}

void noise_seal(const struct noise_keys *keys, uint64_t nonce, const uint8_t *plain, size_t length,
                uint8_t *out)
{
    struct nonce padded = nonce_from(nonce);
    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, plain, length, NULL, 0, NULL, padded.bytes,
                                              keys->send);
}

bool noise_open(const struct noise_keys *keys, uint64_t nonce, const uint8_t *sealed, size_t length,
                uint8_t *out)
{
    struct nonce padded = nonce_from(nonce);
    return crypto_aead_chacha20poly1305_ietf_decrypt(out, NULL, NULL, sealed, length, NULL, 0, padded.bytes,
                                                     keys->receive) == 0;
}
