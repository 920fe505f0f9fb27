#include "formats/tensor.h"

#include "base/memory.h"

#include <dlpack/dlpack.h>
#include <stdio.h>

/* DLPack 0.8 added this. */
#define BOOLEAN_CODE 6

static const DLDataType types[] = {
    [NUMBER_FLOAT] = {kDLFloat, 32},  [NUMBER_HALF] = {kDLFloat, 16}, [NUMBER_BRAIN_FLOAT] = {kDLBfloat, 16},
    [NUMBER_DOUBLE] = {kDLFloat, 64}, [NUMBER_BYTE] = {kDLUInt, 8},   [NUMBER_BOOLEAN] = {BOOLEAN_CODE, 8},
};

size_t number_bytes(number_type type)
{
    return types[type].bits / 8;
}

bool tensor_open(const DLManagedTensor *source, tensor *self, plait_error *error)
{
    const DLTensor *given = &source->dl_tensor;
    DLDeviceType place = given->device.device_type;
    bool on_gpu = place == kDLCUDA || place == kDLCUDAManaged;
    if (!on_gpu && place != kDLCPU && place != kDLCUDAHost)
        return fail(error, "it is neither on the CPU nor on a CUDA GPU");
    *self = (tensor){.data = given->data ? (const char *)given->data + given->byte_offset : NULL,
                     .gpu = on_gpu ? given->device.device_id : TENSOR_ON_HOST,
                     .count = 1};
    for (int axis = 0; axis < given->ndim; axis++)
        self->count *= given->shape[axis];
    for (int type = 0; type < COUNT_OF(types); type++)
        if (given->dtype.code == types[type].code && given->dtype.bits == types[type].bits && given->dtype.lanes == 1) {
            self->type = (number_type)type;
            return true;
        }
    return fail(error, "it must hold floats, booleans or unsigned bytes; convert it to float32");
}

bool tensor_fit(const DLManagedTensor *source, const int64_t shape[3], tensor *self)
{
    const DLTensor *given = &source->dl_tensor;
    if (self->count != shape[0] * shape[1] * shape[2])
        return false;
    /* From the last dimension on, each wanted one takes all or a factor of one of the tensor's. */
    int axis = given->ndim;
    int64_t left = 1;
    int64_t stride = 1;
    for (int wanted = 2; wanted >= 0 && self->count > 0; wanted--) {
        while (left == 1 && shape[wanted] > 1) {
            left = given->shape[--axis];
            stride = given->strides ? given->strides[axis] : stride;
        }
        if (left % shape[wanted] != 0)
            return false;
        self->strides[wanted] = stride * (int64_t)number_bytes(self->type);
        stride *= shape[wanted];
        left /= shape[wanted];
    }
    return true;
}

shape_text tensor_shape_text(const DLManagedTensor *source)
{
    shape_text result = {"["};
    const DLTensor *given = &source->dl_tensor;
    for (int axis = 0; axis <= given->ndim; axis++) {
        size_t used = strlen(result.text);
        if (axis < given->ndim)
            snprintf(result.text + used, sizeof result.text - used, "%s%lld", axis ? ", " : "",
                     (long long)given->shape[axis]);
        else
            snprintf(result.text + used, sizeof result.text - used, "]");
    }
    return result;
}
