/* Decoding the body of POST /v1/jobs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "allocator/api/job_request.h"
#include "allocator/api/limits.h"
#include "shared/units.h"

struct decoded {
    cJSON *body;
    struct job_request job;
    struct err err;
    int rc;
};

static void release(struct decoded *decoded)
{
    job_request_free(&decoded->job);
    cJSON_Delete(decoded->body);
}

#define DECODED __attribute__((cleanup(release))) struct decoded

static struct decoded decode_json(cJSON *body)
{
    assert_non_null(body);
    struct decoded decoded = {.body = body};
    decoded.rc = job_request_decode(body, &decoded.job, &decoded.err);
    return decoded;
}

/* Backticks stand for double quotes. */
static struct decoded decode(const char *text)
{
    AUTO_FREE char *json = xstrdup(text);
    for (char *quote = json; (quote = strchr(quote, '`'));)
        *quote = '"';
    return decode_json(cJSON_Parse(json));
}

static void only_the_command_is_required(void **state)
{
    (void)state;
    DECODED d = decode("{`command`: [`true`], `name`: null, `env`: null, `resources`: null}");
    assert_int_equal(d.rc, 0);
    assert_int_equal(d.job.spec.class, CLASS_FLEXIBLE);
    assert_int_equal(d.job.spec.count, 1);
    assert_true(d.job.spec.requeue);
    assert_false(d.job.spec.wait_for_node);
    assert_int_equal(d.job.spec.request.cpu_milli, 0);
    assert_int_equal(d.job.spec.request.memory_bytes, 0);
    assert_null(d.job.spec.user);
    assert_null(d.job.name);
    assert_null(d.job.program.directory);
}

static void every_field_arrives(void **state)
{
    (void)state;
    DECODED d =
        decode("{`command`: [`echo`, ``, `a b`], `resources`: {`cpus`: 0.3, `memory`: `1.5G`, `GPU`: 2},"
               "`class`: `opportunistic`, `queue`: `q`, `priority`: -4, `count`: 7, `name`: `n`,"
               "`user`: `u`, `cwd`: `/tmp`, `env`: {`A`: `b=c`, `a`: ``}, `wait_for_node`: true}");
    assert_int_equal(d.rc, 0);
    assert_int_equal(d.job.program.argument_count, 3);
    assert_string_equal(d.job.program.arguments[1], "");
    assert_string_equal(d.job.program.arguments[2], "a b");
    assert_int_equal(d.job.program.variable_count, 2);
    assert_string_equal(d.job.program.variables[0], "A=b=c");
    assert_string_equal(d.job.program.variables[1], "a=");
    assert_string_equal(d.job.program.directory, "/tmp");
    assert_int_equal(d.job.spec.request.cpu_milli, 300);
    assert_int_equal(d.job.spec.request.memory_bytes, 1536 * MIB);
    assert_int_equal(d.job.spec.request.countable_count, 1);
    assert_string_equal(d.job.spec.request.countables[0].name, "gpu");
    assert_int_equal(d.job.spec.class, CLASS_OPPORTUNISTIC);
    assert_int_equal(d.job.spec.priority, -4);
    assert_int_equal(d.job.spec.count, 7);
    assert_true(d.job.spec.wait_for_node);
    assert_string_equal(d.job.spec.queue, "q");
    assert_string_equal(d.job.spec.user, "u");
    assert_string_equal(d.job.name, "n");
}

static void no_requeue_is_guaranteed_unless_it_says_otherwise(void **state)
{
    (void)state;
    DECODED plain = decode("{`command`: [`true`], `requeue`: false}");
    DECODED flexible = decode("{`command`: [`true`], `requeue`: false, `class`: `flexible`}");
    assert_int_equal(plain.job.spec.class, CLASS_GUARANTEED);
    assert_int_equal(flexible.job.spec.class, CLASS_FLEXIBLE);
    assert_false(flexible.job.spec.requeue);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "command is missing"},
        {"{`command`: `ls -l`}", "not an array"},
        {"{`command`: []}", "command is empty"},
        {"{`command`: [``]}", "command[0] is empty"},
        {"{`command`: [`sleep`, 1]}", "command[1] must be a string"},
        {"{`command`: [`x`], `cpus`: 1}", "cpus"},
        {"{`command`: [`x`], `count`: 0}", "count"},
        {"{`command`: [`x`], `count`: 1.5}", "count"},
        {"{`command`: [`x`], `priority`: 1e9}", "priority"},
        {"{`command`: [`x`], `class`: `best`}", "opportunistic"},
        {"{`command`: [`x`], `requeue`: `no`}", "requeue"},
        {"{`command`: [`x`], `cwd`: `src`}", "absolute"},
        {"{`command`: [`x`], `env`: [`A=b`]}", "env"},
        {"{`command`: [`x`], `env`: {`A`: 1}}", "value of A"},
        {"{`command`: [`x`], `env`: {`A=B`: ``}}", "'A=B'"},
        {"{`command`: [`x`], `resources`: [1]}", "resources"},
        {"{`command`: [`x`], `resources`: {`cpus`: 0}}", "cpus must be above 0"},
        {"{`command`: [`x`], `resources`: {`cpus`: -1}}", "cpus"},
        {"{`command`: [`x`], `resources`: {`memory`: `0M`}}", "memory must be above 0"},
        {"{`command`: [`x`], `resources`: {`memory`: `512`}}", "ambiguous"},
        {"{`command`: [`x`], `resources`: {`memory`: 512}}", "ambiguous"},
        {"{`command`: [`x`], `resources`: {`memory_mib`: `512`}}", "must be a number"},
        {"{`command`: [`x`], `resources`: {`memory`: `1G`, `memory_mib`: 1}}", "not both"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DECODED d = decode(cases[i][0]);
        if (d.rc >= 0 || d.rc == -E2BIG || !strstr(d.err.message, cases[i][1]))
            fail_msg("%s gave %d: %s", cases[i][0], d.rc, d.err.message);
    }
}

static int decode_command_of(size_t count, size_t length)
{
    AUTO_FREE char *word = memset(xcalloc(length + 1, 1), 'x', length);
    cJSON *body = cJSON_CreateObject();
    cJSON *command = cJSON_AddArrayToObject(body, "command");
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(command, cJSON_CreateString(word));
    DECODED d = decode_json(body);
    return d.rc;
}

static void limits_are_exact(void **state)
{
    (void)state;
    assert_int_equal(decode_command_of(1, PROGRAM_STRING_BYTES_MAX), 0);
    assert_int_equal(decode_command_of(1, PROGRAM_STRING_BYTES_MAX + 1), -E2BIG);
    assert_int_equal(decode_command_of(PROGRAM_STRINGS_MAX, 1), 0);
    assert_int_equal(decode_command_of(PROGRAM_STRINGS_MAX + 1, 1), -E2BIG);
    assert_int_equal(decode_command_of(PROGRAM_BYTES_MAX / 1024, 1023), 0);
    assert_int_equal(decode_command_of(PROGRAM_BYTES_MAX / 1024 + 1, 1023), -E2BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_command_is_required),
        cmocka_unit_test(every_field_arrives),
        cmocka_unit_test(no_requeue_is_guaranteed_unless_it_says_otherwise),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(limits_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
