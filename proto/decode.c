/* Reads a message by its schema. An absent field is zero, false or empty, if its limits allow that. */
#include "proto/codec.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>

#include "proto/schema.h"

struct decoder {
    struct decoded_message *out;
    struct err *err;
};

static int decode_field(struct decoder *decoder, const struct field *field, const cJSON *value, char *parent);

/* Zeroed memory that the field points to and the message owns. */
static char *attach(struct decoder *decoder, const struct field *field, char *parent, size_t count,
                    size_t size)
{
    char *block = xcalloc(count, size);
    ARRAY_PUSH(&decoder->out->blocks, block);
    memcpy(parent + field->offset, &block, sizeof block);
    return block;
}

static int decode_integer(const struct field *field, const cJSON *value, char *at, struct err *err)
{
    int64_t number = 0;
    int rc = json_as_integer(value, field->name, field->least, field->most, &number, err);
    if (field->size == sizeof(int32_t))
        *(int32_t *)at = (int32_t)number;
    else
        *(int64_t *)at = number;
    return rc;
}

static int decode_bytes(struct decoder *decoder, const struct field *field, const char *text, char *parent)
{
    size_t length = strlen(text);
    size_t size = length < (size_t)field->most ? length : (size_t)field->most;
    uint8_t *bytes = (uint8_t *)attach(decoder, field, parent, size + 1, 1);
    if (sodium_base642bin(bytes, size, text, length, NULL, (size_t *)(parent + field->count_offset), NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        return err_set(decoder->err, -EINVAL, "'%s' must be base64 of at most %" PRId64 " bytes", field->name,
                       field->most);
    return 0;
}

static int decode_text(struct decoder *decoder, const struct field *field, const cJSON *value, char *parent)
{
    const char *text;
    size_t length_max = field->type == FIELD_TEXT ? field->size - 1 : MESSAGE_BYTES_MAX;
    int rc = json_as_string(value, field->name, length_max, &text, decoder->err);
    if (rc < 0)
        return rc;
    if (field->type == FIELD_BYTES)
        return decode_bytes(decoder, field, text, parent);
    size_t size = strlen(text) + 1;
    if (field->type == FIELD_STRING)
        text_copy(attach(decoder, field, parent, size, 1), size, text);
    else
        text_copy(parent + field->offset, field->size, text);
    return 0;
}

static int decode_struct(struct decoder *decoder, const struct field *field, const cJSON *value, char *at)
{
    bool tuple = field->type == FIELD_TUPLE;
    if (value && !(tuple ? cJSON_IsArray(value) : cJSON_IsObject(value)))
        return err_set(decoder->err, -EINVAL, "'%s' must be an %s", field->name, tuple ? "array" : "object");
    const cJSON *item = value ? value->child : NULL;
    for (const struct field *inner = field->inner; inner->name; inner++) {
        int rc = decode_field(decoder, inner, tuple ? item : json_field(value, inner->name), at);
        if (rc < 0)
            return err_wrap(decoder->err, rc, "%s", field->name);
        item = item ? item->next : NULL;
    }
    return 0;
}

static int decode_items(struct decoder *decoder, const struct field *field, const cJSON *value, char *parent)
{
    int rc = value ? json_as_array(value, field->name, (size_t)field->most, decoder->err) : 0;
    if (rc < 0)
        return rc;
    size_t count = (size_t)cJSON_GetArraySize(value);
    if (count < (size_t)field->least)
        return err_set(decoder->err, -EINVAL, "'%s' must not be empty", field->name);
    *(size_t *)(parent + field->count_offset) = count;
    char *at = field->type == FIELD_LIST ? attach(decoder, field, parent, count + 1, field->inner->size)
                                         : parent + field->offset;
    for (const cJSON *item = value ? value->child : NULL; item; item = item->next, at += field->inner->size) {
        rc = decode_field(decoder, field->inner, item, at);
        if (rc < 0)
            return err_wrap(decoder->err, rc, "%s", field->name);
    }
    return 0;
}

static int decode_field(struct decoder *decoder, const struct field *field, const cJSON *value, char *parent)
{
    char *at = parent + field->offset;
    if (!value && (field->least > 0 || field->type == FIELD_NAME))
        return err_set(decoder->err, -EINVAL, "'%s' is required", field->name);
    if (!value && !field->inner)
        return 0;
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)at = cJSON_IsTrue(value);
        return cJSON_IsBool(value)
                   ? 0
                   : err_set(decoder->err, -EINVAL, "'%s' must be true or false", field->name);
    case FIELD_INTEGER:
    case FIELD_MEASURE:
        return decode_integer(field, value, at, decoder->err);
    case FIELD_CHOICE:
        return json_as_choice(value, field->name, field->choices, (size_t)field->most + 1, (int *)at,
                              decoder->err);
    case FIELD_NAME:
        return json_as_name(value, field->name, at, field->size, decoder->err);
    case FIELD_TEXT:
    case FIELD_SENTENCE:
    case FIELD_STRING:
    case FIELD_BYTES:
        return decode_text(decoder, field, value, parent);
    case FIELD_OBJECT:
    case FIELD_TUPLE:
        return decode_struct(decoder, field, value, at);
    case FIELD_POINTER:
        return decode_field(decoder, field->inner, value,
                            attach(decoder, field, parent, 1, field->inner->size));
    case FIELD_LIST:
    case FIELD_ARRAY:
        break;
    }
    return decode_items(decoder, field, value, parent);
}

