/* What travels as one nanomsg message: a version, a type and a body. Every version keeps that header, and
 * answers a version that it cannot speak with a FRAME_REJECT of its own. */
#pragma once

#include "proto/channel.h"
#include "proto/noise.h"

/* Binds the version into the handshake. */
#define PROTOCOL_PROLOGUE "sublet link 1"

enum {
    PROTOCOL_VERSION = 1,
    FRAME_HEADER_SIZE = 2,
    FRAME_NONCE_SIZE = 8,
    FRAME_BODY_MAX = FRAME_NONCE_SIZE + CHANNEL_PACKET_MAX + NOISE_TAG_SIZE,
    HANDSHAKE_BODY_MAX = NOISE_OVERHEAD_MAX + KEY_SIZE,
};

enum frame_type {
    FRAME_REJECT, /* One byte of enum rejection. Not authenticated: at worst it makes an agent dial again. */
    FRAME_INITIATE, /* The three messages of the handshake. The last holds the join secret. */
    FRAME_RESPOND,
    FRAME_FINISH,
    FRAME_SEALED, /* A nonce, then a channel's packet, encrypted. */
};

enum rejection { REJECT_VERSION, REJECT_KEY, REJECT_NO_SESSION };

struct frame {
    uint8_t version;
    uint8_t type;
    const uint8_t *body;
    size_t length;
};
