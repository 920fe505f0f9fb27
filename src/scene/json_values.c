#include "scene/json_values.h"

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
    const char *text = NULL;
    if (!read_text(object, key, &text, error))
        return false;
    if (!text)
        return true;
    for (int index = 0; choices[index]; index++)
        if (strcasecmp(text, choices[index]) == 0) {
            *value = index;
            return true;
        }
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
