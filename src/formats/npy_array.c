#include "formats/npy_array.h"

#include <plait/pixel.h>

#include <stdio.h>
#include <stdlib.h>

#define MOST_HEADER_BYTES 4096

/* What follows a key of the header's Python dictionary, past the colon and any opening quote or bracket. */
static const char *value_of(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": (") : "";
}

static bool parse_header(const char *text, const char *what, npy_header *header, plait_error *error)
{
    const char *type = value_of(text, "descr");
    if ((type[0] != '<' && type[0] != '>') || type[1] != 'f' || !type[2] || !strchr("248", type[2]))
        return fail(error, "it holds \"%.*s\", and %s is floats; save it with astype(numpy.float32)",
                    (int)strcspn(type, "'\""), type, what);
    header->big_endian = type[0] == '>';
    header->item_bytes = (size_t)(type[2] - '0');
    header->by_columns = value_of(text, "fortran_order")[0] == 'T';
    const char *shape = value_of(text, "shape");
    snprintf(header->shape_text, sizeof header->shape_text, "(%.*s)", (int)strcspn(shape, ")"), shape);
    for (header->axis_count = 0; header->axis_count < NPY_MOST_AXES && *shape != ')'; header->axis_count++) {
        char *end;
        header->shape[header->axis_count] = strtoll(shape, &end, 10);
        shape = end + strspn(end, "L, ");
    }
    header->axis_count = *shape == ')' ? header->axis_count : -1;
    return true;
}

bool npy_read_header(const input_file *file, const char *what, npy_header *header, plait_error *error)
{
    unsigned char start[12];
    char text[MOST_HEADER_BYTES + 1] = "";
    if (file->size < sizeof start || !file_read(file, 0, start, sizeof start, error) ||
        memcmp(start, "\x93NUMPY", 6) != 0)
        return fail(error, "it is not a NumPy .npy file");
    size_t first = start[6] == 1 ? 10 : 12;
    uint32_t length = 0;
    memcpy(&length, start + 8, first - 8);
    if (length > MOST_HEADER_BYTES)
        return fail(error, "its header is too long for a plain array");
    header->data_offset = first + length;
    return file_read(file, first, text, length, error) && parse_header(text, what, header, error);
}

bool npy_check_size(const input_file *file, const npy_header *header, plait_error *error)
{
    double bytes = (double)header->item_bytes;
    for (int axis = 0; axis < header->axis_count; axis++)
        bytes *= (double)header->shape[axis];
    return bytes <= (double)(file->size - header->data_offset) ||
           fail(error, "the file is cut off: its shape needs %.0f bytes, and it has %zu", bytes,
                file->size - header->data_offset);
}

float npy_item_value(const npy_header *header, const unsigned char *item)
{
    uint64_t bits = 0;
    if (header->item_bytes == 4 && !header->big_endian)
        memcpy(&bits, item, 4);
    else
        for (size_t byte = 0; byte < header->item_bytes; byte++)
            bits = bits << 8 | item[header->big_endian ? byte : header->item_bytes - 1 - byte];
    if (header->item_bytes == 2)
        return (bits & 0x7c00) == 0x7c00 ? (bits & 0x83ff ? NAN : INFINITY) : plait_from_half((uint32_t)bits);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    return header->item_bytes == 4 ? plait_bits_float((uint32_t)bits) : (float)wide;
}
