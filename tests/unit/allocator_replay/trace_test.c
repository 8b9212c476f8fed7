/* Traces as people really save them, and those that must be refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "allocator/replay/trace.h"

#define HEADER "time,node,cpu_capacity,cpu_used,memory_capacity,memory_used\n"
#define SEMICOLONS "time;node;cpu_capacity;cpu_used;memory_capacity;memory_used\n"

static int read_text(const char *text, struct trace *trace, struct err *err)
{
    FILE *in = tmpfile();
    fputs(text, in);
    rewind(in);
    int rc = trace_read(in, NULL, trace, err);
    fclose(in);
    return rc;
}

static void every_spelling_gives_the_same_rows(void **state)
{
    (void)state;
    static const char *const texts[] = {
        HEADER "1800000000,a,8,1.234,2048000,1024\n1800000300,a,8,0.5,2048000,1024\n",
        "\xef\xbb\xbfUse of \"a\", by day\r\n\r\nNode,CPU "
        "Used,note,TIME,cpu-capacity,Memory_Used,memory_capacity\r\n"
        "a, 0.5 ,\"x,\r\ny\",2027-01-15T08:05:00Z,8,1024,2048000\r\n,,,,,,\r\n"
        "\"a\",1.234,,2027-01-15 09:00:00+01:00,8,1024,2.048E+06",
        "sep=;\r" SEMICOLONS "1800000000;a;8;1,234;2.048.000;1.024\r1800000300;a;8;0,5;2 048 000;1024,0\r",
        HEADER
        "1800000000000,a,8,1.234,\"2,048,000\",\"1,024\"\n# joined\n"
        "node,time,cpu_capacity,cpu_used,memory_capacity,memory_used\na,1800000300000,8,.5,2000KiB,1K,\n",
        ("time\tnode\tcpu_capacity\tcpu_used\tmemory_capacity\tmemory_used\n"
         "1800000000\ta\t8\t1.234\t2048000\t1024\n1800000300\ta\t+8\t5e-1\t2048000\t1024\n"),
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct trace trace;
        struct err err;
        if (read_text(texts[i], &trace, &err) < 0)
            fail_msg("text %zu: %s", i, err.message);
        assert_int_equal(trace.nodes.count, 1);
        assert_string_equal(trace.nodes.items[0]->name, "a");
        assert_int_equal(trace.rows.count, 2);
        for (size_t n = 0; n < 2; n++) {
            const struct trace_row *row = trace.nodes.items[0]->rows[n];
            assert_true(row->time_s == (n ? 1800000300 : 1800000000));
            assert_true(row->capacity[RESOURCE_CPU] == 8 && row->used[RESOURCE_CPU] == (n ? 0.5 : 1.234));
            assert_true(row->capacity[RESOURCE_MEMORY] == 2048000 && row->used[RESOURCE_MEMORY] == 1024);
        }
        trace_free(&trace);
    }
}

static void the_capacity_settles_a_doubtful_mark(void **state)
{
    (void)state;
    static const char *const texts[] = {SEMICOLONS "0;a;8;2.574;4096;1,024\n",
                                        SEMICOLONS "0;a;8;2,574;4096;1.024\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct trace trace;
        struct err err;
        assert_int_equal(read_text(texts[i], &trace, &err), 0);
        assert_true(trace.rows.items->used[RESOURCE_CPU] == 2.574);
        assert_true(trace.rows.items->used[RESOURCE_MEMORY] == 1024);
        trace_free(&trace);
    }
}

static void expect_refusal(const char *text, const char *cause)
{
    struct trace trace;
    struct err err;
    assert_true(read_text(text, &trace, &err) < 0);
    if (!strstr(err.message, cause))
        fail_msg("'%s' lacks '%s'", err.message, cause);
    trace_free(&trace);
}

static void a_refusal_names_its_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "there is no header"},
        {HEADER, "no rows"},
        {"title\ntime,node,cpu_capacity,memory_capacity,memory_used\n",
         "line 2: the header has no cpu_used;"},
        {"time," HEADER, "more than one time"},
        {HEADER "\r\n\r\n01/02/2027 10:00,a,8,1,8,1\n", "line 4: time: '01/02/2027 10:00' is ambiguous"},
        {HEADER "10:00,a,8,1,8,1\n", "line 2: time: '10:00' is neither"},
        {HEADER "46000.0035,a,8,1,8,1\n46000.0070,a,8,1,8,1\n", "day numbers"},
        {SEMICOLONS "0;a;8;1;8;1\n1;a;8;1;4096;1,234\n", "line 3: '1,234' is ambiguous"},
        {SEMICOLONS "0;a;8;1;4096;1.234\n", "line 2: '1.234' is ambiguous"},
        {SEMICOLONS "0;a;8;1.5;8;1\n1;a;8;1,5;8;1\n", "line 3: '1,5' implies a decimal comma"},
        {HEADER "0,a,8,1,5,8,1\n", "line 2: it has 7 cells"},
        {HEADER "0,\"a\nb\",8,1,8,1\n0,a,8,1,8", "line 4: memory_used is empty"},
        {HEADER "0,a,8,NaN,8,1\n", "cpu_used: 'NaN' is not a number"},
        {HEADER "0,a,8,0x10,8,1\n", "is not a number"},
        {HEADER "0,a,8,50%,8,1\n", "is not a number"},
        {HEADER "0,a,8,1e999,8,1\n", "is not a number"},
        {HEADER "0,a,8,-1,8,1\n", "negative"},
        {HEADER "0,a,0,0,8,1\n", "cpu_capacity: it is 0"},
        {HEADER "0,a,8,1,1e30,1\n", "over the limit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(cases[i][0], cases[i][1]);
    AUTO_FREE char *open_quote = xasprintf(HEADER "0,\"a%300000s", "b");
    expect_refusal(open_quote, "line 2: the row is over the limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_rows),
        cmocka_unit_test(the_capacity_settles_a_doubtful_mark),
        cmocka_unit_test(a_refusal_names_its_line_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
