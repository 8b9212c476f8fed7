/* Units, resource vectors and text. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "shared/alloc.h"
#include "shared/resources.h"
#include "shared/signals.h"
#include "shared/text.h"
#include "shared/units.h"

static void amounts_are_read_as_people_write_them(void **state)
{
    (void)state;
    struct err err;
    int64_t value;
    assert_int_equal(size_parse(" 1.5gib ", &value, &err), 0);
    assert_int_equal(value, 1536 * MIB);
    assert_int_equal(size_parse("512", &value, &err), -EINVAL);
    assert_int_equal(size_parse("-1G", &value, &err), -EINVAL);
    assert_int_equal(cpus_parse("0.0001", &value, &err), -ERANGE);
    assert_int_equal(duration_parse("1-01:30:00", &value, &err), 0);
    assert_string_equal(duration_text(value).text, "1d1h");
    assert_int_equal(duration_parse("1:30", &value, &err), -EINVAL);
}

static void resources_are_named_and_counted(void **state)
{
    (void)state;
    struct err err;
    struct resource_spec spec = {0};
    struct resource_names names = {0};
    struct resources request;
    assert_int_equal(resource_spec_parse("cpus=2, memory=4G,GPU=1", &spec, &err), 0);
    assert_int_equal(resource_spec_parse("cpus=9,mem=1G", &spec, &err), -EINVAL);
    assert_int_equal(resources_from_spec(&names, &spec, &request, &err), -ENOENT);
    assert_int_equal(resource_names_learn(&names, &spec, &err), 0);
    assert_int_equal(resources_from_spec(&names, &spec, &request, &err), 0);
    assert_string_equal(resources_text(&names, &request).text, "2 CPUs, 4 GiB, 1 gpu");
}

static void text_stays_valid_and_harmless(void **state)
{
    (void)state;
    char cut[3];
    text_copy(cut, sizeof cut, "aé");
    assert_string_equal(cut, "a");
    AUTO_FREE char *printable = text_printable("é\x1b\xff");
    assert_string_equal(printable, "é\\x1b\\xff");
    assert_true(text_is_utf8("\xf4\x8f\xbf\xbf"));
    assert_false(text_is_utf8("\xed\xa0\x80"));
    assert_false(text_is_utf8("\xf4\x90\x80\x80"));
    assert_false(text_is_utf8("\xf8\x88\x80\x80\x80"));
}

static void signals_are_read_by_name_or_number(void **state)
{
    (void)state;
    struct err err;
    const char *good[] = {"USR1", "SIGUSR1", "sigusr1", "10"},
               *bad[] = {"", "0", "32", "SIG", "SIG10", "USR", "-9"};
    for (size_t i = 0; i < sizeof good / sizeof *good; i++) {
        int number = 0;
        assert_int_equal(signal_parse_warning(good[i], &number, &err), 0);
        assert_int_equal(number, SIGUSR1);
    }
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(signal_parse(bad[i], &(int){0}, &err), -EINVAL);
    assert_int_equal(signal_parse("kill", &(int){0}, &err), 0);
    assert_int_equal(signal_parse_warning("kill", &(int){0}, &err), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_are_read_as_people_write_them),
        cmocka_unit_test(resources_are_named_and_counted),
        cmocka_unit_test(text_stays_valid_and_harmless),
        cmocka_unit_test(signals_are_read_by_name_or_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
