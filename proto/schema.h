/* How each message maps to JSON. One table serves both directions. */
#pragma once

#include "proto/message.h"

enum field_type {
    FIELD_BOOL,
    FIELD_INTEGER,  /* Of 4 or 8 bytes. */
    FIELD_MEASURE,  /* An integer that the sender clamps, so that one odd reading cannot end a session. */
    FIELD_CHOICE,   /* An enum, by name. */
    FIELD_NAME,     /* A char array that passes text_is_name. */
    FIELD_TEXT,     /* A char array. */
    FIELD_SENTENCE, /* A char array for people: escaped if it is not UTF-8, and cut to fit. */
    FIELD_STRING,   /* A pointer to text, or NULL. */
    FIELD_BYTES,    /* A pointer and a count, as base64. */
    FIELD_OBJECT,   /* A struct, by its fields' names. */
    FIELD_TUPLE,    /* A struct, as an array of its fields. New ones go at the end. */
    FIELD_POINTER,  /* To one item. */
    FIELD_LIST,     /* A pointer to items, and a count. Decoded with a zeroed item after the last. */
    FIELD_ARRAY,    /* Items in place, and a count. */
};

struct field {
    const char *name; /* NULL ends a table. */
    enum field_type type;
    size_t offset, size;
    size_t count_offset;
    int64_t least, most; /* Of the value, or of the count. */
    const char *const *choices;
    const struct field *inner; /* A struct's table, or the one field that describes an item. */
};

struct message_schema {
    const char *kind;
    const struct field *fields; /* With offsets from the start of struct message. */
};

extern const struct message_schema message_schemas[MESSAGE_KIND_COUNT];
