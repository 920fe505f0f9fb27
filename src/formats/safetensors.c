#include "formats/safetensors.h"

#include "base/memory.h"
#include "base/whole_file.h"
#include "formats/byte_source.h"
#include "formats/finite.h"
#include "formats/tensor.h"

#include <stdlib.h>

#define MOST_HEADER_BYTES 100000000
#define FIRST_INTEGER 4
#define RUN_NUMBERS 8192

/* In the order of number_type, and then of safetensors_type. */
static const char *const type_names[] = {"F32", "F16", "BF16", "F64", "I8",  "I16", "I32",
                                         "I64", "U8",  "U16",  "U32", "U64", NULL};

static size_t type_bytes(int type)
{
    return type < FIRST_INTEGER ? number_bytes((number_type)type) : (size_t)1 << type % 4;
}

bool safetensors_open(const char *path, safetensors_file *file, plait_error *error)
{
    *file = (safetensors_file){.input.descriptor = -1};
    uint8_t start[8] = {0};
    if (!file_open(path, &file->input, error))
        return false;
    byte_source source = bytes_of_file(&file->input);
    if (!byte_source_read(&source, 0, start, sizeof start, error))
        return false;
    uint64_t length = little_endian(start, sizeof start);
    if (length > MOST_HEADER_BYTES || length > source.size - sizeof start)
        return fail(error, "it is no safetensors file, or is cut off" COPY_AGAIN);
    file->data_offset = sizeof start + length;
    char *text = allocate(length + 1, 1, error);
    bool done = text && byte_source_read(&source, sizeof start, text, length, error);
    json_error_t syntax = {.text = "it is no object"};
    file->header = done ? json_loadb(text, length, JSON_REJECT_DUPLICATES, &syntax) : NULL;
    free(text);
    return done && (json_is_object(file->header) || fail(error, "its safetensors header is damaged: %s", syntax.text));
}

void safetensors_close(safetensors_file *file)
{
    json_decref(file->header);
    file_close(&file->input);
}

bool safetensors_has(const safetensors_file *file, const char *name)
{
    return json_object_get(file->header, name) != NULL;
}

const char *safetensors_text(const safetensors_file *file, const char *key)
{
    return json_string_value(json_object_get(json_object_get(file->header, "__metadata__"), key));
}

static bool match_shape(const json_t *given, safetensors_shape *shape, double *count, plait_error *error)
{
    if (!json_is_array(given) || json_array_size(given) != (size_t)shape->axis_count)
        return fail(error, "it has %zu dimensions, and must have %d", json_array_size(given), shape->axis_count);
    for (int axis = 0; axis < shape->axis_count; axis++) {
        json_int_t size = json_integer_value(json_array_get(given, (size_t)axis));
        if (size < 0 || size > INT32_MAX)
            return fail(error, "its shape is impossible");
        if (shape->sizes[axis] != SAFETENSORS_ANY && shape->sizes[axis] != (size_t)size)
            return fail(error, "its dimension %d is %lld, and must be %zu", axis, size, shape->sizes[axis]);
        shape->sizes[axis] = (size_t)size;
        *count *= (double)size;
    }
    return true;
}

static float item_value(const char *item, int type, size_t bytes)
{
    if (type < FIRST_INTEGER)
        return number_read(item, (number_type)type);
    uint64_t bits = little_endian((const uint8_t *)item, bytes);
    bool negative = type_names[type][0] == 'I' && bits >> (8 * bytes - 1);
    return negative ? -(float)((~bits & UINT64_MAX >> (64 - 8 * bytes)) + 1) : (float)bits;
}

static bool read_numbers(const input_file *file, size_t offset, int type, size_t count, float *values,
                         plait_error *error)
{
    size_t bytes = type_bytes(type);
    _Alignas(double) char items[RUN_NUMBERS * sizeof(double)];
    for (size_t first = 0; first < count; first += RUN_NUMBERS) {
        size_t length = min_size(count - first, RUN_NUMBERS);
        float *run = values + first;
        if (!file_read(file, offset + first * bytes, type == NUMBER_FLOAT ? (char *)run : items, length * bytes, error))
            return false;
        for (size_t index = 0; type == NUMBER_HALF && index < length; index++)
            run[index] = number_read(items + index * sizeof(uint16_t), NUMBER_HALF);
        for (size_t index = 0; type != NUMBER_FLOAT && type != NUMBER_HALF && index < length; index++)
            run[index] = item_value(items + index * bytes, type, bytes);
        size_t index = first_non_finite(run, length);
        if (index < length)
            return fail(error, "its number %zu is not finite", first + index);
    }
    return true;
}

