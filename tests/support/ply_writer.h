/* Splat PLY files in every layout, from make_sample. */
#pragma once

#include "support/splat_samples.h"

typedef enum ply_style_encoding {
    WRITE_LITTLE_ENDIAN,
    WRITE_BIG_ENDIAN,
    WRITE_ASCII,
} ply_style_encoding;

/* All zero is the original trainer's layout, at degree 0. */
typedef struct ply_style {
    ply_style_encoding encoding;
    size_t count;
    int degree;
    const char *comment;
    bool windows_lines;
    bool upper_case;
    bool doubles;
    bool shuffled;
    bool extra_properties; /* of every type */
    bool lists;
    bool extra_elements; /* before and after the vertices */
} ply_style;

void write_splat_ply(FILE *stream, ply_style style);
test_path splat_ply_file(ply_style style);
