/* Help, made from the table of commands. */
#include "allocator/cli/help.h"

#include "allocator/cli/arguments.h"
#include "shared/text.h"

static void print_flags(FILE *out, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        char form[NAME_SIZE] = "    ";
        if (flag->letter)
            text_format(form, sizeof form, "-%c, ", flag->letter);
        text_append(form, sizeof form, "--%s %s", flag->name, flag->value ? flag->value : "");
        fprintf(out, "  %-26s %s\n", form, flag->help);
    }
}

static void print_command(FILE *out, const struct subcommand *command)
{
    fprintf(out, "Usage: sublet %s [OPTIONS]%s%s\n\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "");
    if (command->summary)
        fprintf(out, "%s.\n\n", command->summary);
    if (command->details)
        fprintf(out, "%s\n\n", command->details);
    fputs("Options:\n", out);
    print_flags(out, command->flags);
    print_flags(out, global_flags);
}

static void print_overview(FILE *out, const char *group)
{
    fprintf(out, "Usage: sublet %s%sCOMMAND [OPTIONS]\n\n", group ? group : "", group ? " " : "");
    if (!group)
        fputs("Runs jobs on a pool of hosts, and lends what they book but do not use.\n\n", out);
    fputs("Commands:\n", out);
    for (const struct subcommand *const *command = subcommands; *command; command++)
        if ((*command)->summary && (!group || command_in_group(*command, group)))
            fprintf(out, "  %-19s %s\n", (*command)->name, (*command)->summary);
    fputs("\nOptions:\n", out);
    print_flags(out, global_flags);
    fputs("\nWithout a URL, sublet talks to your running 'sublet up', or else to where you ran\n"
          "'sublet login', or else to the system's allocator.\n"
          "Over HTTP, $SUBLET_TOKEN or your login says who you are. 'sublet COMMAND --help' tells more.\n",
          out);
}

void help_print(FILE *out, const struct invocation *call)
{
    if (call->command)
        print_command(out, call->command);
    else
        print_overview(out, call->group);
}
