/* Prices the merge of each cluster with its next few, a pair to a lane. Arithmetic bounds it. This file is compiled
 * without fused multiply-adds, so that every machine that draws a part of a picture builds the same hierarchy. */
#include "renderers/splat/splat_cluster.h"

#include <float.h>

#define WINDOW 12
/* The squared difference in colour that counts as much as doubling the determinant. */
#define SHAPE_COST 0.06f
/* Nothing is free to spread, however even its colour: a splat is sorted, and its level chosen, at its centre alone. */
#define SPREAD_COST 0.0007f

/* Runnalls' bound on the divergence of a merged mixture, plus Ward's criterion for the colours. */
PLAIT_INLINE float merge_cost(const float *first, const float *second, size_t stride)
{
    float weight = first[SPLAT_TRAIT_WEIGHT * stride] + second[SPLAT_TRAIT_WEIGHT * stride];
    float share = second[SPLAT_TRAIT_WEIGHT * stride] / weight;
    float covariance[6];
    splat_mix_covariance(first, second, stride, share, covariance);
    float growth = splat_log_volume(covariance) - (1.0f - share) * first[SPLAT_TRAIT_LOG_VOLUME * stride] -
                   share * second[SPLAT_TRAIT_LOG_VOLUME * stride];
    float contrast = 0.0f;
    UNROLL
    for (size_t place = SPLAT_TRAIT_COLOR; place < SPLAT_TRAIT_COLOR + 3; place++) {
        float difference = first[place * stride] - second[place * stride];
        contrast += difference * difference;
    }
    float visible = first[SPLAT_TRAIT_VISIBLE_WEIGHT * stride] + second[SPLAT_TRAIT_VISIBLE_WEIGHT * stride];
    return visible * (SHAPE_COST * plait_max(growth, 0.0f) + share * (1.0f - share) * contrast) +
           SPREAD_COST * (covariance[0] + covariance[1] + covariance[2]);
}

PLAIT_INLINE void keep_cheaper(splat_partners *block, const float *costs, int first, int count, int offset)
{
    SIMD_LOOP
    for (int pair = 0; pair < count; pair++) {
        float best = block->costs[first + pair];
        int partner = block->partners[first + pair];
        block->partners[first + pair] = costs[pair] < best ? first + pair + offset : partner;
        block->costs[first + pair] = plait_min(costs[pair], best);
    }
}

void SIMD_NAME(splat_find_partners)(splat_partners *block, int count)
{
    for (int index = 0; index < count; index++) {
        block->costs[index] = FLT_MAX;
        block->partners[index] = index > 0 ? index - 1 : 1;
    }
    const float *traits = (const float *)block->traits;
    for (int offset = 1; offset <= WINDOW && offset < count; offset++) {
        float costs[SPLAT_BLOCK];
        for (int index = 0; index < count - offset; index++)
            costs[index] = merge_cost(traits + index, traits + index + offset, sizeof block->traits[0] / sizeof(float));
        keep_cheaper(block, costs, 0, count - offset, offset);
        keep_cheaper(block, costs, offset, count - offset, -offset);
    }
}
