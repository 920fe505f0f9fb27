#include "formats/msgpack_values.h"

#include "formats/byte_source.h"

#include <math.h>
#include <strings.h>

enum {
    LONGEST_QUOTE = 60
};

/* What follows each first byte from 0xc0 to 0xdf: a length of so many bytes, and so many bytes more. */
static const struct {
    uint8_t length;
    uint8_t more;
} forms[32] = {[4] = {1}, {2},    {4},    {1, 1}, {2, 1}, {4, 1}, {0, 4}, {0, 8}, {0, 1}, {0, 2},
               {0, 4},    {0, 8}, {0, 1}, {0, 2}, {0, 4}, {0, 8}, {0, 2}, {0, 3}, {0, 5}, {0, 9},
               {0, 17},   {1},    {2},    {4},    {2},    {4},    {2},    {4}};

/* The library allocates a list by the length that it claims, so first see that every item is there. */
static bool is_whole(const uint8_t *bytes, size_t size)
{
    size_t offset = 0;
    for (size_t awaited = 1; awaited > 0; awaited--) {
        if (offset > size || awaited > size - offset)
            return false;
        unsigned first = bytes[offset++];
        if (first >= 0x80 && first < 0xa0)
            awaited += (first & 15) * (first < 0x90 ? 2 : 1);
        if (first >= 0xa0 && first < 0xc0)
            offset += first & 31;
        if (first < 0xc0 || first >= 0xe0)
            continue;
        size_t length = 0;
        for (int index = 0; index < forms[first & 31].length; index++, offset++)
            length = length << 8 | (offset < size ? bytes[offset] : 0);
        if (first >= 0xdc)
            awaited += length * (first >= 0xde ? 2 : 1);
        else
            offset += length + forms[first & 31].more;
    }
    return offset <= size;
}

bool packed_parse(const void *bytes, size_t size, msgpack_unpacked *tree, plait_error *error)
{
    size_t offset = 0;
    msgpack_unpacked_init(tree);
    if (!is_whole(bytes, size))
        return fail(error, "its MessagePack data is cut off at byte %zu" COPY_AGAIN, size);
    return msgpack_unpack_next(tree, bytes, size, &offset) == MSGPACK_UNPACK_SUCCESS ||
           fail(error, "its MessagePack data is damaged" COPY_AGAIN);
}

static bool is_word(const msgpack_object *object, const char *word)
{
    return object->type == MSGPACK_OBJECT_STR && object->via.str.size == strlen(word) &&
           strncasecmp(object->via.str.ptr, word, object->via.str.size) == 0;
}

const msgpack_object *packed_member(const msgpack_object *map, const char *name)
{
    for (uint32_t index = 0; map && map->type == MSGPACK_OBJECT_MAP && index < map->via.map.size; index++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[index];
        if (is_word(&pair->key, name) && pair->val.type != MSGPACK_OBJECT_NIL)
            return &pair->val;
    }
    return NULL;
}

const msgpack_object *packed_item(const msgpack_object *array, size_t index)
{
    bool present = array && array->type == MSGPACK_OBJECT_ARRAY && index < array->via.array.size;
    return present ? &array->via.array.ptr[index] : NULL;
}

/* NaN if it is no number. */
static double number_of(const msgpack_object *object)
{
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return (double)object->via.u64;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return (double)object->via.i64;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return object->via.f64;
    default:
        return NAN;
    }
}

bool packed_integer(const msgpack_object *map, const char *name, int low, int high, int *value, plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    if (!member)
        return true;
    double number = number_of(member);
    if (!(number >= low && number <= high && number == floor(number)))
        return fail(error, "\"%s\" is %.10g; plait takes a whole number from %d to %d", name, number, low, high);
    *value = (int)number;
    return true;
}

bool packed_number(const msgpack_object *map, const char *name, float low, float high, float *value, plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    if (!member)
        return true;
    double number = number_of(member);
    if (!(number >= low && number <= high))
        return fail(error, "\"%s\" is %g; plait takes a number from %g to %g", name, number, low, high);
    *value = (float)number;
    return true;
}

bool packed_flag(const msgpack_object *map, const char *name, bool *value, plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    if (!member)
        return true;
    if (member->type != MSGPACK_OBJECT_BOOLEAN)
        return fail(error, "\"%s\" must be true or false", name);
    *value = member->via.boolean;
    return true;
}

static bool read_numbers(const msgpack_object *array, int count, float *values)
{
    for (int index = 0; index < count; index++) {
        values[index] = (float)number_of(packed_item(array, (size_t)index));
        if (isnan(values[index]))
            return false;
    }
    return !packed_item(array, (size_t)count);
}

bool packed_vector(const msgpack_object *map, const char *name, int count, float *values, plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    return !member || read_numbers(member, count, values) || fail(error, "\"%s\" must be %d numbers", name, count);
}

bool packed_matrix(const msgpack_object *map, const char *name, float (*rows)[4], plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    for (size_t row = 0; member && row < 3; row++)
        if (!read_numbers(packed_item(member, row), 3, rows[row]) ||
            !isfinite(rows[row][0] + rows[row][1] + rows[row][2]))
            return fail(error, "\"%s\" must be 3 rows of 3 numbers", name);
    return true;
}

bool packed_choice(const msgpack_object *map, const char *name, const char *const *choices, int *value,
                   plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    if (!member)
        return true;
    if (member->type != MSGPACK_OBJECT_STR)
        return fail(error, "\"%s\" must be text", name);
    for (int index = 0; choices[index]; index++) {
        if (is_word(member, choices[index])) {
            if (value)
                *value = index;
            return true;
        }
    }
    int length = member->via.str.size < LONGEST_QUOTE ? (int)member->via.str.size : LONGEST_QUOTE;
    return fail(error, "\"%s\" is \"%.*s\", which plait lacks; it has %s", name, length, member->via.str.ptr,
                list_words(choices).text);
}

bool packed_bytes(const msgpack_object *map, const char *name, msgpack_object_bin *value, plait_error *error)
{
    const msgpack_object *member = packed_member(map, name);
    if (!member || member->type != MSGPACK_OBJECT_BIN)
        return fail(error, "it has no binary \"%s\"", name);
    *value = member->via.bin;
    return true;
}