static float *read_tensor(const safetensors_file *file, const json_t *entry, safetensors_shape *shape,
                          plait_error *error)
{
    const char *type_name = "";
    json_t *sizes = NULL;
    json_int_t begin = 0;
    json_int_t end = 0;
    double count = 1.0;
    if (json_unpack((json_t *)entry, "{ss so s[II]}", "dtype", &type_name, "shape", &sizes, "data_offsets", &begin,
                    &end)) {
        error_set(error, false, entry ? "its entry in the header is damaged" : "it is missing");
        return NULL;
    }
    int type = find_word("dtype", type_name, type_names, error);
    if (type < 0 || !match_shape(sizes, shape, &count, error))
        return NULL;
    size_t bytes = type_bytes(type);
    if (begin < 0 || end < begin || (size_t)end > file->input.size - file->data_offset ||
        (double)(end - begin) != count * (double)bytes) {
        error_set(error, false, "its data is cut off, or does not fit its shape" COPY_AGAIN);
        return NULL;
    }
    float *values = allocate_bulk((size_t)count + 1, sizeof *values, error);
    bool done =
        values && read_numbers(&file->input, file->data_offset + (size_t)begin, type, (size_t)count, values, error);
    if (done)
        return values;
    free(values);
    return NULL;
}

float *safetensors_read(const safetensors_file *file, const char *name, safetensors_shape *shape, plait_error *error)
{
    float *values = read_tensor(file, json_object_get(file->header, name), shape, error);
    if (!values)
        error_prefix(error, "the tensor \"%s\"", name);
    return values;
}

static size_t row_numbers(const safetensors_shape *shape)
{
    size_t count = 1;
    for (int axis = 1; axis < shape->axis_count; axis++)
        count *= shape->sizes[axis];
    return count;
}

static char *header_text(json_t *metadata, const safetensors_tensor *tensors, size_t count)
{
    json_t *header = json_pack("{sO}", "__metadata__", metadata);
    json_int_t offset = 0;
    bool done = header != NULL;
    for (const safetensors_tensor *next = tensors; done && next < tensors + count; next++) {
        json_t *sizes = json_array();
        for (int axis = 0; axis < next->shape.axis_count; axis++)
            json_array_append_new(sizes, json_integer((json_int_t)next->shape.sizes[axis]));
        json_int_t end =
            offset + (json_int_t)(next->shape.sizes[0] * row_numbers(&next->shape) * type_bytes((int)next->type));
        done = !json_object_set_new(
            header, next->name,
            json_pack("{ss so s[II]}", "dtype", type_names[next->type], "shape", sizes, "data_offsets", offset, end));
        offset = end;
    }
    char *text = done ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    return text;
}

bool safetensors_write(const char *path, json_t *metadata, const safetensors_tensor *tensors, size_t count,
                       plait_error *error)
{
    char *text = header_text(metadata, tensors, count);
    whole_file file;
    bool opened = (text || fail(error, "out of memory")) && whole_file_open(&file, path, error);
    if (opened) {
        uint64_t length = round_up(strlen(text), 8);
        fwrite(&length, sizeof length, 1, file.stream);
        fprintf(file.stream, "%-*s", (int)length, text);
    }
    free(text);
    for (const safetensors_tensor *next = tensors; opened && next < tensors + count; next++) {
        size_t width = row_numbers(&next->shape);
        for (size_t row = 0; row < next->shape.sizes[0]; row++) {
            const float *values = next->values + row * (next->pitch ? next->pitch : width);
            for (size_t index = 0; next->type != SAFETENSORS_F32 && index < width; index++)
                fwrite_unlocked(&(int32_t){(int32_t)values[index]}, type_bytes((int)next->type), 1, file.stream);
            if (next->type == SAFETENSORS_F32 && width > 0)
                fwrite(values, sizeof(float), width, file.stream);
        }
    }
    return opened && whole_file_close(&file, true, error);
}
