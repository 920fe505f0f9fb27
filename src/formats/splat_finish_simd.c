/* The last step of every Gaussian, whatever file it came from. */
#include "formats/splat_batch.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

/* Returns whether any value was NaN. */
static bool store_halves(const float *values, int count, uint16_t *halves)
{
    int any_nan = 0;
    int first = 0;
#ifdef __F16C__
    for (; first + 8 <= count; first += 8) {
        __m256 given = _mm256_loadu_ps(values + first);
        __m256 limit = _mm256_set1_ps(PLAIT_HALF_MAX);
        any_nan |= _mm256_movemask_ps(_mm256_cmp_ps(given, given, _CMP_UNORD_Q));
        _mm_storeu_si128(
            (__m128i *)(halves + first),
            _mm256_cvtps_ph(_mm256_min_ps(_mm256_max_ps(given, -limit), limit), _MM_FROUND_TO_NEAREST_INT));
    }
#endif
#pragma omp simd reduction(| : any_nan)
    for (int index = first; index < count; index++) {
        any_nan |= values[index] != values[index];
        halves[index] = (uint16_t)plait_to_half(plait_clamp(values[index], -PLAIT_HALF_MAX, PLAIT_HALF_MAX));
    }
    return any_nan;
}

int SIMD_NAME(splat_finish)(const splat_batch *batch, splat *splats, uint16_t *harmonics)
{
    /* The whole batch is one long vector loop. Only if that meets a NaN is each splat's share looked at again. */
    int values = batch->terms * 3;
    bool any_nan = store_halves(batch->harmonics, batch->count * values, harmonics);
    int dropped = 0;
    for (int index = 0; index < batch->count; index++) {
        bool bad_color = any_nan && store_halves(batch->harmonics + index * values, values, harmonics + index * values);
        if (bad_color || !splat_clean(&batch->splats[index], &splats[index])) {
            splats[index].opacity = SPLAT_DROPPED;
            dropped++;
        }
    }
    return dropped;
}
