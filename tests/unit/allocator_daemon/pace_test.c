/* What the allocator makes of its own delays. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "allocator/daemon/pace.h"

static int64_t tick_after(struct pace *pace, int64_t elapsed_ms, int64_t link_lag_ms)
{
    return pace_tick(pace, pace->ticked_ms + elapsed_ms, link_lag_ms);
}

static void one_stall_is_shown_for_ten_seconds_and_refuses_nothing(void **state)
{
    (void)state;
    struct pace pace = {0};
    assert_int_equal(tick_after(&pace, 99999, 0), 0);
    assert_int_equal(tick_after(&pace, 60250, 0), 60000);
    pace_note_pass(&pace, 1000000);
    pace_note_pass(&pace, 5000000);
    for (int tick = 0; tick < 40; tick++) {
        struct loop_view view = pace_view(&pace);
        assert_true(view.lag_ms == 60000 && view.pass_ms == 3 && view.longest_pass_ms == 5 &&
                    !view.overloaded);
        assert_int_equal(tick_after(&pace, 250, 0), 0);
    }
    assert_true(pace_view(&pace).lag_ms == 0 && pace_view(&pace).pass_ms == 0);
}

static void a_backlog_of_reports_is_overload_though_the_timers_are_on_time(void **state)
{
    (void)state;
    struct pace pace = {.ticked_ms = 1};
    for (int tick = 0; tick < 4; tick++) {
        assert_false(pace_view(&pace).overloaded);
        assert_int_equal(tick_after(&pace, 250, 501), 225);
    }
    assert_true(pace_view(&pace).overloaded);
    assert_int_equal(tick_after(&pace, 250, 500), 0);
    assert_false(pace_view(&pace).overloaded);
}

static void a_backlog_that_never_ends_slows_the_count_of_silence_but_does_not_stop_it(void **state)
{
    (void)state;
    struct pace pace = {.ticked_ms = 1};
    int64_t counted_ms = 0;
    for (int tick = 0; tick < 400; tick++)
        counted_ms += 250 - tick_after(&pace, 250, 3000);
    assert_int_equal(counted_ms, 10000);
    assert_int_equal(tick_after(&pace, 60000, 60000), 59975);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_stall_is_shown_for_ten_seconds_and_refuses_nothing),
        cmocka_unit_test(a_backlog_of_reports_is_overload_though_the_timers_are_on_time),
        cmocka_unit_test(a_backlog_that_never_ends_slows_the_count_of_silence_but_does_not_stop_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
