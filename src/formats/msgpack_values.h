/* Typed members of MessagePack maps. A NULL map has no members, and nil counts as absent. Those that return bool leave
 * `value` alone if the member is absent, and fail with its name if it has the wrong type or range. */
#pragma once

#include "base/error.h"

#include <msgpack.h>

/* Free `tree` with msgpack_unpacked_destroy, even after a failure. It points into `bytes`. */
bool packed_parse(const void *bytes, size_t size, msgpack_unpacked *tree, plait_error *error);

const msgpack_object *packed_member(const msgpack_object *map, const char *name);
/* NULL unless `array` is one, and long enough. */
const msgpack_object *packed_item(const msgpack_object *array, size_t index);

bool packed_integer(const msgpack_object *map, const char *name, int low, int high, int *value, plait_error *error);
bool packed_number(const msgpack_object *map, const char *name, float low, float high, float *value,
                   plait_error *error);
bool packed_flag(const msgpack_object *map, const char *name, bool *value, plait_error *error);
/* Infinities pass; NaN does not. */
bool packed_vector(const msgpack_object *map, const char *name, int count, float *values, plait_error *error);
/* An array of three rows, into the first three columns. */
bool packed_matrix(const msgpack_object *map, const char *name, float (*rows)[4], plait_error *error);
/* `choices` ends with NULL, and letter case is ignored. `value` gets the index, and may be NULL. */
bool packed_choice(const msgpack_object *map, const char *name, const char *const *choices, int *value,
                   plait_error *error);
/* This one must be there. */
bool packed_bytes(const msgpack_object *map, const char *name, msgpack_object_bin *value, plait_error *error);
