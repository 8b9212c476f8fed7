/* The handshake against the XK vector in vectors.txt of github.com/flynn/noise. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include <sodium.h>

#include "proto/session.h"

static struct key_pair counting_key(int first)
{
    struct key_pair pair;
    for (int i = 0; i < KEY_SIZE; i++)
        pair.secret_key[i] = (uint8_t)(first + i);
    crypto_scalarmult_base(pair.public_key, pair.secret_key);
    return pair;
}

static void assert_hex(const uint8_t *bytes, size_t length, const char *expected)
{
    char hex[256];
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, bytes, length), expected);
}

static void shake_hands(struct noise_handshake ends[2])
{
    const char *expected[] = {
        "358072d6365880d1aeea329adf9121383851ed21a28e3b75e965d0d2cd1662549963aa4003cb0f60f51f7f8b1c0e6a9c",
        "64b101b1d0be5a8704bd078f9895001fc03e8e9f9522f188dd128d9846d4846630166c893dafe95f71d102a8ac640a52",
        ("24a819b832ab7a11dd1464c2baf72f2c49e0665757911662ab11495a5fd4437e0abe01f5c07176e776e02716c4cb98a005e"
         "c"
         "4c884c4dc7500d2d9b99e9670ab3")};
    struct key_pair keys[] = {counting_key(0), counting_key(0x20), counting_key(1), counting_key(0x41)};
    noise_start(&ends[0], "", &keys[0], &keys[1], keys[2].public_key);
    noise_start(&ends[1], "", &keys[2], &keys[3], NULL);
    for (int step = 0; step < 3; step++) {
        uint8_t message[NOISE_OVERHEAD_MAX];
        size_t length = noise_write(&ends[step % 2], NULL, 0, message);
        assert_hex(message, length, expected[step]);
        assert_true(noise_read(&ends[1 - step % 2], message, length, NULL, 0));
    }
}

static void matches_the_published_vector(void **state)
{
    (void)state;
    struct noise_handshake ends[2];
    shake_hands(ends);
    struct noise_keys keys;
    noise_split(&ends[0], &keys);
    uint8_t sealed[31];
    noise_seal(&keys, 0, (const uint8_t *)"yellowsubmarine", 15, sealed);
    assert_hex(sealed, sizeof sealed, "e8b0f2fc220f7edc287a91ba45c76f6da1327405789dc61e31a649f57d6d93");
}

struct captured {
    uint8_t body[256];
    size_t length;
};

static void capture(void *context, const uint8_t *body, size_t length)
{
    struct captured *frame = context;
    memcpy(frame->body, body, frame->length = length);
}

static void altered_and_replayed_frames_are_refused(void **state)
{
    (void)state;
    struct noise_handshake ends[2];
    shake_hands(ends);
    struct session agent, allocator;
    struct captured frame, answer;
    struct decoded_message decoded;
    struct err err;
    session_start(&agent, &ends[0], capture, &frame);
    session_start(&allocator, &ends[1], capture, &answer);
    session_send(&agent, &(struct message){.kind = MESSAGE_REPORT}, 0, &err);
    for (size_t i = 0; i < frame.length; i++) {
        frame.body[i] ^= 1;
        assert_int_equal(session_receive(&allocator, frame.body, frame.length, 0, &decoded, &err),
                         SESSION_REFUSED);
        frame.body[i] ^= 1;
    }
    assert_int_equal(session_receive(&allocator, frame.body, frame.length, 0, &decoded, &err),
                     SESSION_MESSAGE);
    decoded_message_free(&decoded);
    assert_int_equal(session_receive(&allocator, frame.body, frame.length, 0, &decoded, &err),
                     SESSION_REFUSED);
    session_free(&agent);
    session_free(&allocator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_the_published_vector),
        cmocka_unit_test(altered_and_replayed_frames_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
