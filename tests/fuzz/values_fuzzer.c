/* What people type: sizes, CPUs, durations, percentages, resources, times, addresses and names. */
#include <time.h>

#include "proto/address.h"
#include "shared/moment.h"
#include "shared/units.h"
#include "tests/fuzz/fuzz.h"

static void read_amounts(const char *text)
{
    struct err err;
    int64_t value, again;
    double fraction;
    if (size_parse(text, &value, &err) == 0)
        INVARIANT(value >= 0 && value <= SIZE_BYTES_MAX && size_text(value).text[0]);
    if (cpus_parse(text, &value, &err) == 0)
        INVARIANT(value >= 0 && cpus_parse(cpus_text(value).text, &again, &err) == 0 && again == value);
    if (duration_parse(text, &value, &err) == 0)
        INVARIANT(value >= 0 && value <= DURATION_MS_MAX && duration_text(value).text[0]);
    if (percent_parse(text, &fraction, &err) == 0)
        INVARIANT(fraction >= 0);
    if (integer_parse(text, -5, COUNT_MAX, &value, &err) == 0)
        INVARIANT(value >= -5 && value <= COUNT_MAX);
    struct node_description node = {.name = "n"};
    if (resource_spec_parse(text, &node.capacity, &err) == 0)
        fuzz_check_sendable(&(struct message){.kind = MESSAGE_HELLO, .hello.node = &node});
}

static void read_moment(const char *text)
{
    static bool zone_is_set;
    if (!zone_is_set) { /* One whose clocks change. */
        zone_is_set = setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true) == 0;
        tzset();
    }
    struct err err;
    int64_t moment, again;
    if (moment_parse(text, FUZZ_NOW_S, FUZZ_NOW_S, &moment, &err) < 0)
        return;
    INVARIANT(moment >= 0 && moment <= MOMENT_S_MAX && moment_text(moment).text[0]);
    INVARIANT(moment_parse(moment_utc_text(moment).text, 0, 0, &again, &err) == 0 && again == moment);
}

static void read_address(const char *text)
{
    struct err err;
    struct address address, again;
    if (address_parse(text, &address, &err) < 0)
        return;
    INVARIANT(address_parse(address_text(&address).text, &again, &err) == 0);
    INVARIANT(again.port == address.port && strcmp(again.host, address.host) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    read_amounts(text);
    read_moment(text);
    read_address(text);
    AUTO_FREE char *printable = text_printable(text);
    INVARIANT(text_is_utf8(printable) && !strpbrk(printable, "\x1b\r\n"));
    char cut[8];
    text_copy(cut, sizeof cut, printable);
    INVARIANT(text_is_utf8(cut));
    return 0;
}
