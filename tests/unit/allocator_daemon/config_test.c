/* The configuration file, as people save it and as they get it wrong. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

#include "allocator/daemon/config.h"
#include "shared/units.h"

static int read_bytes(const char *bytes, size_t length, struct cluster_config *config, struct err *err)
{
    char path[] = "/tmp/sublet-XXXXXX.conf";
    AUTO_CLOSE int fd = mkstemps(path, (int)strlen(".conf"));
    assert_int_equal(write(fd, bytes, length), length);
    int rc = config_read(path, config, err);
    unlink(path);
    return rc;
}

static void assert_reads_as(const char *text, const struct cluster_config *expected)
{
    struct cluster_config config;
    struct err err;
    if (read_bytes(text, strlen(text), &config, &err) < 0)
        fail_msg("%s", err.message);
    assert_int_equal(config.node_timeout_ms, expected->node_timeout_ms);
    assert_memory_equal(&config.default_request, &expected->default_request, sizeof(struct usage));
    assert_memory_equal(&config.min_allocation, &expected->min_allocation, sizeof(struct usage));
    cluster_config_free(&config);
}

static void what_is_left_out_has_its_default(void **state)
{
    (void)state;
    struct cluster_config expected = cluster_config_default();
    assert_reads_as("", &expected);
    assert_reads_as("# nothing yet", &expected);
    expected.default_request.memory_bytes = 3 * GIB;
    expected.min_allocation = (struct usage){500, 2 * MIB};
    assert_reads_as("default_resources = \"memory=3G\"\nmin_allocation = \"cpus=0.5, memory=2M\"\n",
                    &expected);
}

static void every_way_to_save_it_reads_the_same(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "node_timeout = \"90s\"\n",
        "node_timeout = \"90s\"",
        "node_timeout = 90s\r\n",
        "\r\n# it's a comment\r\n\r\nnode_timeout = \"90s\" # and \"another\r\n",
        "# a comment\rnode_timeout = \"90s\"\r",
        "\xef\xbb\xbfnode_timeout = '1m30s'\n",
        "/* two\nlines */\tNODE_TIMEOUT=\"90S\" // one",
    };
    struct cluster_config expected = cluster_config_default();
    expected.node_timeout_ms = 90000;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_reads_as(texts[i], &expected);
}

static void an_error_names_its_line_and_cause_and_changes_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *text, *place, *cause;
    } cases[] = {
        {"# one\n# two\n/* three\nfour */\nnode_timeot = \"5m\"\n", ".conf:5: ", "node_timeot"},
        {"# one\r\n\r\nnode_timeout = \"soon\"\r\n", ".conf:3: ", "soon"},
        {"node_timeout = \"0s\"", ".conf:1: ", "at least"},
        {"node_timeout = \"9s\"\ndefault_resources = \"memory=512\"", ".conf:2: ", "512"},
        {"default_resources = \"gpu=1\"", ".conf:1: ", "gpu"},
        {"min_allocation = \"cpus=0\"", ".conf:1: ", "min_allocation"},
        {"node_timeout = 9s\nNode_Timeout = 8s", ".conf:2: ", "already set on line 1"},
        {"\nnode_timeout = \"9s\nmin_allocation = \"cpus=1\"\n", ".conf:2: ", "quote is never closed"},
        {"\n/* off for now\nnode_timeout = 9s\n", ".conf:2: ", "comment is never closed"},
        {"# caf\xc3\xa9\nnode_timeout\xc2\xa0= 9s", ".conf:2: ", "no-break space"},
        {"node_timeout 9s", ".conf:1: ", "equal sign"},
        {"node_timeout =", ".conf:1: ", "end of file"},
        {"\"\" = 1", ".conf:1: ", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster_config config = {.node_timeout_ms = 1};
        struct err err;
        assert_true(read_bytes(cases[i].text, strlen(cases[i].text), &config, &err) < 0);
        if (!strstr(err.message, cases[i].place) || !strstr(err.message, cases[i].cause))
            fail_msg("expected '%s' and '%s' in: %s", cases[i].place, cases[i].cause, err.message);
        assert_int_equal(config.node_timeout_ms, 1);
    }
}

static void what_is_not_a_text_file_is_refused(void **state)
{
    (void)state;
    struct cluster_config config;
    struct err err;
    assert_true(read_bytes("\xff\xfe#\0\n\0", 6, &config, &err) < 0);
    assert_non_null(strstr(err.message, "UTF-8"));
    assert_true(config_read("/", &config, &err) < 0);
    assert_string_equal(err.message, "read /: Is a directory");
    assert_true(config_read("/dev/zero", &config, &err) < 0);
    assert_non_null(strstr(err.message, "limit"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_left_out_has_its_default),
        cmocka_unit_test(every_way_to_save_it_reads_the_same),
        cmocka_unit_test(an_error_names_its_line_and_cause_and_changes_nothing),
        cmocka_unit_test(what_is_not_a_text_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
