/* Numbers in another library's memory, as DLPack describes them. */
#pragma once

#include "base/error.h"

#include <plait/tensors.h>

#define TENSOR_ON_HOST (-1)

typedef enum number_type {
    NUMBER_FLOAT,
    NUMBER_HALF,
    NUMBER_BRAIN_FLOAT,
    NUMBER_DOUBLE,
    NUMBER_BYTE,
    NUMBER_BOOLEAN,
} number_type;

typedef struct tensor {
    const char *data;
    number_type type;
    int gpu; /* a CUDA ordinal, or TENSOR_ON_HOST */
    int64_t count;
    int64_t strides[3]; /* in bytes, once it has been fitted */
} tensor;

PLAIT_INLINE float number_read(const char *address, number_type type)
{
    switch (type) {
    case NUMBER_FLOAT:
        return *(const float *)address;
    case NUMBER_HALF: {
        uint32_t bits = *(const uint16_t *)address;
        bool is_finite = (bits & 0x7c00u) != 0x7c00u;
        return is_finite ? plait_from_half(bits) : bits & 0x3ffu ? NAN : bits >> 15 ? -INFINITY : INFINITY;
    }
    case NUMBER_BRAIN_FLOAT:
        return plait_bits_float((uint32_t)(*(const uint16_t *)address) << 16);
    case NUMBER_DOUBLE:
        return (float)*(const double *)address;
    case NUMBER_BYTE:
        return plait_from_byte(*(const uint8_t *)address);
    default:
        return *address ? 1.0f : 0.0f;
    }
}

PLAIT_INLINE const char *tensor_address(const tensor *self, int64_t first, int64_t second, int64_t third)
{
    return self->data + first * self->strides[0] + second * self->strides[1] + third * self->strides[2];
}

PLAIT_INLINE float tensor_read(const tensor *self, int64_t first, int64_t second, int64_t third)
{
    return number_read(tensor_address(self, first, second, third), self->type);
}

size_t number_bytes(number_type type);

/* Fills all but the strides. */
bool tensor_open(const struct DLManagedTensor *source, tensor *self, plait_error *error);
/* Finds the strides that show an open tensor in this shape, if there are any. */
bool tensor_fit(const struct DLManagedTensor *source, const int64_t shape[3], tensor *self);

typedef struct shape_text {
    char text[128];
} shape_text;

/* Such as "[480, 640, 3]". */
shape_text tensor_shape_text(const struct DLManagedTensor *source);
