/* SOG folders and zips, from make_sample. */
#pragma once

#include "support/splat_samples.h"

#define SOG_TOLERANCE ((splat_tolerance){1e-4, 0.009, 0.011, 0.006, 0.0045})

typedef struct sog_style {
    int version;
    size_t count;
    int degree;
    size_t first_sample;
    const char *model;
} sog_style;

/* Returns the folder, a scratch path of this name. */
test_path sog_folder(const char *name, sog_style style);
/* A lossless WebP. */
void write_webp(test_path path, const uint8_t *pixels, int width, int height);
/* Zips a folder's tree with `prefix` before each name, and the entries that macOS adds. */
test_path zip_folder(const char *name, test_path folder, const char *prefix, bool deflate);

test_path path_inside(test_path folder, const char *name);
/* Replaces the first occurrence. */
void edit_text(test_path path, const char *before, const char *after);
