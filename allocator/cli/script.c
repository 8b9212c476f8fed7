#include "allocator/cli/script.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allocator/cli/directives.h"
#include "shared/text.h"

enum { SCRIPT_BYTES_MAX = 1 << 20 };

static bool is_named_like_a_script(const char *path)
{
    static const char *const endings[] = {".sh", ".bash", ".sbatch", ".slurm"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

/* `run` is over before anybody edits the file, and a program like ./configure looks for others beside it. */
static bool is_meant_as_a_command(const struct invocation *call)
{
    const char *path = call->operands[0];
    return strcmp(call->operands[-1], "--") == 0 ||
           (call->command == &run_command && strchr(path, '/') && access(path, X_OK) == 0);
}

int script_load(const struct invocation *call, struct text_file *script, struct err *err)
{
    const char *path = call->operands[0];
    bool command = is_meant_as_a_command(call);
    struct stat status;
    mode_t kind = stat(path, &status) == 0 ? status.st_mode : 0;
    /* A shell's <(...) is a pipe, which no node could open. */
    bool surely_script =
        !command && (strcmp(path, "-") == 0 || is_named_like_a_script(path) || S_ISFIFO(kind));
    if (!surely_script && !S_ISREG(kind))
        return 0;
    int rc = text_file_read(path, SCRIPT_BYTES_MAX, script, err);
    if (script->text)
        text_file_tidy(script);
    const char *text = script->text ? script->text : "";
    if (!surely_script && !directives_found(text) && (command || strncmp(text, "#!", 2) != 0)) {
        text_file_free(script);
        return 0;
    }
    if (rc < 0) {
        if (!command)
            text_append(err->message, sizeof err->message, " (for a command on the node, put -- before it)");
        return err_wrap(err, -EINVAL, "the script %s", path);
    }
    /* The kernel reads #! only at the very start, and without it /bin/sh would be given any language. */
    size_t blanks = strspn(text, " \t\n");
    if (text[blanks] == '\0')
        rc = err_set(err, -EINVAL, "it is empty");
    if (script->length > strlen(text) || rc == 0)
        rc = text_file_check(script, err);
    if (rc == 0 && blanks > 0 && strncmp(text + blanks, "#!", 2) == 0)
        rc =
            err_set(err, -EINVAL, "its #! must be the first thing in it, with no blank or empty line before");
    return rc < 0 ? err_wrap(err, -EINVAL, "the script %s", path) : 0;
}
