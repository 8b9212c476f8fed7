/* What people read: tables, and jobs in words. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/table.h"

static void columns_line_up_and_users_text_stays_text(void **state)
{
    (void)state;
    static const char *const rows[][3] = {{"7", "日本語", "failed"}, {"1000", "é\033[2J", ""}};
    struct table table;
    table_start(&table, ">ID|NAME|STATE");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        table_text(&table, rows[i][0]);
        table_text(&table, rows[i][1]);
        table_word(&table, rows[i][2]);
    }
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    table_finish(&table, out);
    fclose(out);
    assert_string_equal(text, "  ID  NAME      STATE\n"
                              "   7  日本語    failed\n"
                              "1000  é\\x1b[2J  -\n");
}

static void a_command_is_quoted_for_a_shell(void **state)
{
    (void)state;
    AUTO_JSON cJSON *job = cJSON_Parse("{\"command\": [\"sh\", \"-c\", \"echo 'a' $HOME\", \"\"]}");
    AUTO_FREE char *command = describe_command(job);
    assert_string_equal(command, "sh -c 'echo '\\''a'\\'' $HOME' ''");
}

static void odd_answers_leave_gaps(void **state)
{
    (void)state;
    AUTO_JSON cJSON *odd = cJSON_Parse("{\"used\": {\"cpus\": \"x\", \"memory_mib\": 1e999, \"gpu\": 2}, "
                                       "\"counts\": [1], \"at\": 1e300, \"reason\": \"time_limit\"}");
    assert_string_equal(field_resources(odd, "used").text, "0 CPUs, 0 B, 2 gpu");
    assert_string_equal(field_text(odd, "used.cpus.deeper"), "");
    assert_string_equal(field_time(odd, "at").text, "");
    assert_string_equal(describe_counts(odd).text, "");
    assert_string_equal(describe_end(odd).text, "ended (time_limit)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_line_up_and_users_text_stays_text),
        cmocka_unit_test(a_command_is_quoted_for_a_shell),
        cmocka_unit_test(odd_answers_leave_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
