#include "formats/gltf.h"

#include "formats/finite.h"

#include <stdlib.h>

enum {
    BYTE = 5120,
    UNSIGNED_BYTE,
    SHORT,
    UNSIGNED_SHORT,
    UNSIGNED_INT = 5125,
    FLOAT,
};

typedef struct layout {
    size_t component;
    int width;
    bool normalized;
    bool integers; /* are wanted */
    bool packed;   /* whatever the view says */
} layout;

/* 0 for an unknown type. */
static size_t component_bytes(size_t component)
{
    return component == BYTE || component == UNSIGNED_BYTE     ? 1
           : component == SHORT || component == UNSIGNED_SHORT ? 2
           : component == UNSIGNED_INT || component == FLOAT   ? 4
                                                               : 0;
}

/* The bits of a float, or an integer. */
static inline uint32_t convert(const uint8_t *bytes, const layout *form)
{
    size_t size = component_bytes(form->component);
    uint32_t bits = (uint32_t)(size == 4 ? little_endian(bytes, 4) : size == 2 ? little_endian(bytes, 2) : bytes[0]);
    if (form->integers || form->component == FLOAT)
        return bits;
    bool is_signed = form->component == BYTE || form->component == SHORT;
    float value = !is_signed ? (float)bits : size == 1 ? (float)(int8_t)bits : (float)(int16_t)bits;
    float most = (float)(UINT32_MAX >> (32 - 8 * size + is_signed));
    return plait_float_bits(form->normalized ? plait_max(value / most, -1.0f) : value);
}

PLAIT_INLINE void convert_as(size_t component, const uint8_t *bytes, size_t stride, size_t count, layout form,
                             uint32_t *words)
{
    form.component = component;
    for (size_t index = 0; index < count; index++)
        for (size_t part = 0; part < (size_t)form.width; part++)
            *words++ = convert(bytes + index * stride + part * component_bytes(component), &form);
}

/* The commonest layouts get loops of their own. */
static void convert_items(const uint8_t *bytes, size_t stride, size_t count, layout form, uint32_t *words)
{
    bool unchanged = form.component == FLOAT || (form.component == UNSIGNED_INT && form.integers);
    if (unchanged && stride == 4 * (size_t)form.width)
        memcpy(words, bytes, count * stride);
    else if (form.component == FLOAT)
        convert_as(FLOAT, bytes, stride, count, form, words);
    else if (form.component == UNSIGNED_SHORT)
        convert_as(UNSIGNED_SHORT, bytes, stride, count, form, words);
    else
        convert_as(form.component, bytes, stride, count, form, words);
}

static bool check_layout(const layout *form, plait_error *error)
{
    bool is_unsigned =
        form->component == UNSIGNED_BYTE || form->component == UNSIGNED_SHORT || form->component == UNSIGNED_INT;
    return (form->integers ? is_unsigned : component_bytes(form->component) > 0) ||
           fail(error, "its componentType, %zu, can't be used here", form->component);
}

/* From the `bufferView` and `byteOffset` of `object`; zeros if it has no view. Allocates. */
static uint32_t *read_items(gltf_file *file, const json_t *object, layout form, size_t count, plait_error *error)
{
    const json_t *reference = json_object_get(object, "bufferView");
    size_t size = component_bytes(form.component);
    size_t width = (size_t)form.width;
    size_t offset = 0;
    size_t stride = 0;
    gltf_bytes view = {0};
    if (!check_layout(&form, error) || !gltf_size(object, "byteOffset", &offset, error))
        return NULL;
    if (reference && !(gltf_view(file, reference, &view, error) &&
                       gltf_size(gltf_item(file, "bufferViews", reference, error), "byteStride", &stride, error)))
        return NULL;
    stride = stride && !form.packed ? stride : size * width;
    if (reference && count > 0 &&
        (offset + size * width > view.size ||
         (double)(count - 1) * (double)stride > (double)(view.size - offset - size * width))) {
        error_set(error, false, "its %zu items run past the end of buffer view %zu, which has %zu bytes" COPY_AGAIN,
                  count, gltf_index(reference), view.size);
        return NULL;
    }
    uint32_t *words = gltf_spend(file, count, 4 * width, error)
                          ? (reference ? allocate_bulk : allocate)(count + 1, 4 * width, error)
                          : NULL;
    if (words && reference && count > 0)
        convert_items(view.bytes + offset, stride, count, form, words);
    return words;
}

static bool apply_sparse(gltf_file *file, const json_t *sparse, layout form, gltf_values *values, plait_error *error)
{
    const json_t *listed = json_object_get(sparse, "indices");
    layout index_form = {.width = 1, .integers = true, .packed = true};
    size_t count = 0;
    if (!gltf_size(sparse, "count", &count, error) || !gltf_size(listed, "componentType", &index_form.component, error))
        return false;
    form.packed = true;
    uint32_t *indices = read_items(file, listed, index_form, count, error);
    uint32_t *words = indices ? read_items(file, json_object_get(sparse, "values"), form, count, error) : NULL;
    bool done = words != NULL;
    size_t width = (size_t)form.width;
    for (size_t index = 0; done && index < count; index++)
        if (indices[index] < values->count)
            memcpy(values->integers + indices[index] * width, words + index * width, 4 * width);
        else
            done = fail(error, "its sparse index %u is out of range: it has %zu items", indices[index], values->count);
    free(indices);
    free(words);
    return done;
}

static bool read_accessor(gltf_file *file, const json_t *item, gltf_wanted wanted, gltf_values *values,
                          plait_error *error)
{
    static const char *const types[] = {"SCALAR", "VEC2", "VEC3", "VEC4", "MAT4", NULL};
    int type = gltf_choice(item, "type", types, -1, error);
    layout form = {.width = type == 4 ? 16 : type + 1,
                   .normalized = json_is_true(json_object_get(item, "normalized")),
                   .integers = wanted.integers};
    if (type < 0 || !gltf_size(item, "componentType", &form.component, error) ||
        !gltf_size(item, "count", &values->count, error))
        return false;
    if (form.width != wanted.width && form.width != wanted.width - wanted.one_fewer)
        return fail(error, "it is a %s, where %d components are needed", types[type], wanted.width);
    if (wanted.count != GLTF_ANY_COUNT && values->count != wanted.count)
        return fail(error, "it has %zu items, where %zu are needed", values->count, wanted.count);
    values->width = form.width;
    values->integers = read_items(file, item, form, values->count, error);
    const json_t *sparse = json_object_get(item, "sparse");
    if (!values->integers || (sparse && !apply_sparse(file, sparse, form, values, error)))
        return false;
    /* With no view and no other accessor to agree with, nothing else would bound it. */
    if (wanted.count == GLTF_ANY_COUNT && !json_object_get(item, "bufferView") && values->count > file->stored_bytes)
        return fail(error, "it claims %zu items, and has no buffer view that holds them" COPY_AGAIN, values->count);
    size_t numbers = wanted.integers || wanted.non_finite ? 0 : values->count * (size_t)form.width;
    size_t index = first_non_finite(values->floats, numbers);
    return index == numbers || fail(error, "item %zu is NaN or infinite", index / (size_t)form.width);
}

bool gltf_read_accessor(gltf_file *file, const json_t *reference, gltf_wanted wanted, gltf_values *values,
                        plait_error *error)
{
    *values = (gltf_values){0};
    const json_t *item = gltf_item(file, "accessors", reference, error);
    if (!item)
        return false;
    if (read_accessor(file, item, wanted, values, error))
        return true;
    free(values->floats);
    *values = (gltf_values){0};
    return fail_in(error, "accessor %zu", gltf_index(reference));
}
