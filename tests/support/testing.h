/* cmocka, and what all tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
/* The library has a `fail` of its own; tests end with fail_msg. */
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), __builtin_trap())

#include "base/memory.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The sanitizers slow the loops tenfold, and find the same faults in smaller inputs. */
#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

/* For a call that takes `&error`. */
#define assert_ok(call, error)                                                                                         \
    do {                                                                                                               \
        if (!(call))                                                                                                   \
            fail_msg("%s", (error).message);                                                                           \
    } while (0)

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        if (!strstr(text, part))                                                                                       \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                                               \
    } while (0)

#define assert_near(value, expected, tolerance)                                                                        \
    do {                                                                                                               \
        if (!(fabs((double)(value) - (double)(expected)) <= (tolerance)))                                              \
            fail_msg("%s is %.9g, not %.9g", #value, (double)(value), (double)(expected));                             \
    } while (0)

typedef struct test_path {
    char text[PATH_MAX];
} test_path;

/* In a folder that is removed when the program ends. */
test_path scratch_path(const char *name);
test_path scratch_file(const char *name, const void *bytes, size_t size);

/* Under PLAIT_TEST_DATA. Skips the test if that is not set, so call it before allocating anything. */
test_path data_path(const char *name);

/* Seeded, so that a failure repeats. */
uint32_t random_bits(uint64_t *state);
float random_between(uint64_t *state, float low, float high);
