/* The agent's flags and configuration file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/daemon/settings.h"
#include "shared/units.h"

/* The required flags, a file with this text, and one more flag if it is given. */
static int read_settings(const char *file, char *flag, struct agent_settings *settings, struct err *err)
{
    AUTO_CLOSE int fd = memfd_create("agent.conf", 0);
    assert_int_equal(write(fd, file, strlen(file)), strlen(file));
    AUTO_FREE char *config = xasprintf("--config=/proc/self/fd/%d", fd);
    char *argv[] = {"sublet-agent", "--state=s", "--allocator=127.0.0.1:7420", "--key=k", "--name=n", config,
                    flag,           NULL};
    return agent_settings_read(flag ? 7 : 6, argv, settings, err);
}

static void flags_win_over_a_file_as_windows_saves_it(void **state)
{
    (void)state;
    struct agent_settings settings;
    struct err err;
    const char *file =
        "\xEF\xBB\xBF"
        "CPUs = 2.5\r\n\r\n# A comment\r\nmemory = 2G\r\nresource = {\"gpu=2\", \"fpga=1\"}\r\n"
        "label = ssd\r\nmax_ratio = 1.15\r\nallow_root = true\r\nlend = Watch";
    assert_int_equal(read_settings(file, "--memory=512mb", &settings, &err), 0);
    assert_int_equal(settings.node.capacity.cpu_milli, 2500);
    assert_int_equal(settings.node.capacity.memory_bytes, 512 * MIB);
    assert_int_equal(settings.countables.countable_count, 2);
    assert_string_equal(settings.node.labels.names[0], "ssd");
    assert_int_equal(settings.node.max_ratio_percent, 115);
    assert_true(settings.allow_root);
    assert_int_equal(settings.node.lend, LEND_WATCH);
}

static void bad_settings_are_refused_by_name(void **state)
{
    (void)state;
    static const struct {
        const char *file;
        char *flag;
        const char *cause;
    } cases[] = {
        {"", "--memory=512", "--memory: "},
        {"", "--cpus=0", "--cpus: "},
        {"", "--lend=yes", "'yes' is not on, off or watch"},
        {"", "--risk=90%", "at most 50%"},
        {"", "--max-ratio=nan", "'nan' is not a number"},
        {"", "--resource=gpu", "is not NAME=N"},
        {"", "--cgroup=on", "is not auto, off or"},
        {"", "--warmup", "--warmup needs a value"},
        {"", "--allow-root=no", "--allow-root takes no value"},
        {"", "--lnd", "'--lnd'"},
        {"", "stray", "unexpected argument 'stray'"},
        {"# One\n# Two\nlnd = on\n", NULL, ":3: no such option 'lnd'"},
        {"lend = \"on\nrisk = 1%\n", NULL, ":1: this quote is never closed"},
        {"warmup = soon\n", NULL, ": warmup: "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct agent_settings settings;
        struct err err;
        assert_true(read_settings(cases[i].file, cases[i].flag, &settings, &err) < 0);
        if (!strstr(err.message, cases[i].cause))
            fail_msg("expected \"%s\" in \"%s\"", cases[i].cause, err.message);
    }
}

static void a_reload_names_what_it_cannot_change(void **state)
{
    (void)state;
    struct agent_settings before, after;
    struct err err;
    assert_int_equal(read_settings("cpus = 1\nrisk = 1%\nresource = \"gpu=1\"", NULL, &before, &err), 0);
    assert_int_equal(read_settings("cpus = 2\nrisk = 2%\nresource = \"gpu=1\"", NULL, &after, &err), 0);
    char names[DETAIL_SIZE];
    agent_settings_needing_restart(&before, &after, names, sizeof names);
    assert_string_equal(names, "cpus");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_win_over_a_file_as_windows_saves_it),
        cmocka_unit_test(bad_settings_are_refused_by_name),
        cmocka_unit_test(a_reload_names_what_it_cannot_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
