/* Item files, and the #SUBLET and #SBATCH lines of scripts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/directives.h"
#include "allocator/cli/items.h"
#include "allocator/cli/slurm_values.h"
#include "shared/text.h"

struct outcome {
    char text[1024];
};

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in '%s'", part, text);
}

/* The items as JSON, or the error. */
static struct outcome items_of_bytes(const char *bytes, size_t length)
{
    struct text_file file = {memcpy(xcalloc(length + 1, 1), bytes, length), length};
    AUTO_JSON cJSON *items = cJSON_CreateArray();
    struct err err;
    struct outcome out;
    int rc = items_parse(&file, items, &err);
    AUTO_FREE char *json = cJSON_PrintUnformatted(items);
    text_copy(out.text, sizeof out.text, rc < 0 ? err.message : json);
    text_file_free(&file);
    return out;
}

#define ITEMS_OF(literal) items_of_bytes((literal), sizeof(literal) - 1).text

static void items_are_as_typed_however_the_file_was_saved(void **state)
{
    (void)state;
    const char *expected = "[\"a b\",\" 'c' \",\"$(d)\",\"#e\"]";
    assert_string_equal(ITEMS_OF("a b\n 'c' \n$(d)\n#e\n"), expected);
    assert_string_equal(ITEMS_OF("\xEF\xBB\xBF"
                                 "a b\r\n\r\n 'c' \r\n \t\r\n$(d)\r\n#e"),
                        expected);
    assert_string_equal(ITEMS_OF("a b\r 'c' \r$(d)\r#e\r"), expected);
    assert_string_equal(ITEMS_OF("a b\r\r\n 'c' \n\xEF\xBB\xBF$(d)\r\n#e\r"), expected);
    assert_string_equal(ITEMS_OF("a\rb\n"), "[\"a\\rb\"]");
}

static void an_item_file_that_is_not_text_is_refused(void **state)
{
    (void)state;
    assert_has(ITEMS_OF("\xFF\xFE"
                        "a\0\n\0"),
               "UTF-16");
    assert_has(ITEMS_OF("a\ncaf\xE9\n"), "line 2 is not valid UTF-8");
    assert_has(ITEMS_OF("\r\n \n"), "no items");
    assert_has(ITEMS_OF(""), "no items");
}

/* "name=value name | warning", or the error. */
static struct outcome flags_of(const char *script, const char *command_line)
{
    AUTO_FREE char *line = xasprintf("sublet submit %s job.sh", command_line);
    char *argv[16], *rest;
    int argc = 0;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        argv[argc++] = word;
    struct invocation call = {0};
    struct err err;
    assert_int_equal(arguments_parse(argc, argv, &call, &err), 0);
    struct directives directives;
    struct outcome out = {""};
    int rc = directives_read(script, &call, &directives, &err);
    ARRAY_FOREACH (given, &directives.call.flags)
        text_append(out.text, sizeof out.text, "%s%s%s%s", *out.text ? " " : "", given->flag->name,
                    given->flag->value ? "=" : "", given->flag->value ? given->value : "");
    ARRAY_FOREACH (warning, &directives.warnings)
        text_append(out.text, sizeof out.text, " | %s", *warning);
    if (rc < 0)
        text_copy(out.text, sizeof out.text, err.message);
    directives_free(&directives);
    ARRAY_FREE(&call.flags);
    return out;
}

static void sublet_lines_are_read_like_a_command_line(void **state)
{
    (void)state;
    assert_string_equal(flags_of("#!/bin/sh\n\n#SUBLET -c 2 --name \"a #b\" --hold # why\n"
                                 "# a remark\n##SUBLET --gpus 1\n#sublet is a scheduler\n"
                                 "  #sublet\t--env='A=$(b)' -o x\\ y\n",
                                 "")
                            .text,
                        "cpus=2 name=a #b hold env=A=$(b) output=x y");
    assert_string_equal(flags_of("#SUBLET -c 2\ntrue\n#SUBLET -c 3\n#SUBLET -c 4", "").text,
                        "cpus=2 | line 3: options after the script's first command are ignored");
    assert_true(directives_found("#!/bin/sh\n\n# a remark\n#SBATCH -c 2"));
    assert_false(directives_found("#!/bin/sh\ncat <<END\n#SBATCH -c 2\nEND\n"));
}

static void sbatch_lines_become_our_flags(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"-J x -p long -a 1-9:2%3 -H", "name=x queue=long array=1-9:2%3 hold"},
        {"--job-name 'a b' --part=long -D /w --no-requeue --requeue",
         "name=a b queue=long cwd=/w no-requeue"},
        {"-c4 -N 1 -n 1 --mem=512", "cpus=4 memory=524288K"},
        {"--mem-per-cpu=1gb --cpus-per-task 3", "cpus=3 memory=3145728K"},
        {"--gres=gpu:2 --mem-per-gpu=1M", "gpus=2 memory=2048K"},
        {"--gres gpu", "gpus=1"},
        {"-G 3", "gpus=3"},
        {"-t 90", "time=5400s"},
        {"--time=UNLIMITED", ""},
        {"--signal=B:USR1@90 -t 10", "warn-signal=USR1 grace=90s time=510s"},
        {"-d afterok:1:2,afternotok:3,4", "after=1:2 after-failure=3 after-any=4"},
        {"-w n[08-10],big -x a[1,3]b", "node=n08,n09,n10,big exclude=a1b,a3b"},
        {"--export=ALL,A=b", "env=A=b"},
        {"-o %x-%J.%t%%j -e %3j%", "output=%x-%J.0%%j error=%3j%"},
        {"-o %s%s%s -e %j-%2a", "output=batchbatchbatch error=%j-%2a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *script = xasprintf("#!/bin/bash\n#SBATCH %s\n", cases[i][0]);
        assert_string_equal(flags_of(script, "").text, cases[i][1]);
    }
}

