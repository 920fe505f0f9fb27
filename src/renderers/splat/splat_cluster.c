#include "renderers/splat/splat_cluster.h"

#include "renderers/splat/splat_model.h"

#include <cglm/cglm.h>

/* Within these, no moment overflows or vanishes. */
#define SMALLEST_SCALE 1e-9f
#define LARGEST_LENGTH 1e9f
#define FAINTEST 1e-4f
/* The optical depth at which a cluster counts as half opaque. */
#define HALF_VISIBLE_DEPTH 1.2f

static float trace_of(const float covariance[6])
{
    return covariance[0] + covariance[1] + covariance[2];
}

/* The product of the deviations on the screen, as a mean over all sides: Thomsen's formula for an ellipsoid's area. */
static float mean_area(const float scale[3])
{
    const float power = 1.6f;
    float faces[3] = {scale[1] * scale[2], scale[0] * scale[2], scale[0] * scale[1]};
    float largest = plait_max(faces[0], plait_max(faces[1], faces[2]));
    float sum = 0.0f;
    for (int face = 0; face < 3; face++)
        sum += fast_exp2(power * fast_log2(plait_max(faces[face] / largest, 1e-6f)));
    return largest * fast_exp2(fast_log2(sum / 3.0f) / power);
}

/* A rougher measure of area, which needs no axes. */
static float thickened_area(const float covariance[6])
{
    float trace = trace_of(covariance);
    float unit[6];
    for (int i = 0; i < 6; i++)
        unit[i] = covariance[i] * (1.0f / trace) + (i < 3 ? SPLAT_THICKENING : 0.0f);
    float minors = unit[0] * unit[1] + unit[0] * unit[2] + unit[1] * unit[2] - unit[3] * unit[3] - unit[4] * unit[4] -
                   unit[5] * unit[5];
    return trace * sqrtf(minors);
}

static void derive_traits(splat_cluster *cluster)
{
    float *traits = cluster->traits;
    float area = thickened_area(&traits[SPLAT_TRAIT_COVARIANCE]);
    float alpha = cluster->mass / (cluster->mass + HALF_VISIBLE_DEPTH * area);
    traits[SPLAT_TRAIT_VISIBLE_WEIGHT] = area * alpha * alpha;
    traits[SPLAT_TRAIT_LOG_VOLUME] = splat_log_volume(&traits[SPLAT_TRAIT_COVARIANCE]);
    for (int channel = 0; channel < 3; channel++)
        traits[SPLAT_TRAIT_COLOR + channel] = plait_clamp(0.5f + SPLAT_HARMONIC_0 * cluster->harmonics[channel], 0, 4);
}

void splat_cluster_start(splat_cluster *cluster, const splat_cloud *cloud, size_t index)
{
    const splat *item = &cloud->splats[index];
    mat3 axes;
    glm_quat_mat3((versor){item->rotation[1], item->rotation[2], item->rotation[3], item->rotation[0]}, axes);
    float scale[3];
    float *covariance = memset(&cluster->traits[SPLAT_TRAIT_COVARIANCE], 0, 6 * sizeof(float));
    for (int axis = 0; axis < 3; axis++) {
        cluster->traits[SPLAT_TRAIT_CENTER + axis] = plait_clamp(item->position[axis], -LARGEST_LENGTH, LARGEST_LENGTH);
        float *arm = axes[axis];
        scale[axis] = plait_clamp(item->scale[axis], SMALLEST_SCALE, LARGEST_LENGTH);
        glm_vec3_scale(arm, scale[axis], arm);
        for (int i = 0; i < 3; i++)
            covariance[i] += arm[i] * arm[i];
        covariance[3] += arm[0] * arm[1];
        covariance[4] += arm[0] * arm[2];
        covariance[5] += arm[1] * arm[2];
    }
    float opacity = plait_max(item->opacity - SPLAT_LEAST_ALPHA, FAINTEST);
    float root_area = sqrtf(thickened_area(covariance));
    cluster->mass = opacity * root_area * root_area;
    /* Area to the power 3/4: small splats are widened on the screen, so they count for more than their area. */
    cluster->traits[SPLAT_TRAIT_WEIGHT] = opacity * root_area * sqrtf(root_area);
    /* The inverse of the end of splat_merged_opacity, so that one splat alone would come out as it is. */
    float depth = opacity / (1.0f - opacity / SPLAT_MOST_OPACITY);
    cluster->area_sum = depth * mean_area(scale);
    cluster->width_sum = depth * sqrtf(trace_of(covariance));
    cluster->opacity_sum = depth;
    size_t half_count = 3 * (size_t)splat_term_count(cloud->degree);
    for (size_t i = 0; i < half_count; i++)
        cluster->harmonics[i] = plait_from_half(cloud->harmonics[index * half_count + i]);
    derive_traits(cluster);
}

