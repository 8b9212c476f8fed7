/* Two channels over a seeded network that loses, repeats and reorders. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "proto/channel.h"

struct packet {
    uint8_t bytes[CHANNEL_PACKET_MAX];
    size_t length;
};
struct path {
    ARRAY(struct packet) packets;
    unsigned seed;
};

static void carry(void *context, const uint8_t *bytes, size_t length)
{
    struct path *path = context;
    int fate = rand_r(&path->seed) % 10;
    for (int copies = fate < 2 ? 0 : fate < 9 ? 1 : 2; copies > 0; copies--) {
        struct packet *packet = ARRAY_ADD(&path->packets);
        memcpy(packet->bytes, bytes, packet->length = length);
    }
}

static void each_message_arrives_once_and_in_order(void **state)
{
    (void)state;
    enum { COUNT = 100, STEP = 601 };
    static char text[COUNT * STEP];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)(i % 251);
    struct path paths[2] = {{.seed = 1}, {.seed = 2}};
    struct channel ends[2] = {{.transmit = carry, .context = &paths[1]},
                              {.transmit = carry, .context = &paths[0]}};
    size_t received[2] = {0};
    struct err err;
    for (size_t i = 0; i < 2 * COUNT; i++)
        assert_int_equal(channel_send(&ends[i % 2], text, i / 2 * STEP, 0, &err), 0);
    for (int64_t now = 0; !channel_is_flushed(&ends[0]) || !channel_is_flushed(&ends[1]); now += 10) {
        assert_true(now < 10000000);
        channel_keep_alive(&ends[0], now);
        int side = (int)(now / 10 % 2);
        struct path *path = &paths[side];
        if (path->packets.count == 0)
            continue;
        struct packet *chosen = &path->packets.items[rand_r(&path->seed) % path->packets.count];
        struct delivery delivery;
        assert_int_equal(channel_receive(&ends[side], chosen->bytes, chosen->length, now, &delivery, &err),
                         0);
        *chosen = path->packets.items[--path->packets.count];
        assert_true(ends[side].flying_bytes <= CHANNEL_WINDOW_BYTES);
        if (!delivery.message)
            continue;
        assert_int_equal(delivery.length, received[side]++ * STEP);
        assert_memory_equal(delivery.message, text, delivery.length);
        free(delivery.message);
    }
    for (int side = 0; side < 2; side++) {
        assert_int_equal(received[side], COUNT);
        ARRAY_FREE(&paths[side].packets);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_message_arrives_once_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
