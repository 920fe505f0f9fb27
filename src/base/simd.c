#include "base/simd.h"

#include <stdlib.h>

static plait_simd widest(void)
{
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return PLAIT_SIMD_AVX512;
    if (avx2)
        return PLAIT_SIMD_AVX2;
#endif
    return PLAIT_SIMD_BASELINE;
}

plait_simd simd_detect(void)
{
    plait_simd best = widest();
    plait_simd narrowest = PLAIT_SIMD_NONE;
#ifdef __x86_64__
    /* The build without vectors has AVX2's other instructions, so that comparing them is fair. */
    if (best < PLAIT_SIMD_AVX2)
        narrowest = PLAIT_SIMD_BASELINE;
#endif
    const char *wanted = getenv("PLAIT_SIMD");
    for (plait_simd simd = narrowest; wanted && simd < best; simd++)
        if (strcmp(wanted, simd_name(simd)) == 0)
            return simd;
    return best;
}

const char *simd_name(plait_simd simd)
{
    static const char *const names[] = {"none", "baseline", "avx2", "avx512"};
    return names[simd];
}
