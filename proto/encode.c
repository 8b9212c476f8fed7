/* Writes a message by its schema. A named field that is zero, false or empty is left out. */
#include "proto/codec.h"

#include <inttypes.h>
#include <sodium.h>

#include "proto/schema.h"

static cJSON *encode_field(const struct field *field, const char *parent);

static int64_t integer_of(const struct field *field, const char *parent)
{
    const char *at = parent + field->offset;
    int64_t value = field->size == sizeof(int32_t) ? *(const int32_t *)at : *(const int64_t *)at;
    if (field->type != FIELD_MEASURE)
        return value;
    return value < field->least ? field->least : value > field->most ? field->most : value;
}

static size_t count_of(const struct field *field, const char *parent)
{
    return *(const size_t *)(parent + field->count_offset);
}

static const char *pointer_of(const struct field *field, const char *parent)
{
    const char *pointer;
    memcpy(&pointer, parent + field->offset, sizeof pointer);
    return pointer;
}

static bool is_empty(const struct field *field, const char *parent)
{
    switch (field->type) {
    case FIELD_BOOL:
    case FIELD_NAME:
    case FIELD_TEXT:
    case FIELD_SENTENCE:
        return parent[field->offset] == 0;
    case FIELD_INTEGER:
    case FIELD_MEASURE:
    case FIELD_CHOICE:
        return integer_of(field, parent) == 0;
    case FIELD_STRING:
    case FIELD_POINTER:
        return !pointer_of(field, parent);
    case FIELD_BYTES:
    case FIELD_LIST:
    case FIELD_ARRAY:
        return count_of(field, parent) == 0;
    case FIELD_OBJECT:
    case FIELD_TUPLE:
        for (const struct field *inner = field->inner; inner->name; inner++)
            if (!is_empty(inner, parent + field->offset))
                return false;
    }
    return true;
}

/* Raw, because cJSON would print it as a double and then parse it again to check. */
static cJSON *encode_integer(int64_t value)
{
    char digits[24];
    text_format(digits, sizeof digits, "%" PRId64, value);
    return cJSON_CreateRaw(digits);
}

static cJSON *encode_sentence(const char *text)
{
    if (text_is_utf8(text))
        return cJSON_CreateString(text);
    AUTO_FREE char *escaped = text_printable(text);
    char cut[DETAIL_SIZE]; /* Escapes can make it longer than the receiver keeps. */
    text_copy(cut, sizeof cut, escaped);
    return cJSON_CreateString(cut);
}

static cJSON *encode_bytes(const char *bytes, size_t length)
{
    size_t size = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = xcalloc(size, 1);
    sodium_bin2base64(text, size, (const uint8_t *)bytes, length, sodium_base64_VARIANT_ORIGINAL);
    return cJSON_CreateString(text);
}

static cJSON *add_fields(cJSON *object, const struct field *fields, const char *parent)
{
    for (const struct field *field = fields; field->name; field++)
        if (!is_empty(field, parent))
            cJSON_AddItemToObjectCS(object, field->name, encode_field(field, parent));
    return object;
}

static cJSON *encode_tuple(const struct field *fields, const char *parent)
{
    cJSON *array = cJSON_CreateArray();
    for (const struct field *field = fields; field->name; field++)
        cJSON_AddItemToArray(array, encode_field(field, parent));
    return array;
}

static cJSON *encode_items(const struct field *item, const char *items, size_t count)
{
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(array, encode_field(item, items + i * item->size));
    return array;
}

static cJSON *encode_field(const struct field *field, const char *parent)
{
    const char *at = parent + field->offset;
    cJSON *value = NULL;
    switch (field->type) {
    case FIELD_BOOL:
        value = cJSON_CreateBool(*(const bool *)at);
        break;
    case FIELD_INTEGER:
    case FIELD_MEASURE:
        value = encode_integer(integer_of(field, parent));
        break;
    case FIELD_CHOICE:
        INVARIANT((uint64_t)integer_of(field, parent) <= (uint64_t)field->most);
        value = cJSON_CreateStringReference(field->choices[integer_of(field, parent)]);
        break;
    case FIELD_NAME:
    case FIELD_TEXT:
        value = cJSON_CreateStringReference(at);
        break;
    case FIELD_SENTENCE:
        value = encode_sentence(at);
        break;
    case FIELD_STRING:
        value = cJSON_CreateStringReference(pointer_of(field, parent));
        break;
    case FIELD_BYTES:
        value = encode_bytes(pointer_of(field, parent), count_of(field, parent));
        break;
    case FIELD_OBJECT:
        value = add_fields(cJSON_CreateObject(), field->inner, at);
        break;
    case FIELD_TUPLE:
        value = encode_tuple(field->inner, at);
        break;
    case FIELD_POINTER:
        value = encode_field(field->inner, pointer_of(field, parent));
        break;
    case FIELD_LIST:
        value = encode_items(field->inner, pointer_of(field, parent), count_of(field, parent));
        break;
    case FIELD_ARRAY:
        value = encode_items(field->inner, at, count_of(field, parent));
        break;
    }
    INVARIANT(value); /* Out of memory must not pass for a field left out. */
    return value;
}

const char *message_kind_name(enum message_kind kind)
{
    return message_schemas[kind].kind;
}

char *message_encode(const struct message *message)
{
    AUTO_JSON cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "kind", message_kind_name(message->kind));
    add_fields(object, message_schemas[message->kind].fields, (const char *)message);
    char *text = cJSON_PrintUnformatted(object);
    INVARIANT(text);
    return text;
}
