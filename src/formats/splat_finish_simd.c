/* The last step of every Gaussian, whatever file it came from. */
#include "formats/splat_batch.h"

/* Returns whether any value was NaN. */
static bool store_halves(const float *values, int count, uint16_t *halves)
{
    int any_nan = 0;
#pragma omp simd reduction(| : any_nan)
    for (int index = 0; index < count; index++) {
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
