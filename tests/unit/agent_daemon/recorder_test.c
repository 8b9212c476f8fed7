/* The trace that an agent records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/recorder.h"
#include "agent/host/kernel_file.h"
#include "shared/alloc.h"

#define HEADER "time,node,cpu_capacity,cpu_used,memory_capacity,memory_used\n"

static const struct node_description NODE = {.name = "n1",
                                             .capacity = {.cpu_milli = 4000, .memory_bytes = 4096}};

static void rows_hold_peaks_and_the_files_stay_small(void **state)
{
    (void)state;
    char folder[] = "/tmp/sublet-recorder-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *path = xasprintf("%s/t", folder), *old_path = xasprintf("%s/t.old", folder);
    struct trace_settings settings = {path, 10000, 1024};
    struct recorder recorder = {0};
    struct err err;
    for (int64_t s = 0; s <= 1000; s++)
        assert_int_equal(recorder_note(&recorder, &settings, &NODE, (struct usage){s == 995 ? 2500 : 1, s},
                                       1000 * s, 1000 * s, &err),
                         0);
    AUTO_FREE char *text = kernel_file_read(folder, "t"), *old = kernel_file_read(folder, "t.old");
    assert_memory_equal(text, HEADER, strlen(HEADER));
    assert_memory_equal(old, HEADER, strlen(HEADER));
    assert_true(strlen(text) + strlen(old) <= 1024);
    assert_non_null(strstr(text, "\n1000,n1,4.000,2.500,4096,1000\n"));

    assert_int_equal(truncate(path, 4), 0);
    assert_true(recorder_note(&recorder, &settings, &NODE, (struct usage){0}, 2000000, 2000000, &err) < 0);
    AUTO_FREE char *foreign = kernel_file_read(folder, "t");
    assert_string_equal(foreign, "time");
    assert_true(unlink(path) == 0 && unlink(old_path) == 0 && rmdir(folder) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_hold_peaks_and_the_files_stay_small)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
