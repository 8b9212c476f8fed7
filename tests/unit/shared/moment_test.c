/* Times as people type them, in a zone with daylight saving. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#include "shared/array.h"
#include "shared/moment.h"

/* Central Europe, spelled out so that no zone file is needed. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

enum { NOW_S = 1799413200 }; /* Friday 2027-01-08, 14:00 there. */

static int64_t parsed(const char *text, int64_t after_s)
{
    struct err err;
    int64_t moment_s = 0;
    if (moment_parse(text, NOW_S, after_s, &moment_s, &err) < 0)
        fail_msg("%s", err.message);
    return moment_s;
}

static void assert_refused(const char *text, int64_t after_s, const char *cause)
{
    struct err err = {""};
    int64_t moment_s = 7;
    if (moment_parse(text, NOW_S, after_s, &moment_s, &err) != -EINVAL || !strstr(err.message, cause))
        fail_msg("'%s' should be refused with '%s', but: %s", text, cause, err.message);
    assert_int_equal(moment_s, 7);
}

static void each_form_is_understood(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" NOW\r\n", "2027-01-08T13:00:00Z"},
        {"+2h", "2027-01-08T15:00:00Z"},
        {"now + 1H30M", "2027-01-08T14:30:00Z"},
        {"in 2d", "2027-01-10T13:00:00Z"},
        {"22:00", "2027-01-08T21:00:00Z"},
        {"6:00", "2027-01-09T05:00:00Z"},
        {"14:00", "2027-01-09T13:00:00Z"},
        {"13:30 utc", "2027-01-08T13:30:00Z"},
        {"10PM", "2027-01-08T21:00:00Z"},
        {"12:15 am", "2027-01-08T23:15:00Z"},
        {"noon", "2027-01-09T11:00:00Z"},
        {"midnight", "2027-01-08T23:00:00Z"},
        {"today 24:00", "2027-01-08T23:00:00Z"},
        {"today 06:00", "2027-01-08T05:00:00Z"},
        {"Tomorrow at 06:00", "2027-01-09T05:00:00Z"},
        {"tomorrow", "2027-01-08T23:00:00Z"},
        {"fri 15:00", "2027-01-08T14:00:00Z"},
        {"Friday 9:30", "2027-01-15T08:30:00Z"},
        {"2027-07-01", "2027-06-30T22:00:00Z"},
        {"2028/2/29 8:00", "2028-02-29T07:00:00Z"},
        {"2027-07-01t22:00:05.250z", "2027-07-01T22:00:05Z"},
        {"20270701T2200-0330", "2027-07-02T01:30:00Z"},
        {"2027-07-01 22:00 +05:45", "2027-07-01T16:15:00Z"},
        {"2027-07-01T22", "2027-07-01T20:00:00Z"},
        {"2027-10-31 02:30 CEST", "2027-10-31T00:30:00Z"},
        {"2027-10-31 02:30 cet", "2027-10-31T01:30:00Z"},
        {"2027-03-28 03:00", "2027-03-28T01:00:00Z"},
        {"2027-03-28T02:30+01", "2027-03-28T01:30:00Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(moment_utc_text(parsed(cases[i][0], NOW_S)).text, cases[i][1]);
}

static void a_deadline_follows_its_start(void **state)
{
    (void)state;
    int64_t start_s = parsed("2027-02-01 22:00", NOW_S);
    assert_int_equal(parsed("06:00", start_s) - start_s, 8 * 3600);
    assert_int_equal(parsed("22:00", start_s) - start_s, 24 * 3600);
    int64_t spring_s = parsed("2027-03-27 22:00", NOW_S), autumn_s = parsed("2027-10-30 22:00", NOW_S);
    assert_int_equal(parsed("06:00", spring_s) - spring_s, 7 * 3600);
    assert_int_equal(parsed("06:00", autumn_s) - autumn_s, 9 * 3600);
    assert_refused("02:30", spring_s, "skips");
    assert_refused("02:30", autumn_s, "repeats");
    assert_int_equal(parsed("02:30", parsed("2027-03-28 03:00", NOW_S)), parsed("2027-03-29 02:30", NOW_S));
}

static void a_refusal_names_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"01/02/2027", "day and month"},
        {"1.2.27 10:00", "day and month"},
        {"2027-03-28 02:30", "skips"},
        {"2027-10-31 02:30", "2027-10-31T02:30:00+0200 or 2027-10-31T02:30:00+0100"},
        {"2027-02-29", "calendar"},
        {"2027-13-01", "calendar"},
        {"mon 2027-01-08", "weekday"},
        {"22:00 IST", "offset"},
        {"1969-12-31", "1970"},
        {"+2", "duration"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], NOW_S, cases[i][1]);
    static const char *const junk[] = {"",
                                       "22",
                                       "2200",
                                       "25:00",
                                       "10:60",
                                       "13pm",
                                       "10:5",
                                       "10:005",
                                       "soon",
                                       "-2h",
                                       "now 10:00",
                                       "2027-01-08T",
                                       "2027-01-081:00",
                                       "today 2027-01-08",
                                       "friday midnight",
                                       "10:00+25",
                                       "\xff"};
    for (size_t i = 0; i < COUNT_OF(junk); i++)
        assert_refused(junk[i], NOW_S, "is not a time");
}

static void what_is_printed_reads_back_all_year(void **state)
{
    (void)state;
    assert_string_equal(moment_text(NOW_S).text, "Fri 2027-01-08 14:00 CET");
    for (int64_t moment_s = NOW_S; moment_s < NOW_S + 366 * 24 * 3600; moment_s += 1790) {
        assert_int_equal(parsed(moment_text(moment_s).text, NOW_S), moment_s);
        assert_int_equal(parsed(moment_utc_text(moment_s).text, NOW_S), moment_s);
    }
}

int main(void)
{
    setenv("TZ", ZONE, 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_is_understood),
        cmocka_unit_test(a_deadline_follows_its_start),
        cmocka_unit_test(a_refusal_names_its_cause),
        cmocka_unit_test(what_is_printed_reads_back_all_year),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
