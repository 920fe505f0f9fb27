/* A file named *_simd.c is compiled once for each instruction set. It defines SIMD_NAME(function); a header declares
 * all the forms with SIMD_DECLARE, and callers choose with SIMD_PICK. */
#pragma once

#include "base/fast_math.h"

#include <plait/renderer.h>

#define SIMD_JOIN_EXPANDED(name, suffix) name##_##suffix
#define SIMD_JOIN(name, suffix) SIMD_JOIN_EXPANDED(name, suffix)

#ifndef SIMD_SUFFIX
#define SIMD_SUFFIX baseline
#endif
#define SIMD_NAME(name) SIMD_JOIN(name, SIMD_SUFFIX)

/* Marks a loop whose iterations are independent. */
#define SIMD_LOOP _Pragma("omp simd")

/* A loop of independent iterations, whose locals stay in registers, as they don't under SIMD_LOOP. */
#ifdef __clang__
#define VECTOR_LOOP
#else
#define VECTOR_LOOP _Pragma("GCC ivdep") KEEP_LOOP
#endif

#define SIMD_DECLARE(result, name, ...)                                                                                \
    result name##_scalar(__VA_ARGS__);                                                                                 \
    result name##_baseline(__VA_ARGS__);                                                                               \
    result name##_avx2(__VA_ARGS__);                                                                                   \
    result name##_avx512(__VA_ARGS__)

#ifdef __x86_64__
#define SIMD_PICK(name, simd)                                                                                          \
    ((simd) == PLAIT_SIMD_AVX512     ? name##_avx512                                                                   \
     : (simd) == PLAIT_SIMD_AVX2     ? name##_avx2                                                                     \
     : (simd) == PLAIT_SIMD_BASELINE ? name##_baseline                                                                 \
                                     : name##_scalar)
#else
#define SIMD_PICK(name, simd) ((simd) == PLAIT_SIMD_NONE ? name##_scalar : name##_baseline)
#endif

/* The widest set that the CPU has, or a narrower one that the variable PLAIT_SIMD names. */
plait_simd simd_detect(void);
const char *simd_name(plait_simd simd);
