/* The keys of the file, and what each does with its value. A new key is one line in a table of keys.c. */
#pragma once

#include "allocator/config/config.h"

enum { KEYS_MAX = 32 }; /* In each table. */

struct setting {
    const char *text; /* The value, or one item of a list. */
    int line;
    struct allocator_config *config;
    struct queue_config *queue; /* Inside a section. */
    void *field;                /* What the key's offset points at, in the queue or else the config. */
};

enum key_form { KEY_SINGLE, KEY_LIST, KEY_ACCESS_LIST };

struct key {
    const char *name;
    int (*set)(const struct setting *setting, struct err *err);
    size_t offset;
    enum key_form form;
};

/* Each ends with a key that has no name. */
extern const struct key top_keys[], queue_keys[];

bool is_account_name(const char *name, bool group);
