/* Messages, once and in order, over packets that may be lost, repeated or reordered. No I/O and no clock.
 *
 * Every packet shows how far its sender has got, so the receiver notices a loss and asks again. Since one
 * side keeps the channel alive and the other answers it, neither needs a timer for retransmission. */
#pragma once

#include "proto/codec.h"

enum {
    CHANNEL_HEADER_SIZE = 17,
    CHANNEL_CHUNK_MAX = 16 * 1024,
    CHANNEL_PACKET_MAX = CHANNEL_HEADER_SIZE + CHANNEL_CHUNK_MAX,
    CHANNEL_WINDOW_BYTES = 64 * 1024, /* nanomsg silently drops beyond about 300 KB outstanding. */
    CHANNEL_BACKLOG_MAX = 128 * 1024 * 1024,
    CHANNEL_KEEPALIVE_MS = 1200, /* Above REPORT_INTERVAL_MS, so that reports alone will do. */
};

struct segment;

/* Zeroed but for these two, it is ready. */
struct channel {
    void (*transmit)(void *context, const uint8_t *packet, size_t length);
    void *context;

    struct segment *queue;  /* Everything not yet acknowledged. */
    struct segment *unsent; /* The first of those that waits for the window. */
    uint64_t acknowledged, sent;
    size_t backlog_bytes, flying_bytes;
    int64_t transmitted_ms;

    uint64_t received;
    size_t unacknowledged_bytes;
    int64_t ask_again_ms;
    char *partial;
    size_t partial_length, partial_capacity;
};

struct delivery {
    char *message; /* NULL if none is complete. The caller frees it. */
    size_t length;
    bool goodbye;
};

void channel_free(struct channel *channel);

/* -EMSGSIZE or -ENOBUFS if the message or the backlog would pass its limit. */
int channel_send(struct channel *channel, const char *message, size_t length, int64_t now_ms,
                 struct err *err);
/* Queues a goodbye behind everything else. */
void channel_say_goodbye(struct channel *channel, int64_t now_ms);
void channel_acknowledge(struct channel *channel, int64_t now_ms);
/* One side calls this a few times a second. */
void channel_keep_alive(struct channel *channel, int64_t now_ms);
/* An error means that the peer broke the rules. */
int channel_receive(struct channel *channel, const uint8_t *packet, size_t length, int64_t now_ms,
                    struct delivery *delivery, struct err *err);

static inline bool channel_is_flushed(const struct channel *channel)
{
    return !channel->queue;
}