/* The cores rely on names as resource_spec_set leaves them: in lower case, not reserved, and each once. */
static int check_countables(const struct resource_spec *spec, struct err *err)
{
    struct resource_spec rebuilt = {0};
    for (size_t i = 0; i < spec->countable_count; i++) {
        const struct countable *countable = &spec->countables[i];
        int rc = resource_spec_set(&rebuilt, countable->name, countable->count, err);
        if (rc < 0)
            return rc;
        if (strcmp(rebuilt.countables[i].name, countable->name) != 0)
            return err_set(err, -EINVAL, "the resource '%s' is repeated or not in lower case",
                           countable->name);
    }
    return 0;
}

/* What a table cannot say. */
static int check_message(const struct message *message, struct err *err)
{
    if (message->kind == MESSAGE_HELLO)
        return check_countables(&message->hello.node->capacity, err);
    if (message->kind == MESSAGE_LAUNCH && !message->launch.program.argument_count &&
        !message->launch.program.script)
        return err_set(err, -EINVAL, "launch: 'arguments' must not be empty without a script");
    if (message->kind == MESSAGE_LAUNCH)
        return check_countables(&message->launch.request, err);
    if ((message->kind == MESSAGE_ENDED && message->ended.end.reason == END_NONE) ||
        (message->kind == MESSAGE_STOP && message->stop.reason == END_NONE))
        return err_set(err, -EINVAL, "%s: 'reason' is required", message_kind_name(message->kind));
    return 0;
}

static int decode_message(const char *text, size_t length, struct decoded_message *out, struct err *err)
{
    memset(out, 0, sizeof *out);
    AUTO_JSON cJSON *object = NULL;
    const char *name = NULL;
    int rc = json_parse(text, length, MESSAGE_BYTES_MAX, &object, err);
    if (rc == 0)
        rc = json_get_string(object, "kind", JSON_REQUIRED, NAME_SIZE, &name, err);
    if (rc < 0)
        return rc;
    enum message_kind kind = 0;
    while (kind < MESSAGE_KIND_COUNT && strcmp(message_schemas[kind].kind, name) != 0)
        kind++;
    if (kind == MESSAGE_KIND_COUNT)
        return err_set(err, -ENOMSG, "this version knows no message '%s'", name);

    out->message.kind = kind;
    struct field whole = {name, FIELD_OBJECT, .inner = message_schemas[kind].fields};
    rc = decode_struct(&(struct decoder){out, err}, &whole, object, (char *)&out->message);
    if (rc == 0)
        rc = check_message(&out->message, err);
    if (rc < 0)
        decoded_message_free(out);
    return rc;
}

int message_decode(const char *text, size_t length, struct decoded_message *out, struct err *err)
{
    json_scratch_begin();
    int rc = decode_message(text, length, out, err);
    json_scratch_end();
    return rc;
}

void decoded_message_free(struct decoded_message *decoded)
{
    ARRAY_FOREACH (block, &decoded->blocks)
        free(*block);
    ARRAY_FREE(&decoded->blocks);
}
