/* Typed members of a JSON object. Each reader leaves `value` alone if the key is absent. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* `known` ends with NULL. */
bool check_keys(const json_t *object, const char *what, const char *const *known, plait_error *error);

bool read_number(const json_t *object, const char *key, double low, double high, double *value, plait_error *error);
bool read_float(const json_t *object, const char *key, double low, double high, float *value, plait_error *error);
bool read_flag(const json_t *object, const char *key, bool *value, plait_error *error);
bool read_text(const json_t *object, const char *key, const char **value, plait_error *error);
/* Ignores letter case. */
bool read_choice(const json_t *object, const char *key, const char *const *choices, int *value, plait_error *error);
bool read_floats(const json_t *object, const char *key, int count, float *values, plait_error *error);

/* Whether `list` is exactly `count` numbers that floats can hold. */
bool unpack_floats(const json_t *list, int count, float *values);

json_t *pack_floats(const float *values, int count);
/* [[min], [max]], or null unless it is finite. */
json_t *pack_box(const plait_box *box);

/* For what people write, where a repeated key is a slip. */
json_t *parse_json(const char *text, size_t length, plait_error *error);
/* For what other programs write. The flags are jansson's. */
json_t *parse_json_with(const char *text, size_t length, size_t flags, plait_error *error);
/* Takes the value. Replaces only a file that has `key` too. The error names the file. */
bool write_json_file(json_t *value, const char *key, int digits, const char *path, plait_error *error);

/* Calls `visit` for each text in the value that is not empty, however deep, until it fails. Takes NULL. */
typedef bool text_visitor(void *context, json_t *text, plait_error *error);
bool visit_texts(json_t *value, text_visitor *visit, void *context, plait_error *error);
