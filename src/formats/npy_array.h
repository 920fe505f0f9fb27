/* NumPy's .npy files of floats. */
#pragma once

#include "base/file.h"

#define NPY_MOST_AXES 3

typedef struct npy_header {
    long long shape[NPY_MOST_AXES];
    int axis_count; /* -1 if there are too many */
    char shape_text[64];
    size_t item_bytes;
    bool big_endian;
    bool by_columns;
    size_t data_offset;
} npy_header;

/* `what` names the content in messages, as in "a layer". */
bool npy_read_header(const input_file *file, const char *what, npy_header *header, plait_error *error);
/* Whether the file is as long as its shape says. */
bool npy_check_size(const input_file *file, const npy_header *header, plait_error *error);
float npy_item_value(const npy_header *header, const unsigned char *item);
