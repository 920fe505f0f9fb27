#include "base/json_values.h"

#include "base/geometry.h"
#include "base/text.h"
#include "base/whole_file.h"

#include <float.h>
#include <math.h>
#include <strings.h>

bool check_keys(const json_t *object, const char *what, const char *const *known, plait_error *error)
{
    for (void *member = json_object_iter((json_t *)object); member;
         member = json_object_iter_next((json_t *)object, member))
        if (find_word(what, json_object_iter_key(member), known, error) < 0)
            return false;
    return true;
}

bool read_number(const json_t *object, const char *key, double low, double high, double *value, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    if (!member)
        return true;
    double number = json_number_value(member);
    if (!json_is_number(member) || number < low || number > high)
        return fail(error, "\"%s\" must be a number from %.10g to %.10g", key, low, high);
    *value = number;
    return true;
}

bool read_float(const json_t *object, const char *key, double low, double high, float *value, plait_error *error)
{
    double number = *value;
    bool done = read_number(object, key, low, high, &number, error);
    *value = (float)number;
    return done;
}

bool read_flag(const json_t *object, const char *key, bool *value, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    if (member && !json_is_boolean(member))
        return fail(error, "\"%s\" must be true or false", key);
    if (member)
        *value = json_is_true(member);
    return true;
}

bool read_text(const json_t *object, const char *key, const char **value, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    if (member && !json_is_string(member))
        return fail(error, "\"%s\" must be text in quotes", key);
    if (member)
        *value = json_string_value(member);
    return true;
}

bool read_choice(const json_t *object, const char *key, const char *const *choices, int *value, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    if (!member)
        return true;
    const char *text = json_string_value(member);
    for (int index = 0; text && choices[index]; index++)
        if (strcasecmp(text, choices[index]) == 0) {
            *value = index;
            return true;
        }
    if (!text)
        return fail(error, "\"%s\" must be one of these, in quotes: %s", key, list_words(choices).text);
    error_unknown(error, "value", text, choices);
    return fail_in(error, "\"%s\"", key);
}

bool unpack_floats(const json_t *list, int count, float *values)
{
    if (json_array_size(list) != (size_t)count)
        return false;
    for (int index = 0; index < count; index++) {
        const json_t *item = json_array_get(list, (size_t)index);
        if (!json_is_number(item) || fabs(json_number_value(item)) > FLT_MAX)
            return false;
        values[index] = (float)json_number_value(item);
    }
    return true;
}

bool read_floats(const json_t *object, const char *key, int count, float *values, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    return !member || unpack_floats(member, count, values) ||
           fail(error, "\"%s\" must be a list of %d numbers", key, count);
}

json_t *parse_json_with(const char *text, size_t length, size_t flags, plait_error *error)
{
    size_t mark = byte_order_mark_bytes(text, length);
    json_error_t syntax;
    json_t *root = json_loadb(text + mark, length - mark, flags, &syntax);
    if (!root)
        error_set(error, false, "line %d, column %d: not valid JSON in UTF-8: %s%s", syntax.line, syntax.column,
                  syntax.text, json_error_code(&syntax) == json_error_premature_end_of_input ? "; is it cut off?" : "");
    return root;
}

json_t *parse_json(const char *text, size_t length, plait_error *error)
{
    return parse_json_with(text, length, JSON_REJECT_DUPLICATES, error);
}

json_t *pack_floats(const float *values, int count)
{
    json_t *list = json_array();
    for (int index = 0; index < count; index++)
        json_array_append_new(list, json_real(values[index]));
    return list;
}

json_t *pack_box(const plait_box *box)
{
    return box_is_finite(box) ? json_pack("[oo]", pack_floats(box->min, 3), pack_floats(box->max, 3)) : json_null();
}

bool write_json_file(json_t *value, const char *key, int digits, const char *path, plait_error *error)
{
    whole_file file;
    bool done = (value || fail(error, "out of memory")) && whole_file_check_kind(path, key, error) &&
                whole_file_open(&file, path, error);
    if (done) {
        json_dumpf(value, file.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(digits));
        fputc('\n', file.stream);
        done = whole_file_close(&file, true, error);
    }
    json_decref(value);
    return done || fail_in(error, "%s", path);
}

bool visit_texts(json_t *value, text_visitor *visit, void *context, plait_error *error)
{
    bool done = json_string_length(value) == 0 || visit(context, value, error);
    for (size_t index = 0; done && index < json_array_size(value); index++)
        done = visit_texts(json_array_get(value, index), visit, context, error);
    for (void *next = json_object_iter(value); done && next; next = json_object_iter_next(value, next))
        done = visit_texts(json_object_iter_value(next), visit, context, error);
    return done;
}
