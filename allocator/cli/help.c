/* Help, made from the table of commands. */
#include "allocator/cli/help.h"

#include "allocator/cli/arguments.h"
#include "allocator/cli/terminal.h"
#include "shared/text.h"

enum { FLAG_WIDTH = 26, COMMAND_WIDTH = 19, MARGINS = 3 };

/* Off a terminal an entry is one line, whatever $COLUMNS says: man pages and completions are made from it. */
static void print_entry(FILE *out, int width, const char *name, const char *text)
{
    if (is_terminal(out))
        print_wrapped(out, width + MARGINS, "  %-*s %s", width, name, text);
    else
        fprintf(out, "  %-*s %s\n", width, name, text);
}

/* On a terminal, fills its paragraphs to the width. An indented line is an example, and stays as it is. */
static void print_prose(FILE *out, const char *text)
{
    if (!is_terminal(out)) {
        fprintf(out, "%s\n", text);
        return;
    }
    AUTO_FREE char *joined = xstrdup(text);
    for (char *line = joined, *end; (end = strchr(line, '\n')); line = end + 1)
        if (!strchr(" \n", *line) && !strchr(" \n", end[1]))
            *end = ' ';
    for (char *rest = joined; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line == ' ')
            fprintf(out, "%s\n", line);
        else
            print_wrapped(out, 0, "%s", line);
    }
}

static void print_flags(FILE *out, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        char form[NAME_SIZE] = "    ";
        if (flag->letter)
            text_format(form, sizeof form, "-%c, ", flag->letter);
        text_append(form, sizeof form, "--%s %s", flag->name, flag->value ? flag->value : "");
        print_entry(out, FLAG_WIDTH, form, flag->help);
    }
}

static void print_command(FILE *out, const struct subcommand *command)
{
    fprintf(out, "Usage: sublet %s [OPTIONS]%s%s\n\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "");
    if (command->summary) {
        AUTO_FREE char *paragraph = xasprintf("%s.\n", command->summary);
        print_prose(out, paragraph);
    }
    if (command->details) {
        print_prose(out, command->details);
        fputc('\n', out);
    }
    fputs("Options:\n", out);
    print_flags(out, command->flags);
    print_flags(out, global_flags);
}

static void print_overview(FILE *out, const char *group)
{
    fprintf(out, "Usage: sublet %s%sCOMMAND [OPTIONS]\n\n", group ? group : "", group ? " " : "");
    if (!group)
        print_prose(out, "Runs jobs on a pool of hosts, and lends what they book but do not use.\n");
    fputs("Commands:\n", out);
    for (const struct subcommand *const *command = subcommands; *command; command++)
        if ((*command)->summary && (!group || command_in_group(*command, group)))
            print_entry(out, COMMAND_WIDTH, (*command)->name, (*command)->summary);
    fputs("\nOptions:\n", out);
    print_flags(out, global_flags);
    print_prose(
        out, "\nWithout a URL, sublet talks to your running 'sublet up', or else to where you ran\n"
             "'sublet login', or else to the system's allocator.\n"
             "Over HTTP, $SUBLET_TOKEN or your login says who you are. 'sublet COMMAND --help' tells more.");
}

void help_print(FILE *out, const struct invocation *call)
{
    if (call->command)
        print_command(out, call->command);
    else
        print_overview(out, call->group);
}
