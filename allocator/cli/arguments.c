/* Reading the command line. Global flags may stand before, between or after a command's words. */
#include "allocator/cli/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <strings.h>

#include "allocator/cli/slurm_advice.h"
#include "allocator/cli/suggest.h"
#include "shared/text.h"
#include "shared/units.h"

enum {
    FLAGS_MAX = 64,        /* Of one command. */
    LONG_ONLY_FIRST = 256, /* getopt's codes for flags with no letter. */
};

struct flag_set {
    size_t count;
    const struct flag *flags[FLAGS_MAX];
    struct option options[FLAGS_MAX + 1];
    char letters[2 * FLAGS_MAX + 3];
};

static void flag_set_add(struct flag_set *set, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        INVARIANT(set->count < FLAGS_MAX);
        set->options[set->count] = (struct option){
            .name = flag->name,
            .has_arg = flag->value ? required_argument : no_argument,
            .val = flag->letter ? flag->letter : LONG_ONLY_FIRST + (int)set->count,
        };
        set->flags[set->count++] = flag;
        if (flag->letter)
            text_append(set->letters, sizeof set->letters, "%c%s", flag->letter, flag->value ? ":" : "");
    }
}

static const struct flag *flag_with_code(const struct flag_set *set, int code)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->options[i].val == code)
            return set->flags[i];
    return NULL;
}

/* 0 unless the word is an option of Slurm's that means something for this command. */
static int refuse_slurm_option(const struct flag_set *set, const char *word, struct err *err)
{
    size_t length = strcspn(word, "=");
    const struct slurm_advice *advice = slurm_advice_for(word, length);
    for (size_t i = 0; advice && i < set->count; i++)
        if (strcmp(set->flags[i]->name, advice->flag) == 0)
            return err_set(err, -EINVAL, "'%.*s' is Slurm's option: %s", (int)length, word, advice->text);
    return 0;
}

/* getopt leaves the code of a misused flag in optopt, the letter of an unknown one, or else 0. */
static int refuse_flag(const struct flag_set *set, char *const *argv, struct err *err)
{
    const struct flag *misused = flag_with_code(set, optopt);
    if (misused && misused->value)
        return err_set(err, -EINVAL, "--%s needs a value: --%s %s", misused->name, misused->name,
                       misused->value);
    if (misused)
        return err_set(err, -EINVAL, "--%s takes no value", misused->name);
    /* getopt has not left a word that it stopped in the middle of. */
    const char *cluster = argv[optind], *word = argv[optind - 1];
    for (size_t i = 0; optopt && cluster && *cluster == '-' && i < set->count; i++)
        if (strcmp(cluster + 1, set->flags[i]->name) == 0 && strchr(cluster, optopt))
            return err_set(err, -EINVAL, "unknown option '%s'; did you mean '-%s'?", cluster, cluster);
    const char letter[] = {'-', (char)optopt, '\0'};
    if (refuse_slurm_option(set, optopt ? letter : word, err) < 0)
        return -EINVAL;
    if (optopt)
        return err_set(err, -EINVAL, "unknown option '%s'", letter);
    AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < set->count; i++)
        suggestion_consider(&suggestion, set->flags[i]->name);
    if (suggestion.best)
        return err_set(err, -EINVAL, "unknown option '--%s'; did you mean '--%s'?", name, suggestion.best);
    return err_set(err, -EINVAL, "unknown option '--%s'", name);
}

/* Moves the flags out of call->operands. getopt skips the word before them, as it would a program's name. */
static int take_flags(struct invocation *call, struct err *err)
{
    struct flag_set set = {0};
    bool stop_at_operand = !call->command || call->command->runs_program;
    text_copy(set.letters, sizeof set.letters, stop_at_operand ? "+:" : ":");
    flag_set_add(&set, global_flags);
    flag_set_add(&set, call->command ? call->command->flags : NULL);

    char **argv = call->operands - 1;
    int argc = call->operand_count + 1;
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, set.letters, set.options, NULL)) != -1;) {
        const struct flag *flag = flag_with_code(&set, code);
        if (!flag)
            return refuse_flag(&set, argv, err);
        /* getopt takes any beginning of a name, but sbatch's --wait is not --wait-for-node. */
        const char *word = argv[optind - 1];
        bool cut_short = !flag->value && !flag->letter && strcmp(word + 2, flag->name) != 0;
        if (cut_short && refuse_slurm_option(&set, word, err) < 0)
            return -EINVAL;
        ARRAY_PUSH(&call->flags, ((struct given_flag){flag, optarg}));
    }
    call->operands = argv + optind;
    call->operand_count = argc - optind;
    return 0;
}

bool command_in_group(const struct subcommand *command, const char *group)
{
    size_t length = strlen(group);
    return strncmp(command->name, group, length) == 0 && command->name[length] == ' ';
}

