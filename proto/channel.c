/* A packet is a type, a sequence number, the count of segments received, and then a segment's bytes. */
#include "proto/channel.h"

#include <endian.h>
#include <errno.h>
#include <utlist.h>

enum {
    SEGMENT_OVERHEAD = 64, /* The headers of all layers, so that small segments fill the window too. */
    ANSWER_MS = 2500,      /* Acknowledges every third report: a send costs more than the report did. */
    ASK_AGAIN_MS = 500,
};

enum packet_type {
    PACKET_ACK,    /* Its sequence number is that of the next segment, as is RESEND's. */
    PACKET_RESEND, /* An ack that asks for everything after it again. */
    PACKET_PART,
    PACKET_LAST, /* Completes a message. */
    PACKET_GOODBYE,
    PACKET_TYPE_COUNT,
};

struct segment {
    struct segment *prev, *next;
    enum packet_type type;
    size_t length;
    uint8_t bytes[];
};

static size_t cost(size_t length)
{
    return length + SEGMENT_OVERHEAD;
}

static void transmit(struct channel *channel, enum packet_type type, uint64_t sequence,
                     const struct segment *segment, int64_t now_ms)
{
    uint8_t packet[CHANNEL_PACKET_MAX];
    uint64_t numbers[] = {htobe64(sequence), htobe64(channel->received)};
    packet[0] = (uint8_t)type;
    uint8_t *end = mempcpy(packet + 1, numbers, sizeof numbers);
    if (segment)
        end = mempcpy(end, segment->bytes, segment->length);
    channel->transmitted_ms = now_ms;
    channel->unacknowledged_bytes = 0;
    channel->transmit(channel->context, packet, (size_t)(end - packet));
}

static void fill_window(struct channel *channel, int64_t now_ms)
{
    while (channel->unsent && channel->flying_bytes + cost(channel->unsent->length) <= CHANNEL_WINDOW_BYTES) {
        const struct segment *segment = channel->unsent;
        channel->unsent = segment->next;
        channel->flying_bytes += cost(segment->length);
        transmit(channel, segment->type, channel->sent++, segment, now_ms);
    }
}

static void resend(struct channel *channel, int64_t now_ms)
{
    uint64_t sequence = channel->acknowledged;
    for (const struct segment *segment = channel->queue; segment != channel->unsent; segment = segment->next)
        transmit(channel, segment->type, sequence++, segment, now_ms);
}

static void enqueue(struct channel *channel, enum packet_type type, const char *bytes, size_t length)
{
    struct segment *segment = xcalloc(1, sizeof *segment + length);
    segment->type = type;
    segment->length = length;
    memcpy(segment->bytes, bytes, length);
    DL_APPEND(channel->queue, segment);
    channel->backlog_bytes += cost(length);
    if (!channel->unsent)
        channel->unsent = segment;
}

static size_t drop_first(struct channel *channel)
{
    struct segment *segment = channel->queue;
    size_t freed = cost(segment->length);
    DL_DELETE(channel->queue, segment);
    free(segment);
    channel->backlog_bytes -= freed;
    return freed;
}

void channel_free(struct channel *channel)
{
    while (channel->queue)
        drop_first(channel);
    free(channel->partial);
    *channel = (struct channel){0};
}

int channel_send(struct channel *channel, const char *message, size_t length, int64_t now_ms, struct err *err)
{
    if (length > MESSAGE_BYTES_MAX)
        return err_set(err, -EMSGSIZE, "a message of %zu bytes is above the limit of %d", length,
                       MESSAGE_BYTES_MAX);
    if (channel->backlog_bytes + length > CHANNEL_BACKLOG_MAX)
        return err_set(err, -ENOBUFS, "the peer is more than the limit of %d bytes behind",
                       CHANNEL_BACKLOG_MAX);
    for (; length > CHANNEL_CHUNK_MAX; message += CHANNEL_CHUNK_MAX, length -= CHANNEL_CHUNK_MAX)
        enqueue(channel, PACKET_PART, message, CHANNEL_CHUNK_MAX);
    enqueue(channel, PACKET_LAST, message, length);
    fill_window(channel, now_ms);
    return 0;
}

void channel_say_goodbye(struct channel *channel, int64_t now_ms)
{
    enqueue(channel, PACKET_GOODBYE, "", 0);
    fill_window(channel, now_ms);
}

void channel_acknowledge(struct channel *channel, int64_t now_ms)
{
    transmit(channel, PACKET_ACK, channel->sent, NULL, now_ms);
}

void channel_keep_alive(struct channel *channel, int64_t now_ms)
{
    if (now_ms - channel->transmitted_ms >= CHANNEL_KEEPALIVE_MS)
        channel_acknowledge(channel, now_ms);
}

static int take_segment(struct channel *channel, enum packet_type type, const uint8_t *bytes, size_t length,
                        struct delivery *delivery, struct err *err)
{
    size_t total = channel->partial_length + length;
    if (total > MESSAGE_BYTES_MAX)
        return err_set(err, -EMSGSIZE, "a message is above the limit of %d bytes", MESSAGE_BYTES_MAX);
    channel->received++;
    channel->unacknowledged_bytes += cost(length);
    channel->ask_again_ms = 0;
    if (type == PACKET_GOODBYE) {
        delivery->goodbye = true;
        return 0;
    }
    if (total >= channel->partial_capacity) {
        channel->partial_capacity = (type == PACKET_LAST ? total : 2 * total) + 1;
        channel->partial = xreallocarray(channel->partial, channel->partial_capacity, 1);
    }
    memcpy(channel->partial + channel->partial_length, bytes, length);
    channel->partial_length = total;
    if (type == PACKET_LAST) {
        *delivery = (struct delivery){.message = channel->partial, .length = total};
        channel->partial = NULL;
        channel->partial_length = channel->partial_capacity = 0;
    }
    return 0;
}

int channel_receive(struct channel *channel, const uint8_t *packet, size_t length, int64_t now_ms,
                    struct delivery *delivery, struct err *err)
{
    *delivery = (struct delivery){0};
    if (length < CHANNEL_HEADER_SIZE || packet[0] >= PACKET_TYPE_COUNT)
        return err_set(err, -EPROTO, "a packet is malformed");
    enum packet_type type = packet[0];
    uint64_t numbers[2];
    memcpy(numbers, packet + 1, sizeof numbers);
    uint64_t sequence = be64toh(numbers[0]), acknowledged = be64toh(numbers[1]);
    if (acknowledged > channel->sent)
        return err_set(err, -EPROTO, "a packet acknowledges what was never sent");

    if (type >= PACKET_PART && sequence == channel->received) {
        int rc = take_segment(channel, type, packet + CHANNEL_HEADER_SIZE, length - CHANNEL_HEADER_SIZE,
                              delivery, err);
        if (rc < 0)
            return rc;
    }
    for (; channel->acknowledged < acknowledged; channel->acknowledged++)
        channel->flying_bytes -= drop_first(channel);
    if (type == PACKET_RESEND && acknowledged == channel->acknowledged)
        resend(channel, now_ms);
    fill_window(channel, now_ms);

    if (sequence > channel->received && now_ms >= channel->ask_again_ms) {
        channel->ask_again_ms = now_ms + ASK_AGAIN_MS;
        transmit(channel, PACKET_RESEND, channel->sent, NULL, now_ms);
    } else if (delivery->goodbye || channel->unacknowledged_bytes >= CHANNEL_CHUNK_MAX ||
               now_ms - channel->transmitted_ms >= ANSWER_MS) {
        channel_acknowledge(channel, now_ms);
    }
    return 0;
}
