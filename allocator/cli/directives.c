/* #SUBLET lines overrule #SBATCH lines, so that one script can serve both schedulers. */
#include "allocator/cli/directives.h"

#include <errno.h>
#include <strings.h>

#include "allocator/cli/arguments.h"
#include "allocator/cli/job_options.h"
#include "allocator/cli/sbatch.h"
#include "allocator/cli/submission.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xC2\xA0" /* Comes with text that is pasted from a web page. */

enum { MARK_LENGTH = sizeof "#SUBLET" - 1, DIRECTIVE_WORDS_MAX = 1000 };

enum line_kind { LINE_COMMENT, LINE_COMMAND, LINE_SUBLET, LINE_SBATCH, LINE_ALMOST_SBATCH };

struct reading {
    struct directives *out;
    struct invocation own; /* From the #SUBLET lines. */
    struct sbatch sbatch;
    int line;
    bool past_header, warned_of_late_line, warned_of_srun;
};

static bool has_mark(const char *line, const char *mark)
{
    if (strncasecmp(line, mark, MARK_LENGTH) != 0)
        return false;
    const char *rest = line + MARK_LENGTH;
    size_t blanks = strspn(rest, BLANKS);
    /* In lower case it may be the first word of a remark. */
    bool ends = blanks > 0 || strncmp(rest, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
    return rest[blanks] == '-' || (ends && strncmp(line, mark, MARK_LENGTH) == 0);
}

static enum line_kind kind_of(const char *line)
{
    const char *start = line + strspn(line, BLANKS);
    if (has_mark(start, "#SUBLET"))
        return LINE_SUBLET;
    if (has_mark(start, "#SBATCH"))
        return strncmp(line, "#SBATCH", MARK_LENGTH) == 0 ? LINE_SBATCH : LINE_ALMOST_SBATCH;
    return strchr("#\n", *start) ? LINE_COMMENT : LINE_COMMAND;
}

bool directives_found(const char *text)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line != '\0')
        if (kind_of(line) != LINE_COMMENT && kind_of(line) != LINE_ALMOST_SBATCH)
            return kind_of(line) != LINE_COMMAND;
    return false;
}