/* What those who come from Slurm or a shell may type, or the second word of a command alone. */
static const char *command_known_as(const char *word)
{
    static const char *const others[][2] = {
        {"sbatch", "submit"},
        {"srun", "run"},
        {"squeue", "jobs"},
        {"scancel", "cancel"},
        {"sinfo", "nodes"},
        {"sacct", "report"},
        {"seff", "report"},
        {"scontrol", "update"},
        {"requeue", "retry"},
        {"ls", "jobs"},
        {"ps", "jobs"},
        {"list", "jobs"},
        {"kill", "cancel"},
        {"stop", "cancel"},
        {"rm", "cancel"},
        {"drain", "node drain"},
        {"resume", "node resume"},
        {"import-yarn", "config import-yarn"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(word, others[i][0]) == 0)
            return others[i][1];
    return NULL;
}

static int take_command_word(struct invocation *call, struct err *err)
{
    const char *word = *call->operands++;
    call->operand_count--;
    if (strcmp(word, "help") == 0) {
        static const struct flag help = {.name = "help"};
        ARRAY_PUSH(&call->flags, ((struct given_flag){&help, NULL}));
        return 0;
    }
    AUTO_FREE char *name = call->group ? xasprintf("%s %s", call->group, word) : xstrdup(word);
    struct suggestion suggestion = {.typed = name};
    for (const struct subcommand *const *command = subcommands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) {
            call->command = *command;
            return 0;
        }
        if (command_in_group(*command, name)) {
            call->group = word;
            return 0;
        }
        if ((*command)->summary)
            suggestion_consider(&suggestion, (*command)->name);
    }
    const char *meant = command_known_as(name) ? command_known_as(name) : suggestion.best;
    if (meant)
        return err_set(err, -EINVAL, "unknown command '%s'; did you mean '%s'?", name, meant);
    return err_set(err, -EINVAL, "unknown command '%s'", name);
}

static int check_operand_count(const struct invocation *call, struct err *err)
{
    const struct subcommand *command = call->command;
    if (call->operand_count < command->operands_least)
        return err_set(err, -EINVAL, "%s is missing: sublet %s %s",
                       command->runs_program ? "the command to run" : "an argument", command->name,
                       command->operands);
    if (call->operand_count > command->operands_most)
        return err_set(err, -EINVAL, "unexpected argument '%s'", call->operands[command->operands_most]);
    return 0;
}

int arguments_parse(int argc, char **argv, struct invocation *call, struct err *err)
{
    call->operands = argv + 1;
    call->operand_count = argc - 1;
    int rc = take_flags(call, err);
    while (rc == 0 && !call->command && call->operand_count > 0) {
        rc = take_command_word(call, err);
        if (rc == 0)
            rc = take_flags(call, err);
    }
    call->json = flag_given(call, "json");
    if (rc < 0 || !call->command || flag_given(call, "help") || flag_given(call, "version"))
        return rc;
    return check_operand_count(call, err);
}

static const struct given_flag *last_given(const struct invocation *call, const char *name)
{
    for (size_t i = call->flags.count; i > 0; i--)
        if (strcmp(call->flags.items[i - 1].flag->name, name) == 0)
            return &call->flags.items[i - 1];
    return NULL;
}

bool flag_given(const struct invocation *call, const char *name)
{
    return last_given(call, name) != NULL;
}

const char *flag_value(const struct invocation *call, const char *name)
{
    const struct given_flag *given = last_given(call, name);
    return given ? given->value : NULL;
}

int flag_integer(const struct invocation *call, const char *name, int64_t least, int64_t most, int64_t *value,
                 struct err *err)
{
    const char *text = flag_value(call, name);
    if (text && integer_parse(text, least, most, value, err) < 0)
        return err_wrap(err, -EINVAL, "--%s", name);
    return 0;
}

int word_choose(const char *word, const char *const *choices, struct err *err)
{
    struct suggestion suggestion = {.typed = word};
    char all[ERR_MESSAGE_MAX] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(word, choices[i]) == 0)
            return i;
        suggestion_consider(&suggestion, choices[i]);
        text_append(all, sizeof all, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    if (suggestion.best)
        return err_set(err, -EINVAL, "unknown value '%s'; did you mean '%s'?", word, suggestion.best);
    return err_set(err, -EINVAL, "'%s' is not %s", word, all);
}

int id_check(const char *id, const char *what, struct err *err)
{
    int digits = (int)strspn(id, "0123456789");
    if (strcmp(what, "job") == 0 && digits > 0 && id[digits] == '_')
        return err_set(
            err, -EINVAL,
            "'%s' is not a job's id: an array is one job, %.*s, and show, logs and signal take --index", id,
            digits, id);
    return text_is_name(id, NAME_SIZE) ? 0 : err_set(err, -EINVAL, "'%s' is not a %s's id", id, what);
}

int operands_check_ids(const struct invocation *call, const char *what, struct err *err)
{
    int rc = 0;
    for (int i = 0; rc == 0 && i < call->operand_count; i++)
        rc = id_check(call->operands[i], what, err);
    return rc;
}
