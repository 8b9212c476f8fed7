/* Reading the command line, and the job that it describes. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/submission.h"
#include "shared/text.h"

struct parsed {
    char line[256];
    char *argv[32];
    struct invocation call;
    struct submission submission;
    struct err err;
};

static int start(void **state)
{
    *state = xcalloc(1, sizeof(struct parsed));
    return 0;
}

static void reset(struct parsed *parsed)
{
    ARRAY_FREE(&parsed->call.flags);
    submission_free(&parsed->submission);
    memset(parsed, 0, sizeof *parsed);
}

static int finish(void **state)
{
    reset(*state);
    free(*state);
    return 0;
}

static int parse(struct parsed *parsed, const char *words)
{
    reset(parsed);
    text_format(parsed->line, sizeof parsed->line, "sublet %s", words);
    int argc = 0;
    for (char *rest = parsed->line; rest;)
        parsed->argv[argc++] = strsep(&rest, " ");
    return arguments_parse(argc, parsed->argv, &parsed->call, &parsed->err);
}

static int prepare(struct parsed *parsed, const char *words)
{
    int rc = parse(parsed, words);
    return rc < 0 ? rc : submission_prepare(&parsed->call, &parsed->submission, &parsed->err);
}

static void global_flags_stand_anywhere(void **state)
{
    struct parsed *parsed = *state;
    static const char *const lines[] = {"--json --url U token revoke 7", "token --json --url=U revoke 7",
                                        "token revoke --url U 7 --json",
                                        "--url V token revoke 7 --json --url U"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(parse(parsed, lines[i]), 0);
        assert_ptr_equal(parsed->call.command, &token_revoke_command);
        assert_true(parsed->call.json);
        assert_string_equal(flag_value(&parsed->call, "url"), "U");
        assert_int_equal(parsed->call.operand_count, 1);
        assert_string_equal(parsed->call.operands[0], "7");
    }
}

static void a_programs_flags_are_its_own(void **state)
{
    struct parsed *parsed = *state;
    static const char *const lines[] = {"run -n2 ls --json --help", "run --count 2 -- ls --json --help"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(parse(parsed, lines[i]), 0);
        assert_false(parsed->call.json);
        assert_false(flag_given(&parsed->call, "help"));
        assert_string_equal(flag_value(&parsed->call, "count"), "2");
        assert_int_equal(parsed->call.operand_count, 3);
    }
}

static void mistakes_are_named(void **state)
{
    struct parsed *parsed = *state;
    static const char *const cases[][2] = {
        {"stauts", "did you mean 'status'"},
        {"JOBS", "did you mean 'jobs'"},
        {"sub x", "did you mean 'submit'"},
        {"token lsit", "did you mean 'token list'"},
        {"run --memroy=1G x", "did you mean '--memory'"},
        {"squeue", "did you mean 'jobs'"},
        {"drain n1", "did you mean 'node drain'"},
        {"jobs -state running", "did you mean '--state'"},
        {"submit --partition=a x", "'--partition' is Slurm's option: use --queue"},
        {"submit -Jname x", "'-J' is Slurm's option: use --name"},
        {"run --cpus-per-task 2 x", "use --cpus"},
        {"submit --wait x", "'sublet wait'"},
        {"submit --exclusive x", "all of a node's CPUs"},
        {"jobs --me", "use --user"},
        {"jobs --wrap", "unknown option '--wrap'"},
        {"run --class guaranted x", "did you mean 'guaranteed'"},
        {"run --after afterok:1 x", "--after: 'afterok' is not a job's id"},
        {"run --after 17_3 x", "an array is one job, 17,"},
        {"run --cpus", "--cpus needs a value"},
        {"jobs --json=1", "--json takes no value"},
        {"jobs -x", "'-x'"},
        {"run --", "the command to run is missing"},
        {"show 1 2", "unexpected argument '2'"},
        {"run --memory 512 x", "no unit"},
        {"run --count 0 x", "--count"},
        {"run --resource gpu x", "NAME=AMOUNT"},
        {"run --env =1 x", "NAME=VALUE"},
        {"run --env SUBLET_TOKEN=t x", "never passed"},
        {"run --idempotency-key a\nb x", "--idempotency-key"},
        {"run \xff", "not valid UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(prepare(parsed, cases[i][0]), -EINVAL);
        if (!strstr(parsed->err.message, cases[i][1]))
            fail_msg("'%s' gave: %s", cases[i][0], parsed->err.message);
    }
}

static void nothing_far_off_or_hidden_is_suggested(void **state)
{
    struct parsed *parsed = *state;
    static const char *const lines[] = {"frobnicate", "demo-wrok", "x"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(parse(parsed, lines[i]), -EINVAL);
        assert_null(strstr(parsed->err.message, "did you mean"));
    }
}

static void flags_become_the_job(void **state)
{
    struct parsed *parsed = *state;
    clearenv();
    setenv("KEPT", "a=b", 1);
    setenv("REPLACED", "old", 1);
    setenv("SUBLET_TOKEN", "secret", 1);
    assert_int_equal(prepare(parsed, "submit -c 0.25 --mem 1.5g --resource GPU=2 --priority -3 --no-requeue "
                                     "--wait-for-node --cwd /srv -e REPLACED= echo -n"),
                     0);
    AUTO_FREE char *body = cJSON_PrintUnformatted(parsed->submission.body);
    assert_string_equal(body, "{\"command\":[\"echo\",\"-n\"],"
                              "\"resources\":{\"cpus\":0.25,\"memory_mib\":1536,\"gpu\":2},"
                              "\"priority\":-3,\"requeue\":false,\"wait_for_node\":true,\"cwd\":\"/srv\","
                              "\"env\":{\"KEPT\":\"a=b\",\"PWD\":\"/srv\",\"REPLACED\":\"\"}}");
}

static void each_submission_has_its_own_key(void **state)
{
    struct parsed *parsed = *state;
    assert_int_equal(prepare(parsed, "submit true"), 0);
    AUTO_FREE char *first = xstrdup(parsed->submission.key);
    assert_int_equal(prepare(parsed, "submit true"), 0);
    assert_int_equal(strlen(first), 32);
    assert_string_not_equal(parsed->submission.key, first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(global_flags_stand_anywhere),
        cmocka_unit_test(a_programs_flags_are_its_own),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(nothing_far_off_or_hidden_is_suggested),
        cmocka_unit_test(flags_become_the_job),
        cmocka_unit_test(each_submission_has_its_own_key),
    };
    return cmocka_run_group_tests(tests, start, finish);
}
