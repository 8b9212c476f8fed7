/* What `sublet submit` reads: scripts, item files and arrays. */
#include "allocator/cli/directives.h"
#include "allocator/cli/items.h"
#include "allocator/cli/submission.h"
#include "shared/ranges.h"
#include "shared/text.h"
#include "tests/fuzz/fuzz.h"

static void read_script(const uint8_t *data, size_t size)
{
    __attribute__((cleanup(text_file_free))) struct text_file file = {fuzz_text(data, size), size};
    struct err err;
    text_file_tidy(&file);
    if (text_file_check(&file, &err) < 0)
        return;
    INVARIANT(!strstr(file.text, "\r\n"));
    struct directives directives;
    if (directives_read(file.text, &(struct invocation){0}, &directives, &err) == 0) {
        INVARIANT(directives.call.flags.count == 0 || directives_found(file.text));
        submission_check_flags(&directives.call, &err);
    }
    directives_free(&directives);
}

static void read_items(const uint8_t *data, size_t size)
{
    __attribute__((cleanup(text_file_free))) struct text_file file = {fuzz_text(data, size), size};
    AUTO_JSON cJSON *items = cJSON_CreateArray();
    struct err err;
    items_parse(&file, items, &err);
    const cJSON *item;
    cJSON_ArrayForEach (item, items)
        INVARIANT(*item->valuestring && text_is_utf8(item->valuestring) &&
                  memmem(data, size, item->valuestring, strlen(item->valuestring)));
}

static void read_array(const char *text)
{
    struct ranges ranges, again;
    uint32_t max_parallel;
    struct err err;
    if (ranges_parse(text, &ranges, &max_parallel, &err) < 0)
        return;
    AUTO_FREE char *printed = ranges_text(&ranges);
    INVARIANT(ranges_parse(printed, &again, &max_parallel, &err) == 0);
    uint32_t size = ranges_size(&ranges);
    INVARIANT(size > 0 && size <= RANGES_VALUES_MAX && size == ranges_size(&again));
    INVARIANT(ranges_rank(&again, ranges_value_at(&ranges, size / 2)) == size / 2);
    ranges_free(&ranges);
    ranges_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_script(data, size);
    read_items(data, size);
    AUTO_FREE char *text = fuzz_text(data, size);
    read_array(text);
    return 0;
}
