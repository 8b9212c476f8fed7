/* Strict JSON, and messages through the codec. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "proto/codec.h"

#define ID "\"id\":[7,0,1]"

static void messages_survive_a_round_trip(void **state)
{
    (void)state;
    const char *texts[] = {
        "{\"kind\":\"hello\",\"node\":{\"name\":\"n\",\"capacity\":{\"countables\":[[\"gpu\",2]]},\"labels\":"
        "[\"a\"],\"lend\":\"on\"},\"attempts\":[{" ID ",\"pid\":9}]}",
        "{\"kind\":\"report\",\"pressure\":true,\"lendable\":[-5,281474976710656],\"usages\":[[[7,0,1],[3,4]]"
        "]}",
        "{\"kind\":\"started\"," ID ",\"pid\":9}",
        "{\"kind\":\"ended\"," ID ",\"end\":{\"reason\":\"evicted\",\"exit_code\":-1,\"detail\":\"é\"}}",
        "{\"kind\":\"starved\"," ID "}",
        "{\"kind\":\"output\",\"request\":3,\"stderr\":\"AP8=\"}",
        "{\"kind\":\"health\",\"problem\":\"no disk\"}",
        "{\"kind\":\"input_taken\",\"request\":3,\"offset\":5,\"closed\":true}",
        "{\"kind\":\"welcome\"}",
        "{\"kind\":\"refused\",\"cause\":\"no\"}",
        "{\"kind\":\"launch\"," ID ",\"user\":\"_apt\",\"arguments\":[\"sh\",\"\"],\"directory\":\"/\"}",
        "{\"kind\":\"reclass\"," ID ",\"borrower\":true}",
        "{\"kind\":\"stop\"," ID ",\"reason\":\"cancelled\"}",
        "{\"kind\":\"forget\"," ID "}",
        "{\"kind\":\"read_output\"," ID ",\"stdout\":5}",
        "{\"kind\":\"signal\"," ID ",\"number\":10}",
        "{\"kind\":\"limit\"," ID ",\"time_limit_ms\":5000}",
        "{\"kind\":\"input\"," ID ",\"offset\":5,\"bytes\":\"AP8=\",\"end\":true}",
    };
    assert_int_equal(COUNT_OF(texts), MESSAGE_KIND_COUNT);
    for (size_t kind = 0; kind < COUNT_OF(texts); kind++) {
        struct decoded_message decoded;
        assert_int_equal(message_decode(texts[kind], strlen(texts[kind]), &decoded, &(struct err){0}), 0);
        assert_int_equal(decoded.message.kind, kind);
        AUTO_FREE char *text = message_encode(&decoded.message);
        assert_string_equal(text, texts[kind]);
        decoded_message_free(&decoded);
    }
}

static void errors_name_their_cause(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"{} x", "follows"},
        {"[\"\\u0000\"]", "NUL"},
        {"[\"\\u00zz\"]", "hexadecimal"},
        {"[\"\xff\"]", "UTF-8"},
        {"{\"a\":1,\"a\":1}", "twice"},
        {"[1e999]", "too large"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nested"},
        {"{\"Kind\":\"welcome\"}", "required"},
        {"{\"kind\":\"forget\"}", "'attempt'"},
        {"{\"kind\":\"started\"," ID "}", "'pid'"},
        {"{\"kind\":\"report\",\"peak\":[0,1e18]}", "peak: 'memory_bytes'"},
        {"{\"kind\":\"hello\",\"node\":{\"name\":\"../x\"}}", "'name'"},
        {"{\"kind\":\"launch\"," ID "}", "'arguments'"},
        {"{\"kind\":\"signal\"," ID ",\"number\":64}", "'number'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct err err;
        assert_true(message_decode(cases[i][0], strlen(cases[i][0]), &(struct decoded_message){0}, &err) < 0);
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

static void unknown_fields_are_ignored(void **state)
{
    (void)state;
    const char *text = "{\"kind\":\"forget\",\"id\":[7,0,1,5],\"new\":{}}";
    struct decoded_message decoded;
    assert_int_equal(message_decode(text, strlen(text), &decoded, &(struct err){0}), 0);
    assert_int_equal(decoded.message.forget.job, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_survive_a_round_trip),
        cmocka_unit_test(errors_name_their_cause),
        cmocka_unit_test(unknown_fields_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
