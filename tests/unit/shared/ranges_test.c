/* The indexes of array jobs: their text, their positions and their limits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "shared/array.h"
#include "shared/ranges.h"
#include "shared/text.h"

static void text_is_read_as_people_write_it(void **state)
{
    (void)state;
    static const struct {
        const char *typed, *printed;
        uint32_t size, max_parallel;
    } cases[] = {
        {"0", "0", 1, 0},
        {"1-1000:2,7%50", "1-999:2", 500, 50},
        {" 9 , 1 - 3 % 2\r\n", "1-3,9", 4, 2},
        {"1-9:2,2-10:2", "1-10", 10, 0},
        {"007-010", "7-10", 4, 0},
        {"5-6:9", "5", 1, 0},
        {"1-10000000", "1-10000000", 10000000, 0},
        {"0-2147483647:2147483647", "0-2147483647:2147483647", 2, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ranges ranges;
        uint32_t max_parallel;
        struct err err;
        assert_int_equal(ranges_parse(cases[i].typed, &ranges, &max_parallel, &err), 0);
        AUTO_FREE char *printed = ranges_text(&ranges);
        assert_string_equal(printed, cases[i].printed);
        assert_int_equal(ranges_size(&ranges), cases[i].size);
        assert_int_equal(max_parallel, cases[i].max_parallel);
        ranges_free(&ranges);
    }
}

static void assert_refused(const char *text, const char *cause)
{
    struct ranges ranges = {0};
    uint32_t max_parallel;
    struct err err;
    assert_true(ranges_parse(text, &ranges, &max_parallel, &err) < 0);
    assert_null(ranges.items);
    if (!strstr(err.message, cause))
        fail_msg("%s", err.message);
}

static void a_refusal_names_its_cause(void **state)
{
    (void)state;
    assert_refused("", "write it like");
    assert_refused("1,", "write it like");
    assert_refused("-1", "write it like");
    assert_refused("1..5", "'..5' does not belong");
    assert_refused("5-1", "backwards");
    assert_refused("1-5:0", "step");
    assert_refused("1-5%0", "nothing would ever run");
    assert_refused("99999999999999999999999", "above the limit");
    assert_refused("0-10000000", "10000001 indexes");
    assert_refused("1-200000,5", "overlap");
    assert_refused("0-30000:3,1-30000:3", "overlapping ranges make more");
    char many[8 * RANGES_MAX] = "0";
    for (int i = 1; i <= RANGES_MAX; i++)
        text_append(many, sizeof many, ",%d", i);
    assert_refused(many, "1000 ranges");
}

static void random_lists_agree_with_a_plain_set(void **state)
{
    (void)state;
    enum { SPAN = 200 };
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        bool named[SPAN + 1] = {0};
        char text[128] = "";
        for (int parts = 1 + rand_r(&seed) % 5; parts > 0; parts--) {
            int first = rand_r(&seed) % 160, last = first + rand_r(&seed) % 40, step = 1 + rand_r(&seed) % 5;
            text_append(text, sizeof text, "%d-%d:%d%s", first, last, step, parts > 1 ? "," : "");
            for (int value = first; value <= last; value += step)
                named[value] = true;
        }
        struct ranges parsed, reread;
        uint32_t max_parallel, position = 0;
        struct err err;
        assert_int_equal(ranges_parse(text, &parsed, &max_parallel, &err), 0);
        AUTO_FREE char *printed = ranges_text(&parsed);
        assert_int_equal(ranges_parse(printed, &reread, &max_parallel, &err), 0);
        struct ranges ranges = ranges_copy(&reread);
        for (uint32_t value = 0; value <= SPAN; value++) {
            assert_int_equal(ranges_contain(&ranges, value), named[value]);
            assert_int_equal(ranges_rank(&ranges, value), position);
            if (named[value])
                assert_int_equal(ranges_value_at(&parsed, position++), value);
        }
        assert_int_equal(ranges_size(&ranges), position);
        ranges_free(&parsed);
        ranges_free(&reread);
        ranges_free(&ranges);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_read_as_people_write_it),
        cmocka_unit_test(a_refusal_names_its_cause),
        cmocka_unit_test(random_lists_agree_with_a_plain_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
