/* One end of a session after its handshake: messages to sealed frames and back. No I/O and no clock. */
#pragma once

#include "proto/frame.h"

enum { SESSION_SILENCE_MS = 10 * 1000 };

typedef void session_transmit(void *context, const uint8_t *body, size_t length);

/* Must not move once started. */
struct session {
    struct channel channel;
    struct noise_keys keys;
    uint64_t send_nonce, receive_nonce;
    bool is_agent;
    session_transmit *transmit;
    void *context;
};

enum session_event {
    SESSION_ALIVE,   /* A genuine frame that completes nothing. */
    SESSION_MESSAGE, /* The caller frees it. */
    SESSION_GOODBYE,
    /* These three set err. */
    SESSION_SKIPPED, /* A message from a newer version. */
    SESSION_REFUSED, /* A replayed or altered frame, which changed nothing. */
    SESSION_BROKEN,  /* The peer itself broke the rules: end the session. */
};

/* Takes its keys from a finished handshake, which it wipes. */
void session_start(struct session *session, struct noise_handshake *handshake, session_transmit *transmit,
                   void *context);
void session_free(struct session *session);

int session_send(struct session *session, const struct message *message, int64_t now_ms, struct err *err);
enum session_event session_receive(struct session *session, const uint8_t *body, size_t length,
                                   int64_t now_ms, struct decoded_message *decoded, struct err *err);
