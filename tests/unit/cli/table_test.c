/* What people read: tables, and jobs in words. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "allocator/cli/describe.h"
#include "allocator/cli/progress.h"
#include "allocator/cli/table.h"
#include "allocator/cli/top_view.h"
#include "allocator/cli/width.h"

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
    table_finish_within(&table, WIDTH_UNLIMITED, out);
    fclose(out);
    assert_string_equal(text, "  ID  NAME      STATE\n"
                              "   7  日本語    failed\n"
                              "1000  é\\x1b[2J  -\n");
}

static char *fitted(int width)
{
    struct table table;
    table_start(&table, ">ID|?OPTIONAL|~NAME|*MESSAGE");
    table_text(&table, "123456");
    table_text(&table, "x");
    table_text(&table, "日本語日本語日本語日本語");
    table_text(&table, "ran out of memory: 1 GiB in use");
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    table_finish_within(&table, width, out);
    fclose(out);
    return text;
}

static void a_narrow_table_cuts_and_wraps_and_then_drops(void **state)
{
    (void)state;
    AUTO_FREE char *narrowed = fitted(60), *dropped = fitted(50);
    assert_string_equal(narrowed, "    ID  OPTIONAL  NAME                  MESSAGE\n"
                                  "123456  x         日本語日...語日本語   ran out of memory:\n"
                                  "                                        1 GiB in use\n");
    assert_string_equal(dropped, "    ID  NAME                  MESSAGE\n"
                                 "123456  日本語日...語日本語   ran out of memory:\n"
                                 "                              1 GiB in use\n");
    for (int width = 1; width < 80; width++) {
        AUTO_FREE char *text = fitted(width);
        assert_non_null(strstr(text, "123456"));
        for (char *rest = text; rest;)
            assert_in_range(text_width(strsep(&rest, "\n")), 0, width < 18 ? 18 : width);
    }
}

static void progress_estimates_from_what_it_saw_end(void **state)
{
    (void)state;
    struct progress first = {.pending = 600, .succeeded = 400};
    struct progress now = {.pending = 484, .running = 16, .succeeded = 497, .failed = 3};
    assert_string_equal(progress_line(now, first, 20500, "no room", 40).text,
                        "[#####.....] 500/1000, 3 failed, 16 running, 20s, about 1m43s left");
    assert_string_equal(progress_line(first, first, 0, "it is held", 40).text,
                        "[####......] 400/1000, 0s: it is held");
    now = (struct progress){.running = 1, .succeeded = 999};
    assert_string_equal(progress_line(now, now, 0, "", 40).text, "[#########.] 999/1000, 1 running, 0s");
}

static void top_puts_trouble_first_and_keeps_to_its_height(void **state)
{
    (void)state;
    AUTO_JSON cJSON *sample =
        cJSON_Parse("{\"node_map\": {\"nodes\": []}, \"borrowers\": [{\"id\": \"77\"}]}");
    cJSON *nodes = cJSON_GetObjectItem(cJSON_GetObjectItem(sample, "node_map"), "nodes");
    for (int i = 0; i < 10000; i++) {
        AUTO_FREE char *node = xasprintf("[\"n%d\", \"%s\", 0, %d, 0, 0, 0, 0]", i,
                                         i == 9000 ? "lost" : "ready", i == 5000 ? 99 : i % 50);
        cJSON_AddItemToArray(nodes, cJSON_Parse(node));
    }
    AUTO_FREE char *text = NULL;
    size_t length, lines = 0;
    FILE *out = open_memstream(&text, &length);
    top_view_print(out, sample, 24, "");
    fclose(out);
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    assert_int_equal(lines, 24);
    const char *expected[] = {"\nn9000 ", "\nn5000 ", "\nn49 ", "\nand 9988 more", "\n 77 "}, *rest = text;
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_non_null(rest = strstr(rest, expected[i]));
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
                                       "\"counts\": [1], \"at\": 1e300, \"reason\": \"new_reason\"}");
    assert_string_equal(field_resources(odd, "used").text, "0 CPUs, 0 B, 2 gpu");
    assert_string_equal(field_text(odd, "used.cpus.deeper"), "");
    assert_string_equal(field_time(odd, "at").text, "");
    assert_string_equal(describe_counts(odd).text, "");
    assert_string_equal(describe_end(odd).text, "ended (new_reason)");
}

int main(void)
{
    unsetenv("COLUMNS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_line_up_and_users_text_stays_text),
        cmocka_unit_test(a_narrow_table_cuts_and_wraps_and_then_drops),
        cmocka_unit_test(progress_estimates_from_what_it_saw_end),
        cmocka_unit_test(top_puts_trouble_first_and_keeps_to_its_height),
        cmocka_unit_test(a_command_is_quoted_for_a_shell),
        cmocka_unit_test(odd_answers_leave_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
