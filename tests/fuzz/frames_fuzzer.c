/* What a stranger, or a peer with the key, may send on the link. The input is a series of steps: a letter, a
 * byte that gives a length, and that many bytes. */
#include <endian.h>
#include <sodium.h>
#include <sys/param.h>

#include "proto/session.h"
#include "tests/fuzz/fuzz.h"

enum { HANDSHAKE_STEPS = 3, STEP_MS = 300, STEPS_MAX = 64 };

/* Whoever reads each of the handshake's messages, just before it does. Then both ends once it is over. */
struct handshakes {
    struct noise_handshake readers[HANDSHAKE_STEPS], ends[2];
};

static size_t payload_length(size_t step)
{
    return step == HANDSHAKE_STEPS - 1 ? KEY_SIZE : 0;
}

static void shake_hands(struct handshakes *out)
{
    struct key_pair keys[4];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        key_pair_generate(&keys[i]);
    noise_start(&out->ends[0], PROTOCOL_PROLOGUE, &keys[0], &keys[1], keys[2].public_key);
    noise_start(&out->ends[1], PROTOCOL_PROLOGUE, &keys[2], &keys[3], NULL);
    for (size_t step = 0; step < HANDSHAKE_STEPS; step++) {
        uint8_t body[HANDSHAKE_BODY_MAX], secret[KEY_SIZE] = {0};
        struct noise_handshake *reader = &out->ends[1 - step % 2];
        size_t length = noise_write(&out->ends[step % 2], secret, payload_length(step), body);
        out->readers[step] = *reader;
        INVARIANT(noise_read(reader, body, length, secret, payload_length(step)));
    }
}

static void discard(void *context, const uint8_t *body, size_t length)
{
    (void)context, (void)body;
    INVARIANT(length <= FRAME_BODY_MAX);
}

static enum session_event receive(struct session *session, const uint8_t *body, size_t length, int64_t now_ms)
{
    struct decoded_message decoded;
    enum session_event event = session_receive(session, body, length, now_ms, &decoded, &(struct err){0});
    if (event == SESSION_MESSAGE)
        decoded_message_free(&decoded);
    return event;
}

static void receive_sealed(struct session *session, struct session *peer, const uint8_t *packet,
                           size_t length, int64_t now_ms)
{
    uint8_t body[FRAME_BODY_MAX];
    uint64_t nonce = htobe64(peer->send_nonce);
    noise_seal(&peer->keys, peer->send_nonce++, packet, length, mempcpy(body, &nonce, sizeof nonce));
    length += FRAME_NONCE_SIZE + NOISE_TAG_SIZE;
    INVARIANT(receive(session, body, length, now_ms) != SESSION_REFUSED);
    INVARIANT(receive(session, body, length, now_ms) == SESSION_REFUSED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct handshakes made;
    static const char filler[UINT8_MAX * UINT8_MAX];
    if (!made.ends[0].step)
        shake_hands(&made);
    struct handshakes handshakes = made;
    struct session peer, session;
    session_start(&peer, &handshakes.ends[0], discard, NULL);
    session_start(&session, &handshakes.ends[1], discard, NULL);

    for (int64_t step = 0; size >= 2 && step < STEPS_MAX; step++) {
        size_t length = MIN(data[1], size - 2);
        AUTO_FREE uint8_t *bytes = memcpy(xcalloc(MAX(length, 1), 1), data + 2, length);
        if (data[0] >= '1' && data[0] < '1' + HANDSHAKE_STEPS) {
            size_t index = data[0] - '1';
            struct noise_handshake reader = made.readers[index];
            INVARIANT(!noise_read(&reader, bytes, length, (uint8_t[KEY_SIZE]){0}, payload_length(index)));
        } else if (data[0] == 'f') { /* Forged. */
            INVARIANT(receive(&session, bytes, length, step * STEP_MS) == SESSION_REFUSED);
        } else if (data[0] == 's') { /* Something for the peer to acknowledge. */
            channel_send(&session.channel, filler, length * length, step * STEP_MS, &(struct err){0});
        } else {
            receive_sealed(&session, &peer, bytes, length, step * STEP_MS);
        }
        data += 2 + length;
        size -= 2 + length;
    }
    session_free(&peer);
    session_free(&session);
    return 0;
}
