/* Small glTF files for tests. In their JSON, single quotes stand for double ones. */
#pragma once

#include "support/testing.h"

/* A .glb whose JSON holds `members`, one buffer of these bytes, and 'asset'. */
test_path scratch_glb(const char *name, const char *members, const void *bytes, size_t size);

typedef struct test_accessor {
    const char *type;
    int count;
    const float *values;
    const uint8_t *bytes; /* in place of floats, for a VEC4 */
} test_accessor;

/* The same with accessors in place of the bytes. They end with one that has no type. */
test_path scratch_model(const char *name, const char *members, const test_accessor *accessors);

test_path scratch_text(const char *name, const char *text);
/* RGBA bytes. */
test_path scratch_png(const char *name, const void *texels, int width, int height);
