/* The PLY container, whatever its elements mean: ply_open, then ply_locate, then any number of cursors. */
#pragma once

#include "base/memory.h"
#include "formats/byte_source.h"

#define PLY_MAX_HEADER_BYTES (1 << 20)
#define PLY_MAX_PROPERTIES 1024
#define PLY_WINDOW_BYTES (64 << 10)
#define PLY_RECORDS_PER_MARK 256

typedef enum ply_encoding {
    PLY_ASCII,
    PLY_LITTLE_ENDIAN,
    PLY_BIG_ENDIAN,
} ply_encoding;

typedef enum ply_type {
    PLY_INT8,
    PLY_UINT8,
    PLY_INT16,
    PLY_UINT16,
    PLY_INT32,
    PLY_UINT32,
    PLY_FLOAT32,
    PLY_FLOAT64,
} ply_type;

typedef struct ply_property {
    const char *name; /* in lower case */
    ply_type type;    /* of a list's items */
    bool is_list;
    ply_type length_type;
} ply_property;

typedef struct ply_element {
    const char *name; /* in lower case */
    size_t count;
    ARRAY(ply_property) properties;

    /* From ply_locate. */
    size_t offset;
    size_t record_bytes; /* the least, if it varies */
    bool has_lists;
    bool native_floats; /* a record is an array of this machine's floats */
    bool plain_bytes;   /* or of unsigned bytes */
    size_t *marks;      /* if records vary in size, where every PLY_RECORDS_PER_MARK-th starts, and the last ends */
} ply_element;

typedef struct ply_file {
    byte_source source;
    ply_encoding encoding;
    ARRAY(ply_element) elements;
    ARRAY(char *) comments;
    size_t body_offset;
    char *header; /* holds the names and comments */
} ply_file;

/* A place among the records, and the bytes around it. */
typedef struct ply_cursor {
    const ply_file *ply;
    const ply_element *element;
    size_t record;
    size_t window_offset; /* in the file */
    size_t end_offset;    /* nothing from here on will be needed */
    size_t used;
    size_t filled;
    uint8_t window[PLY_WINDOW_BYTES + 1];
} ply_cursor;

static inline size_t ply_type_bytes(ply_type type)
{
    return type == PLY_FLOAT64 ? 8 : type >= PLY_INT32 ? 4 : type >= PLY_INT16 ? 2 : 1;
}

/* Reads only the header. ply_close may follow even a failure. */
bool ply_open(byte_source source, ply_file *ply, plait_error *error);
void ply_close(ply_file *ply);

/* NULL if there is none. */
const ply_element *ply_find_element(const ply_file *ply, const char *name);
/* The index of a property that is no list, or -1. */
int ply_find_property(const ply_element *element, const char *name);
/* The same for each of `names`, which ends with NULL. It is an error if one is missing. */
bool ply_require_properties(const ply_element *element, const char *const *names, int *indices, plait_error *error);
/* Whether it has red, green and blue, by any of their usual names. */
bool ply_find_colors(const ply_element *element, int columns[3]);
size_t ply_face_count(const ply_file *ply);
/* A file that can't be read is no mesh, so that reading it as splats reports why. */
bool ply_is_mesh(const char *path);

/* Finds where the records are. Afterwards every element's count is known to fit in the file. */
bool ply_locate(ply_file *ply, plait_error *error);

/* Readies a cursor for `count` records from `first` on, which the element must have. Threads may share a file. */
bool ply_seek(ply_cursor *cursor, const ply_file *ply, const ply_element *element, size_t first, size_t count,
              plait_error *error);
/* A value for each property. A list gives its length, and its items are passed over. */
bool ply_read_record(ply_cursor *cursor, double *values, plait_error *error);
/* A record as it is stored, if they have one size. NULL on failure. */
const uint8_t *ply_take_record(ply_cursor *cursor, plait_error *error);
/* The value of white in three properties of a located element. Floats go to 1 or to 255, and a sample tells which. */
bool ply_find_white(const ply_file *ply, const ply_element *element, const int columns[3], float *white,
                    plait_error *error);
/* For callers that walk a record themselves, to get at its lists. */
bool ply_read_value(ply_cursor *cursor, ply_type type, double *value, plait_error *error);
bool ply_read_values(ply_cursor *cursor, ply_type type, size_t count, double *values, plait_error *error);