/* Quotes, backslashes and # work as in a shell, but nothing is expanded. */
static int take_word(const char **cursor, char *word, struct err *err)
{
    char quote = '\0';
    const char *in = *cursor;
    for (; *in && (quote || !strchr(BLANKS, *in)); in++) {
        if (!quote && strncmp(in, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0)
            return err_set(err, -EINVAL, "it has a no-break space: type a plain one in its place");
        if (*in == quote)
            quote = '\0';
        else if (!quote && (*in == '"' || *in == '\''))
            quote = *in;
        else if (*in == '\\' && in[1] && (!quote || (quote == '"' && strchr("\"\\", in[1]))))
            *word++ = *++in;
        else
            *word++ = *in;
    }
    *word = '\0';
    *cursor = in;
    return quote ? err_set(err, -EINVAL, "a %c is not closed", quote) : 0;
}

static int split(struct directives *out, const char *text, word_list *words, struct err *err)
{
    AUTO_FREE char *word = xstrdup(text);
    for (text += strspn(text, BLANKS); *text && *text != '#'; text += strspn(text, BLANKS)) {
        if (out->texts.count >= DIRECTIVE_WORDS_MAX)
            return err_set(err, -EINVAL, "the options are above the limit of %d words", DIRECTIVE_WORDS_MAX);
        if (take_word(&text, word, err) < 0)
            return -EINVAL;
        char *kept = xstrdup(word);
        ARRAY_PUSH(&out->texts, kept);
        ARRAY_PUSH(words, kept);
    }
    return 0;
}

/* A script may describe its job, but not, with --url, where the caller's token is sent. */
static int refuse_global_flags(const struct invocation *call, struct err *err)
{
    for (const struct flag *flag = global_flags; flag->name; flag++)
        if (flag_given(call, flag->name))
            return err_set(err, -EINVAL, "--%s works only on the command line", flag->name);
    return 0;
}

static int read_own_line(struct reading *reading, const word_list *words, struct err *err)
{
    static const struct subcommand command = {.name = "submit",
                                              .flags = submission_flags,
                                              .operands_most = OPERANDS_UNLIMITED,
                                              .runs_program = true};
    struct invocation call = {.command = &command};
    AUTO_FREE char **argv = xcalloc(words->count + 2, sizeof *argv);
    argv[0] = "sublet";
    memcpy(argv + 1, words->items, words->count * sizeof *argv);
    int rc = arguments_parse((int)words->count + 1, argv, &call, err);
    if (rc == 0 && call.operand_count > 0)
        rc = err_set(err, -EINVAL, "'%s' is not an option; put quotes around a value with blanks",
                     call.operands[0]);
    if (rc == 0)
        rc = refuse_global_flags(&call, err);
    if (rc == 0)
        rc = submission_check_flags(&call, err);
    ARRAY_FOREACH (given, &call.flags)
        ARRAY_PUSH(&reading->own.flags, *given);
    ARRAY_FREE(&call.flags);
    return rc;
}

static void warn(struct reading *reading, const char *text)
{
    ARRAY_PUSH(&reading->out->warnings, xasprintf("line %d: %s", reading->line, text));
}

static void read_command(struct reading *reading, const char *line)
{
    reading->past_header = true;
    line += strspn(line, BLANKS);
    if (reading->out->for_slurm && !reading->warned_of_srun && strncmp(line, "srun ", strlen("srun ")) == 0) {
        warn(reading, "Sublet has no srun: remove the word, and the program runs in the job's container");
        reading->warned_of_srun = true;
    }
}

static int read_line(struct reading *reading, const char *line, struct err *err)
{
    enum line_kind kind = kind_of(line);
    if (kind == LINE_COMMAND)
        read_command(reading, line);
    if (kind == LINE_COMMAND || kind == LINE_COMMENT)
        return 0;
    if (reading->past_header) {
        if (!reading->warned_of_late_line)
            warn(reading, "options after the script's first command are ignored");
        reading->warned_of_late_line = true;
        return 0;
    }
    if (kind == LINE_ALMOST_SBATCH) {
        warn(reading, "ignored, as in Slurm: #SBATCH must start the line, in capitals");
        return 0;
    }
    reading->out->for_slurm |= kind == LINE_SBATCH;
    word_list words = {0};
    int rc = split(reading->out, line + strspn(line, BLANKS) + MARK_LENGTH, &words, err);
    if (rc == 0 && words.count > 0)
        rc = kind == LINE_SUBLET ? read_own_line(reading, &words, err)
                                 : sbatch_read_line(&reading->sbatch, reading->line, &words, err);
    ARRAY_FREE(&words);
    return rc;
}

int directives_read(const char *text, const struct invocation *command_line, struct directives *out,
                    struct err *err)
{
    *out = (struct directives){.for_slurm = strstr(text, "SLURM_") != NULL};
    struct reading reading = {.out = out, .sbatch.out = out};
    AUTO_FREE char *copy = xstrdup(text);
    int rc = 0;
    for (char *rest = copy; rc == 0 && rest;) {
        reading.line++;
        rc = read_line(&reading, strsep(&rest, "\n"), err);
    }
    if (rc < 0) {
        rc = err_wrap(err, -EINVAL, "line %d", reading.line);
    } else {
        job_options_overlay(&reading.own, command_line);
        sbatch_finish(&reading.sbatch, &reading.own);
        job_options_overlay(&out->call, &reading.own);
    }
    ARRAY_FREE(&reading.own.flags);
    return rc;
}

static void free_words(word_list *words)
{
    ARRAY_FOREACH (word, words)
        free(*word);
    ARRAY_FREE(words);
}

void directives_free(struct directives *directives)
{
    ARRAY_FREE(&directives->call.flags);
    free_words(&directives->warnings);
    free_words(&directives->texts);
}