static void what_cannot_be_honoured_gets_a_warning_or_an_error_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"#SBATCH --mail-user a@b -c 2", "cpus=2 | line 2: #SBATCH --mail-user is ignored"},
        {"#SBATCH -Aproject --exclusive",
         "-A is ignored: the nearest is --queue | line 2: #SBATCH --exclusive is"},
        {"#SBATCH --time-min=5", "--time-min is ignored: Sublet has no such option"},
        {"#SBATCH --cpu-per-task=4", "is ignored: did you mean --cpus-per-task?"},
        {"#SBATCH --open-mode=append", "first attempt empties its files"},
        {"#SBATCH -n 4 -c 2",
         "cpus=8 env=SLURM_NTASKS=4 env=SLURM_CPUS_PER_TASK=2 | line 2: #SBATCH --ntasks:"},
        {"#SBATCH -N 2-4", "one node"},
        {"#SBATCH --mem=0", "name a size"},
        {"#SBATCH --gres=gpu:a100:2,tmp:9G", "gpus=2 | line 2: #SBATCH --gres: the type is ignored"},
        {"#SBATCH --gres=gpu:2080ti", "gpus=1 | line 2: #SBATCH --gres: the type is ignored"},
        {"#SBATCH -p a,b", "queue=a | "},
        {" #SBATCH -c 2", " | line 2: ignored, as in Slurm"},
        {"#SBATCH -H\nsrun ./a\nsrun ./b", "hold | line 3: Sublet has no srun"},
        {"#SBATCH -t 1h", "line 2: #SBATCH --time: '1h' is not one of Slurm's times"},
        {"#SBATCH\xC2\xA0--mem=1G", "line 2: it has a no-break space"},
        {"#SBATCH --array=9-1", "backwards"},
        {"#SBATCH --mem", "line 2: #SBATCH --mem: it needs a value"},
        {"#SBATCH -d afterok:$FIRST", "'$FIRST' is not a job's id"},
        {"#SBATCH -d afterok:1?afterok:2", "no 'or'"},
        {"#SBATCH -w n[1-5000]", "limit of 1000 nodes"},
        {"#SUBLET --cpsu 2", "line 2: unknown option '--cpsu'; did you mean '--cpus'?"},
        {"#SUBLET --memory 512", "line 2: --memory: the size '512' has no unit"},
        {"#SUBLET --name a b", "line 2: 'b' is not an option"},
        {"#SUBLET --name 'a", "line 2: a ' is not closed"},
        {"#SUBLET --after ''", "line 2: --after: it is empty"},
        {"#SUBLET --url unix:x", "line 2: --url works only on the command line"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *script = xasprintf("#!/bin/bash\n%s\n", cases[i][0]);
        assert_has(flags_of(script, "").text, cases[i][1]);
    }
}

static void the_command_line_wins_and_then_sublet_lines(void **state)
{
    (void)state;
    const char *script = "#SUBLET -q ours --after 1 -e A=1\n#SBATCH -p theirs -a 1-9 -c 2 --mem-per-cpu=1M\n";
    assert_string_equal(flags_of(script, "").text,
                        "array=1-9 cpus=2 memory=2048K queue=ours after=1 env=A=1");
    assert_string_equal(flags_of(script, "-c 4 -n 2 --after 7 -e B=2").text,
                        "memory=4096K queue=ours env=A=1 cpus=4 count=2 after=7 env=B=2");
}

static void slurms_times_are_read_as_slurm_reads_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t seconds;
    } cases[] = {{"5", 300},      {"5:30", 330},     {"100:00:01", 360001},
                 {"2-1", 176400}, {"1-0:30", 88200}, {"1-01:01:01", 90061},
                 {"0", 0},        {"", -1},          {"1:", -1},
                 {"1:2:3:4", -1}, {"1:2-3", -1},     {"999999999-0", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t seconds;
        struct err err;
        assert_int_equal(slurm_time_parse(cases[i].text, &seconds, &err) < 0 ? -1 : seconds,
                         cases[i].seconds);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_as_typed_however_the_file_was_saved),
        cmocka_unit_test(an_item_file_that_is_not_text_is_refused),
        cmocka_unit_test(sublet_lines_are_read_like_a_command_line),
        cmocka_unit_test(sbatch_lines_become_our_flags),
        cmocka_unit_test(what_cannot_be_honoured_gets_a_warning_or_an_error_with_its_line),
        cmocka_unit_test(the_command_line_wins_and_then_sublet_lines),
        cmocka_unit_test(slurms_times_are_read_as_slurm_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
