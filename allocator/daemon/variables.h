/* The environment of a program that the store has read. */
#pragma once

#include "proto/message.h"

bool variable_is_set(const struct program *program, const char *name);
/* In place of the job's own, if it has one. */
void variable_set(struct program *program, const char *name, const char *value);
void variable_set_number(struct program *program, const char *name, int64_t value);
