/* Joins the codec, the channel and the cipher. A nonce travels with its frame because nanomsg may drop some;
 * TCP keeps their order, so a nonce that does not rise is a replay. */
#include "proto/session.h"

#include <endian.h>
#include <errno.h>
#include <sodium.h>

static void seal_packet(void *context, const uint8_t *packet, size_t length)
{
    struct session *session = context;
    uint8_t body[FRAME_BODY_MAX];
    uint64_t nonce = htobe64(session->send_nonce);
    noise_seal(&session->keys, session->send_nonce++, packet, length, mempcpy(body, &nonce, sizeof nonce));
    session->transmit(session->context, body, FRAME_NONCE_SIZE + length + NOISE_TAG_SIZE);
}

void session_start(struct session *session, struct noise_handshake *handshake, session_transmit *transmit,
                   void *context)
{
    *session = (struct session){
        .channel = {.transmit = seal_packet, .context = session},
        .is_agent = handshake->initiator,
        .transmit = transmit,
        .context = context,
    };
    noise_split(handshake, &session->keys);
}

void session_free(struct session *session)
{
    channel_free(&session->channel);
    sodium_memzero(session, sizeof *session);
}

int session_send(struct session *session, const struct message *message, int64_t now_ms, struct err *err)
{
    AUTO_FREE char *text = message_encode(message);
    int rc = channel_send(&session->channel, text, strlen(text), now_ms, err);
    return rc < 0 ? err_wrap(err, rc, "cannot send '%s'", message_kind_name(message->kind)) : 0;
}

static int open_packet(struct session *session, const uint8_t *body, size_t length, uint8_t *packet,
                       struct err *err)
{
    if (length < FRAME_NONCE_SIZE + NOISE_TAG_SIZE || length > FRAME_BODY_MAX)
        return err_set(err, -EBADMSG, "it has an impossible size");
    uint64_t nonce;
    memcpy(&nonce, body, sizeof nonce);
    nonce = be64toh(nonce);
    if (nonce == UINT64_MAX ||
        !noise_open(&session->keys, nonce, body + FRAME_NONCE_SIZE, length - FRAME_NONCE_SIZE, packet))
        return err_set(err, -EBADMSG, "it was altered, or belongs to another session");
    if (nonce < session->receive_nonce)
        return err_set(err, -EBADMSG, "it was replayed");
    session->receive_nonce = nonce + 1;
    return 0;
}

enum session_event session_receive(struct session *session, const uint8_t *body, size_t length,
                                   int64_t now_ms, struct decoded_message *decoded, struct err *err)
{
    uint8_t packet[CHANNEL_PACKET_MAX];
    if (open_packet(session, body, length, packet, err) < 0)
        return SESSION_REFUSED;
    struct delivery delivery;
    length -= FRAME_NONCE_SIZE + NOISE_TAG_SIZE;
    if (channel_receive(&session->channel, packet, length, now_ms, &delivery, err) < 0)
        return SESSION_BROKEN;
    if (!delivery.message)
        return delivery.goodbye ? SESSION_GOODBYE : SESSION_ALIVE;

    int rc = message_decode(delivery.message, delivery.length, decoded, err);
    free(delivery.message);
    if (rc == -ENOMSG)
        return SESSION_SKIPPED;
    if (rc == 0 && (decoded->message.kind >= MESSAGE_WELCOME) != session->is_agent) {
        rc = err_set(err, -EPROTO, "'%s' came from the wrong side", message_kind_name(decoded->message.kind));
        decoded_message_free(decoded);
    }
    if (rc == 0)
        return SESSION_MESSAGE;
    err_wrap(err, rc, "bad message");
    return SESSION_BROKEN;
}
