/* Refuses what cJSON would let through: one pass over the text before it parses, one over the tree after. */
#include "proto/json.h"

#include <errno.h>
#include <math.h>

#include "shared/array.h"
#include "shared/text.h"

/* Moves *cursor from the opening quote to the closing one, or to the last byte if there is none. */
static int check_string(const char **cursor, struct err *err)
{
    const char *at = *cursor + 1;
    for (; *at && *at != '"'; at++) {
        if ((unsigned char)*at < ' ')
            return err_set(err, -EINVAL, "invalid JSON: a string holds an unescaped control character");
        if (*at != '\\' || !at[1] || *++at != 'u')
            continue;
        /* cJSON reads a malformed escape as NUL. */
        char digits[5] = "";
        memccpy(digits, at + 1, '\0', 4);
        if (strspn(digits, "0123456789abcdefABCDEF") < 4)
            return err_set(err, -EINVAL, "invalid JSON: \\u needs four hexadecimal digits");
        if (strcmp(digits, "0000") == 0)
            return err_set(err, -EINVAL, "invalid JSON: a string holds NUL (\\u0000)");
    }
    *cursor = *at ? at : at - 1;
    return 0;
}

static int check_text(const char *text, struct err *err)
{
    if (!text_is_utf8(text))
        return err_set(err, -EINVAL, "invalid JSON: the text is not UTF-8");
    int depth = 0, values = 1;
    for (const char *at = text; *at; at++) {
        if (*at == '"' && check_string(&at, err) < 0)
            return -EINVAL;
        bool opens = *at == '[' || *at == '{';
        depth += opens - (*at == ']' || *at == '}');
        values += opens || *at == ',';
        if (depth > JSON_DEPTH_MAX)
            return err_set(err, -E2BIG, "the JSON is nested deeper than the limit of %d", JSON_DEPTH_MAX);
        if (values > JSON_VALUES_MAX)
            return err_set(err, -E2BIG, "the JSON has more than the limit of %d values", JSON_VALUES_MAX);
    }
    return 0;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int check_keys(const cJSON *object, struct err *err)
{
    AUTO_FREE const char **keys = xcalloc((size_t)cJSON_GetArraySize(object), sizeof *keys);
    size_t count = 0;
    for (const cJSON *field = object->child; field; field = field->next)
        keys[count++] = field->string;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (strcmp(keys[i - 1], keys[i]) == 0)
            return err_set(err, -EINVAL, "invalid JSON: the key '%s' appears twice", keys[i]);
    return 0;
}

static int check_tree(const cJSON *value, const char *name, struct err *err)
{
    if (cJSON_IsNumber(value) && !isfinite(value->valuedouble))
        return err_set(err, -EINVAL, "invalid JSON: the number in '%s' is too large", name);
    int rc = cJSON_IsObject(value) && value->child ? check_keys(value, err) : 0;
    for (const cJSON *child = value->child; child && rc == 0; child = child->next)
        rc = check_tree(child, child->string ? child->string : name, err);
    return rc;
}

int json_parse(const char *text, size_t length, size_t length_max, cJSON **out, struct err *err)
{
    *out = NULL;
    if (length > length_max)
        return err_set(err, -E2BIG, "the JSON has %zu bytes, above the limit of %zu", length, length_max);
    if (length == 0)
        return err_set(err, -EINVAL, "invalid JSON: the text is empty");
    AUTO_FREE char *copy = xcalloc(length + 1, 1);
    if (memccpy(copy, text, '\0', length))
        return err_set(err, -EINVAL, "invalid JSON: the text holds a NUL byte");
    int rc = check_text(copy, err);
    if (rc < 0)
        return rc;

    const char *end = copy;
    cJSON *value = cJSON_ParseWithLengthOpts(copy, length + 1, &end, false);
    if (!value)
        return err_set(err, -EINVAL, "invalid JSON: a syntax error near byte %td", end - copy);
    if (end[strspn(end, " \t\r\n")] != '\0')
        rc = err_set(err, -EINVAL, "invalid JSON: more text follows the value, at byte %td", end - copy);
    else
        rc = check_tree(value, "the document", err);
    if (rc < 0)
        cJSON_Delete(value);
    else
        *out = value;
    return rc;
}
