/* Strict JSON, and messages through the codec. */
#include <errno.h>
#include <math.h>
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

static void assert_prints_as_cjson(const cJSON *value)
{
    AUTO_FREE char *ours = json_compact(value), *theirs = cJSON_PrintUnformatted(value);
    assert_string_equal(ours, theirs);
}

static void printing_agrees_with_cjson(void **state)
{
    (void)state;
    AUTO_JSON cJSON *document = cJSON_Parse(
        "{\"a\\n\":[null,true,false,{},[],\"\",\"é\\\"\\\\\\u0001\"],\"b\":{\"c\":[0,0.001,0.0001,-0.05,"
        "10.1,100,999999999999.999,1e12,999999999999999,1e300]}}");
    assert_non_null(document);
    cJSON_AddRawToObject(document, "raw", "[1]");
    cJSON_AddNumberToObject(document, "none", NAN);
    assert_prints_as_cjson(document);
    for (int byte = 1; byte < 256; byte++) {
        const char text[] = {'a', (char)byte, 'z', '\0'};
        AUTO_JSON cJSON *object = cJSON_CreateObject();
        cJSON_AddStringToObject(object, text, text);
        assert_prints_as_cjson(object);
    }
    uint64_t random = 1;
    for (int i = 0; i < 20000; i++) {
        random = random * UINT64_C(6364136223846793005) + 1;
        AUTO_JSON cJSON *number =
            cJSON_CreateNumber((double)((int64_t)random >> i % 64) / (i % 3 ? 1000 : 7));
        assert_prints_as_cjson(number);
    }
}

static void the_scratch_block_is_reused_and_spills_to_the_heap(void **state)
{
    (void)state;
    enum { COUNT = 20000 }; /* Two blocks' worth. */
    uintptr_t addresses[2];
    for (size_t round = 0; round < 2; round++) {
        json_scratch_begin();
        cJSON *list = cJSON_CreateArray();
        for (int i = 0; i < COUNT; i++)
            cJSON_AddItemToArray(list, cJSON_CreateString("any text at all."));
        AUTO_FREE char *text = json_compact(list);
        addresses[round] = (uintptr_t)list;
        cJSON_Delete(list);
        json_scratch_end();
        assert_int_equal(strlen(text), COUNT * strlen("'any text at all.',") + 1);
    }
#ifdef SUBLET_SANITIZED /* ASan has it in quarantine, so it came from the heap. */
    assert_int_not_equal(addresses[0], addresses[1]);
#else
    assert_int_equal(addresses[0], addresses[1]);
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_survive_a_round_trip),
        cmocka_unit_test(errors_name_their_cause),
        cmocka_unit_test(unknown_fields_are_ignored),
        cmocka_unit_test(printing_agrees_with_cjson),
        cmocka_unit_test(the_scratch_block_is_reused_and_spills_to_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
