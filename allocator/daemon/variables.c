#include "allocator/daemon/variables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "shared/alloc.h"

static bool has_name(const char *variable, const char *name)
{
    size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=';
}

bool variable_is_set(const struct program *program, const char *name)
{
    for (size_t i = 0; i < program->variable_count; i++)
        if (has_name(program->variables[i], name))
            return true;
    return false;
}

void variable_set(struct program *program, const char *name, const char *value)
{
    size_t kept = 0;
    for (size_t i = 0; i < program->variable_count; i++) {
        char *variable = program->variables[i];
        if (has_name(variable, name))
            free(variable);
        else
            program->variables[kept++] = variable;
    }
    program->variables = xreallocarray(program->variables, kept + 2, sizeof *program->variables);
    program->variables[kept] = xasprintf("%s=%s", name, value);
    program->variables[kept + 1] = NULL;
    program->variable_count = kept + 1;
}

void variable_set_number(struct program *program, const char *name, int64_t value)
{
    char text[24];
    text_format(text, sizeof text, "%" PRId64, value);
    variable_set(program, name, text);
}
