/* The configuration file, as people save it and as they get it wrong. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

#include "allocator/config/config.h"
#include "shared/units.h"

static int read_bytes(const char *bytes, size_t length, struct allocator_config *config, struct err *err)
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
    struct allocator_config config;
    struct err err;
    if (read_bytes(text, strlen(text), &config, &err) < 0)
        fail_msg("%s", err.message);
    assert_int_equal(config.cluster.node_timeout_ms, expected->node_timeout_ms);
    assert_memory_equal(&config.cluster.default_request, &expected->default_request, sizeof(struct usage));
    assert_memory_equal(&config.cluster.min_allocation, &expected->min_allocation, sizeof(struct usage));
    cluster_config_free(&config.cluster);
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

static struct allocator_config read_good(const char *text)
{
    struct allocator_config config;
    struct err err;
    if (read_bytes(text, strlen(text), &config, &err) < 0)
        fail_msg("%s", err.message);
    return config;
}

static void every_key_of_a_queue_reaches_its_field(void **state)
{
    (void)state;
    struct allocator_config config = read_good(
        "advertise_url = \"https://head.example/\"\n"
        "queue \"r\" { guarantee = \"60%\" submit = {} }\n"
        "queue \"r.ml\" {\n"
        "  guarantee = \"cpus=16,memory=64G,gpu=2\" maximum = \"80%\" order = Fair\n"
        "  min_user_percent = 25 user_limit_factor = 2.5 max_master_percent = \"20%\"\n"
        "  preemptable = false stopped = yes reservable = false\n"
        "  reservation_max_percent = 50 reservation_average_percent = \"20%\" reservation_window = 12h\n"
        "  max_jobs = 4 max_jobs_per_user = 3 max_running_jobs = 2 max_running_jobs_per_user = 1\n"
        "  user_weights = {\"alice=2\", \"bob = 0.5\"} administer = {\"@domain admins\"} "
        "administer += {carol}\n"
        "}\n");
    assert_string_equal(config.advertise_url, "https://head.example");
    assert_int_equal(config.cluster.queues.count, 2);
    const struct queue_config *parent = &config.cluster.queues.items[0], *leaf = parent + 1;
    assert_true(parent->guarantee.form == SHARE_FRACTION && parent->guarantee.fraction == 0.6);
    assert_true(parent->submit.given && parent->submit.entries.count == 0 && !parent->administer.given);
    assert_true(parent->preemptable && !parent->stopped && !parent->fair && parent->max_master_percent == 10);
    assert_string_equal(leaf->name, "r.ml");
    assert_int_equal(leaf->line, 3);
    assert_int_equal(leaf->guarantee.amount.memory_bytes, 64 * GIB);
    assert_int_equal(leaf->guarantee.amount.countables[0].count, 2);
    assert_true(leaf->maximum.fraction == 0.8 && leaf->fair && leaf->stopped && !leaf->preemptable);
    assert_true(leaf->min_user_percent == 25 && leaf->user_limit_factor == 2.5 &&
                leaf->max_master_percent == 20);
    assert_memory_equal(&leaf->limits, (&(struct job_limits){4, 3, 2, 1}), sizeof leaf->limits);
    assert_true(!leaf->reservable && leaf->quota.max_percent == 50 && leaf->quota.average_percent == 20);
    assert_int_equal(leaf->quota.window_s, 12 * 3600);
    assert_string_equal(leaf->weights.items[1].user, "bob");
    assert_true(leaf->weights.items[1].weight == 0.5);
    assert_true(!leaf->submit.given && leaf->administer.given && leaf->administer.entries.count == 2);
    cluster_config_free(&config.cluster);
}

static void users_come_before_groups_and_groups_before_everybody(void **state)
{
    (void)state;
    struct allocator_config config = read_good("queue a { default_for = {\"*\", \"@z\"} }\n"
                                               "queue b { default_for = {\"@y\", \"ada\"} }");
    char order[64] = "";
    ARRAY_FOREACH (mapping, &config.cluster.default_queues)
        text_append(order, sizeof order, "%s>%s ", mapping->who, mapping->queue);
    assert_string_equal(order, "ada>b @z>a @y>b *>a ");
    cluster_config_free(&config.cluster);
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
        {"advertise_url = \"head:7421\"", ".conf:1: ", "not a URL"},
        {"queue a { # one\n/* two\n*/ order = lifo\n}", ".conf:3: queue 'a': order", "lifo"},
        {"queue a {}\n# b\nqueue b {\n\nguarantee = 60\n}", ".conf:5: ", "neither a percentage"},
        {"queue a {\n}\n// again\nqueue a {\nstopped = true\n}", ".conf:4: ", "already defined on line 1"},
        {"queue a {}\nqueue b {\nstopped = true\nqueue c {}", ".conf:2: ", "never closed"},
        {"queue a {}\n}", ".conf:2: ", "closing brace"},
        {"queue a {\nqueue b {}\n}", ".conf:2: ", "queue"},
        {"queue a {\n\n\"\" = 1 }", ".conf:3: ", ""},
        {"\nqueue a.b {\n}", ".conf:2: ", "parent"},
        {"queue \"\" {}", ".conf:1: ", "letters"},
        {"queue a { guarantee = 60% }\nqueue b {\nguarantee = 50%\n}", ".conf:2: ", "110%"},
        {"queue a {\nmaximum = \"cpus=0\" }", ".conf:2: ", "above zero"},
        {"queue a {\nmin_user_percent = nan }", ".conf:2: ", "from 0 to 100"},
        {"queue a { reservable = true preemptable = false }", ".conf:1: ", "must be preemptable"},
        {"queue a {\nreservation_window = 40d }", ".conf:2: ", "from 1s to 31d"},
        {"queue a {\nmax_jobs = -1 }", ".conf:2: ", "max_jobs"},
        {"queue a {\nstopped = maybe }", ".conf:2: ", "maybe"},
        {"queue a {\nstopped = true\nstopped = false }", ".conf:3: ", "already set on line 2"},
        {"queue a {\nsubmit = {x, y}\nsubmit = {z} }", ".conf:3: ", "already set on line 2"},
        {"queue a {\nsubmit = {x}\nsubmit = {} }", ".conf:1: ", "again to {}"},
        {"queue a { submit = {x,\n\"y,z\"} }", ".conf:2: ", "not one user"},
        {"queue a { user_weights = {\"x=1\",\n\"x=2\"} }", ".conf:2: ", "already"},
        {"queue a { user_weights = {\"x=0\"} }", ".conf:1: ", "0.001"},
        {"queue a { user_weights = {\"=2\"} }", ".conf:1: ", "USER=WEIGHT"},
        {"queue a { default_for = {x} }\nqueue b { default_for = {x} }", ".conf:2: ", "on line 1"},
        {"queue a {\ndefault_for = {x} }\nqueue a.b {}", ".conf:2: ", "takes no jobs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct allocator_config config = {.cluster.node_timeout_ms = 1};
        struct err err;
        assert_true(read_bytes(cases[i].text, strlen(cases[i].text), &config, &err) < 0);
        if (!strstr(err.message, cases[i].place) || !strstr(err.message, cases[i].cause))
            fail_msg("expected '%s' and '%s' in: %s", cases[i].place, cases[i].cause, err.message);
        assert_int_equal(config.cluster.node_timeout_ms, 1);
    }
}

static void what_is_not_a_text_file_is_refused(void **state)
{
    (void)state;
    struct allocator_config config;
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
        cmocka_unit_test(every_key_of_a_queue_reaches_its_field),
        cmocka_unit_test(users_come_before_groups_and_groups_before_everybody),
        cmocka_unit_test(an_error_names_its_line_and_cause_and_changes_nothing),
        cmocka_unit_test(what_is_not_a_text_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