void splat_cluster_absorb(splat_cluster *restrict cluster, const splat_cluster *restrict other, int degree)
{
    float *traits = cluster->traits;
    traits[SPLAT_TRAIT_WEIGHT] += other->traits[SPLAT_TRAIT_WEIGHT];
    float share = other->traits[SPLAT_TRAIT_WEIGHT] / traits[SPLAT_TRAIT_WEIGHT];
    splat_mix_covariance(traits, other->traits, 1, share, &traits[SPLAT_TRAIT_COVARIANCE]);
    for (int place = SPLAT_TRAIT_CENTER; place < SPLAT_TRAIT_CENTER + 3; place++)
        traits[place] += share * (other->traits[place] - traits[place]);
    for (int i = 0; i < 3 * splat_term_count(degree); i++)
        cluster->harmonics[i] += share * (other->harmonics[i] - cluster->harmonics[i]);
    cluster->mass += other->mass;
    cluster->area_sum += other->area_sum;
    cluster->width_sum += other->width_sum;
    cluster->opacity_sum += other->opacity_sum;
    derive_traits(cluster);
}

/* Jacobi's method, for a trace of 1. Leaves the eigenvalues on the diagonal, and a rotation in `axes`. */
static void diagonalize(float diagonal[3], float opposite[3], mat3 axes)
{
    enum {
        SWEEPS = 4
    };
    glm_mat3_identity(axes);
    UNROLL
    for (int step = 0; step < 3 * SWEEPS; step++) {
        int pivot = step % 3;
        int p = (pivot + 1) % 3;
        int q = (pivot + 2) % 3;
        if (fabsf(opposite[pivot]) < 1e-5f)
            continue;
        float gap = 0.5f * (diagonal[q] - diagonal[p]);
        float tangent = opposite[pivot] / (gap + copysignf(sqrtf(gap * gap + opposite[pivot] * opposite[pivot]), gap));
        float cosine = 1.0f / sqrtf(1.0f + tangent * tangent);
        float sine = tangent * cosine;
        diagonal[p] -= tangent * opposite[pivot];
        diagonal[q] += tangent * opposite[pivot];
        opposite[pivot] = 0.0f;
        float with_p = opposite[q];
        opposite[q] = cosine * with_p - sine * opposite[p];
        opposite[p] = sine * with_p + cosine * opposite[p];
        for (int i = 0; i < 3; i++) {
            float along_p = axes[p][i];
            axes[p][i] = cosine * along_p - sine * axes[q][i];
            axes[q][i] = sine * along_p + cosine * axes[q][i];
        }
    }
}

uint32_t splat_cluster_store(const splat_cluster *cluster, splat_cloud *cloud, size_t index)
{
    const float *covariance = &cluster->traits[SPLAT_TRAIT_COVARIANCE];
    float trace = trace_of(covariance);
    float diagonal[3] = {covariance[0] / trace, covariance[1] / trace, covariance[2] / trace};
    float opposite[3] = {covariance[5] / trace, covariance[4] / trace, covariance[3] / trace};
    mat3 axes;
    diagonalize(diagonal, opposite, axes);
    versor turn;
    glm_mat3_quat(axes, turn);
    splat *item = &cloud->splats[index];
    *item = (splat){.rotation = {turn[3], turn[0], turn[1], turn[2]}, .opacity = 1.0f};
    for (int axis = 0; axis < 3; axis++) {
        item->position[axis] = cluster->traits[SPLAT_TRAIT_CENTER + axis];
        item->scale[axis] = sqrtf(trace * plait_max(diagonal[axis], 1e-7f));
    }
    size_t half_count = 3 * (size_t)splat_term_count(cloud->degree);
    for (size_t i = 0; i < half_count; i++)
        cloud->harmonics[index * half_count + i] = (uint16_t)plait_to_half(cluster->harmonics[i]);
    return splat_pack_cover(cluster->area_sum / mean_area(item->scale), 0) |
           splat_pack_cover(cluster->width_sum / sqrtf(trace), 1) | splat_pack_cover(cluster->opacity_sum, 2);
}
