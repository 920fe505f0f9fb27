/* safetensors files: named arrays, and texts about them. Numbers of every type are read as floats. */
#pragma once

#include "base/file.h"

#include <jansson.h>

#define SAFETENSORS_ANY SIZE_MAX

typedef struct safetensors_file {
    input_file input;
    json_t *header;
    size_t data_offset;
} safetensors_file;

typedef struct safetensors_shape {
    int axis_count;
    size_t sizes[3];
} safetensors_shape;

/* safetensors_close may follow even a failure. */
bool safetensors_open(const char *path, safetensors_file *file, plait_error *error);
void safetensors_close(safetensors_file *file);

bool safetensors_has(const safetensors_file *file, const char *name);
/* NULL if the metadata lacks it. */
const char *safetensors_text(const safetensors_file *file, const char *key);
/* Finite numbers, to free. Fills in the sizes that are SAFETENSORS_ANY, and fails if another differs. */
float *safetensors_read(const safetensors_file *file, const char *name, safetensors_shape *shape, plait_error *error);

/* Those that are written. */
typedef enum safetensors_type {
    SAFETENSORS_F32 = 0,
    SAFETENSORS_I32 = 6,
    SAFETENSORS_U16 = 9,
} safetensors_type;

typedef struct safetensors_tensor {
    char name[48];
    safetensors_type type;
    safetensors_shape shape;
    const float *values;
    size_t pitch; /* between items of the first axis; 0 if they are packed */
} safetensors_tensor;

/* The file appears whole or not at all. */
bool safetensors_write(const char *path, json_t *metadata, const safetensors_tensor *tensors, size_t count,
                       plait_error *error);
