/* Resource vectors: their arithmetic, their names and their limits. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "shared/resources.h"

/* The third amount is in the last place, which a short loop would miss. */
#define AMOUNTS(cpu, memory, last) (&(struct resources){{(cpu), (memory), [RESOURCE_KINDS_MAX - 1] = (last)}})

static void assert_amounts(struct resources actual, const struct resources *expected)
{
    assert_memory_equal(&actual, expected, sizeof actual);
}

static void arithmetic_treats_each_resource_alone(void **state)
{
    (void)state;
    struct resources amounts = *AMOUNTS(5, 1, 3);
    resources_add(&amounts, AMOUNTS(1, 2, 4));
    assert_amounts(amounts, AMOUNTS(6, 3, 7));
    resources_subtract(&amounts, AMOUNTS(1, 5, 2));
    assert_amounts(amounts, AMOUNTS(5, -2, 5));
    resources_raise(&amounts, AMOUNTS(4, 0, 8));
    assert_amounts(amounts, AMOUNTS(5, 0, 8));
    resources_cap(&amounts, AMOUNTS(2, 9, 6));
    assert_amounts(amounts, AMOUNTS(2, 0, 6));
    assert_amounts(resources_excess(&amounts, AMOUNTS(1, 4, 2)), AMOUNTS(1, 0, 4));
    assert_true(resources_are_zero(AMOUNTS(0, 0, 0)));
    assert_false(resources_are_zero(AMOUNTS(0, 0, 1)));
}

static void multiples_stop_at_the_largest_number(void **state)
{
    (void)state;
    struct resources sum = *AMOUNTS(1, 0, INT64_MAX - 5);
    resources_add_times(&sum, AMOUNTS(2, INT64_MAX / 2, 2), 3);
    assert_amounts(sum, AMOUNTS(7, INT64_MAX, INT64_MAX));
}

static void only_what_is_asked_for_must_fit(void **state)
{
    (void)state;
    assert_true(resources_fit(AMOUNTS(2, 0, 1), AMOUNTS(2, -9, 1)));
    assert_false(resources_fit(AMOUNTS(2, 0, 2), AMOUNTS(2, 9, 1)));
    assert_int_equal(resources_count_fitting(AMOUNTS(2, 0, 3), AMOUNTS(100, -9, 11)), 3);
    assert_int_equal(resources_count_fitting(AMOUNTS(2, 1, 0), AMOUNTS(100, -9, 0)), 0);
    assert_int_equal(resources_count_fitting(AMOUNTS(0, 0, 0), AMOUNTS(1, 1, 1)), INT64_MAX);
}

static void the_dominant_share_ignores_what_the_whole_lacks(void **state)
{
    (void)state;
    assert_true(resources_dominant_share(AMOUNTS(1, 9, 3), AMOUNTS(2, 0, 4)) == 0.75);
    assert_true(resources_dominant_share(AMOUNTS(1, 1, 1), AMOUNTS(0, 0, 0)) == 0);
}

static void a_spec_survives_the_trip_through_a_vector(void **state)
{
    (void)state;
    struct err err;
    struct resource_spec spec = {0}, back;
    struct resource_names names = {0};
    struct resources amounts;
    assert_int_equal(resource_spec_parse("cpus=0.5,fpga=0,gpu=1,GPU=2", &spec, &err), 0);
    assert_int_equal(resource_names_learn(&names, &spec, &err), 0);
    assert_int_equal(resource_spec_set(&spec, "unknown", 0, &err), 0);
    assert_int_equal(resources_from_spec(&names, &spec, &amounts, &err), 0);
    resources_to_spec(&names, &amounts, &back);
    assert_int_equal(back.cpu_milli, 500);
    assert_int_equal(back.countable_count, 1);
    assert_string_equal(back.countables[0].name, "gpu");
    assert_int_equal(back.countables[0].count, 2);
    assert_string_equal(resources_text(&names, AMOUNTS(0, 0, 0)).text, "nothing");
}

static void a_bad_spec_changes_nothing(void **state)
{
    (void)state;
    const char *texts[] = {"cpus=9,gpu", "cpus=9,gpu=-1", "cpus=9,gpu=1.5", "cpus=9,=1", "cpus=9,a b=1"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct resource_spec spec = {.cpu_milli = 1};
        assert_true(resource_spec_parse(texts[i], &spec, &(struct err){0}) < 0);
        assert_int_equal(spec.cpu_milli, 1);
        assert_int_equal(spec.countable_count, 0);
    }
}

static void countable_resources_are_limited(void **state)
{
    (void)state;
    struct err err;
    struct resource_spec full = {0}, other = {0};
    for (int i = 0; i < COUNTABLES_MAX; i++)
        assert_int_equal(resource_spec_set(&full, (char[]){'r', (char)('a' + i), '\0'}, 1, &err), 0);
    assert_int_equal(resource_spec_set(&full, "ra", 2, &err), 0);
    assert_int_equal(resource_spec_set(&full, "gpu", 1, &err), -E2BIG);

    struct resource_names names = {0};
    assert_int_equal(resource_spec_set(&other, "gpu", 1, &err), 0);
    assert_int_equal(resource_names_learn(&names, &other, &err), 0);
    assert_int_equal(resource_names_learn(&names, &full, &err), -E2BIG);
    assert_non_null(strstr(err.message, "limit of 14"));
    assert_int_equal(resource_kind_count(&names), RESOURCE_FIRST_COUNTABLE + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_treats_each_resource_alone),
        cmocka_unit_test(multiples_stop_at_the_largest_number),
        cmocka_unit_test(only_what_is_asked_for_must_fit),
        cmocka_unit_test(the_dominant_share_ignores_what_the_whole_lacks),
        cmocka_unit_test(a_spec_survives_the_trip_through_a_vector),
        cmocka_unit_test(a_bad_spec_changes_nothing),
        cmocka_unit_test(countable_resources_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
