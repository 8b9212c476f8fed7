/* Messages to and from JSON. Decoding checks every range and ignores unknown fields. */
#pragma once

#include "proto/json.h"
#include "proto/message.h"
#include "shared/array.h"

enum { MESSAGE_BYTES_MAX = 16 * 1024 * 1024 };

/* A message with everything that it points to. */
struct decoded_message {
    struct message message;
    ARRAY(void *) blocks;
};

/* The caller frees the text. */
char *message_encode(const struct message *message);
/* -ENOMSG for a kind that only a newer version knows. On success, call decoded_message_free. */
int message_decode(const char *text, size_t length, struct decoded_message *out, struct err *err);
void decoded_message_free(struct decoded_message *decoded);

const char *message_kind_name(enum message_kind kind);
