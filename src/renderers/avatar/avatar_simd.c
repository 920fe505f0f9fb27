/* Decodes, skins and lights a chunk, a Gaussian to a lane. */
#include "renderers/avatar/avatar_math.h"

enum {
    SKIN_NUMBERS = 12,
};

typedef struct __attribute__((aligned(64))) chunk_lanes {
    float values[AVATAR_PLANES][SPLAT_CHUNK];
    float skin[SKIN_NUMBERS][SPLAT_CHUNK]; /* by columns */
    float centers[3][SPLAT_CHUNK];
    float reach[SPLAT_CHUNK];
} chunk_lanes;

/* The half float in a word's high half, over 2^112. */
PLAIT_INLINE float raw_half(uint32_t word)
{
    return plait_bits_float((uint32_t)((int32_t)word >> 3) & 0x8fffe000u);
}

/* The chunk's weights stay in the cache from one avatar to the next. Inputs of 0, as most blend shapes and half of a
 * network's are, cost nothing. */
void SIMD_NAME(avatar_multiply_chunk)(const avatar_product *product, int chunk)
{
    const uint32_t *weights = product->weights + (size_t)chunk * (size_t)(product->input_count / 2) * SPLAT_CHUNK;
    for (int member = 0; member < product->batch; member++) {
        const float *inputs = product->inputs + (size_t)member * product->input_pitch;
        float *restrict outputs =
            product->outputs + (size_t)member * (size_t)product->output_count + chunk * SPLAT_CHUNK;
        __attribute__((aligned(64))) float sums[SPLAT_CHUNK] = {0.0f};
        for (int pair = 0; pair < product->input_count / 2; pair++) {
            if (inputs[2 * pair] == 0.0f && inputs[2 * pair + 1] == 0.0f)
                continue;
            float low = plait_from_half(avatar_input_bits(inputs[2 * pair])) * 0x1p112f;
            float high = plait_from_half(avatar_input_bits(inputs[2 * pair + 1])) * 0x1p112f;
            const uint32_t *restrict words = weights + pair * SPLAT_CHUNK;
            for (int lane = 0; lane < SPLAT_CHUNK; lane++)
                sums[lane] += low * raw_half(words[lane] << 16) + high * raw_half(words[lane]);
        }
        for (int lane = 0; lane < SPLAT_CHUNK; lane++)
            outputs[lane] = sums[lane] * product->scale;
        for (int lane = 0; product->biases && lane < SPLAT_CHUNK; lane++)
            outputs[lane] = plait_max(outputs[lane] + product->biases[chunk * SPLAT_CHUNK + lane], 0.0f);
    }
}

static void apply_changes(const avatar_instance *restrict instance, int chunk, chunk_lanes *restrict lanes)
{
    const float *restrict changes =
        instance->changes + (size_t)chunk * (size_t)__builtin_popcount(instance->changed_planes) * SPLAT_CHUNK;
    UNROLL
    for (int plane = 0; plane < AVATAR_PLANES; plane++) {
        if (!(instance->changed_planes >> plane & 1))
            continue;
        for (int lane = 0; lane < SPLAT_CHUNK; lane++)
            lanes->values[plane][lane] =
                avatar_changed_value(instance, plane, lanes->values[plane][lane], changes[lane]);
        changes += SPLAT_CHUNK;
    }
}

/* Vectors run along a joint's matrix here, which spares 48 gathers. */
static void blend_joints(const avatar_instance *restrict instance, int chunk, chunk_lanes *restrict lanes)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        const mesh_matrix skin = instance->influences
                                     ? avatar_skin(instance, (size_t)chunk * SPLAT_CHUNK + (size_t)lane)
                                     : mesh_matrix_identity();
        for (int number = 0; number < SKIN_NUMBERS; number++)
            lanes->skin[number][lane] = skin.rows[number % 3][number / 3];
    }
}

PLAIT_INLINE avatar_axes lane_skin(const chunk_lanes *lanes, int lane)
{
    const float *skin = (const float *)lanes->skin + lane;
    return (avatar_axes){avatar_load(skin, 0, SPLAT_CHUNK), avatar_load(skin, 3, SPLAT_CHUNK),
                         avatar_load(skin, 6, SPLAT_CHUNK)};
}

static void pose_lanes(int chunk, chunk_lanes *restrict lanes, uint32_t *restrict words)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        splat item = avatar_pose_gaussian((const float *)lanes->values + lane, SPLAT_CHUNK, lane_skin(lanes, lane),
                                          avatar_load((const float *)lanes->skin + lane, 9, SPLAT_CHUNK));
        lanes->reach[lane] = avatar_store_shape(&item, (uint32_t)(chunk * SPLAT_CHUNK + lane), words + lane);
        for (int axis = 0; axis < 3; axis++)
            lanes->centers[axis][lane] = item.position[axis];
    }
}

PLAIT_INLINE void light_lanes(const avatar_lights *restrict lights, bool sharp, const float *restrict captured,
                              const float *restrict materials, chunk_lanes *restrict lanes)
{
    /* Without this, gcc fears that the stores reach the environment. */
#pragma GCC ivdep
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        vector3 tint = avatar_tint(avatar_load((const float *)lanes->values + lane, AVATAR_COLOR, SPLAT_CHUNK),
                                   avatar_load(captured + lane, AVATAR_COLOR, SPLAT_CHUNK));
        vector3 color = avatar_relight(lights, sharp, materials, lane, lane_skin(lanes, lane),
                                       avatar_load((const float *)lanes->centers + lane, 0, SPLAT_CHUNK), tint);
        lanes->values[AVATAR_COLOR][lane] = color.x;
        lanes->values[AVATAR_COLOR + 1][lane] = color.y;
        lanes->values[AVATAR_COLOR + 2][lane] = color.z;
    }
}

static void light(avatar_lights lights, const float *restrict captured, const float *restrict materials,
                  chunk_lanes *restrict lanes)
{
    if (lights.environment)
        light_lanes(&lights, true, captured, materials, lanes);
    else
        light_lanes(&lights, false, captured, materials, lanes);
}

/* Over sixteen lanes first, because gcc vectorises no running maximum of floats. */
static float largest(const float *values, float sign)
{
    float best[SPLAT_CHUNK / 16];
    for (int lane = 0; lane < COUNT_OF(best); lane++)
        best[lane] = sign * values[lane];
    for (int first = COUNT_OF(best); first < SPLAT_CHUNK; first += COUNT_OF(best)) {
        KEEP_LOOP
        for (int lane = 0; lane < COUNT_OF(best); lane++)
            best[lane] = plait_max(sign * values[first + lane], best[lane]);
    }
    for (int lane = 1; lane < COUNT_OF(best); lane++)
        best[0] = plait_max(best[lane], best[0]);
    return best[0];
}

void SIMD_NAME(avatar_pose_chunk)(const avatar_instance *instance, int chunk)
{
    chunk_lanes lanes;
    const float *captured = instance->gaussians + (size_t)chunk * AVATAR_PLANES * SPLAT_CHUNK;
    uint32_t *words = instance->planes + (size_t)chunk * AVATAR_SPLAT_PLANES * SPLAT_CHUNK;
    memcpy(lanes.values, captured, sizeof lanes.values);
    if (chunk < instance->moving_chunks)
        apply_changes(instance, chunk, &lanes);
    blend_joints(instance, chunk, &lanes);
    pose_lanes(chunk, &lanes, words);
    if (instance->materials)
        light(instance->lights, captured, instance->materials + (size_t)chunk * AVATAR_MATERIAL_PLANES * SPLAT_CHUNK,
              &lanes);
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        avatar_store_color(avatar_load((const float *)lanes.values + lane, AVATAR_COLOR, SPLAT_CHUNK), words + lane);
    plait_box box;
    for (int axis = 0; axis < 3; axis++) {
        box.min[axis] = -largest(lanes.centers[axis], -1.0f);
        box.max[axis] = largest(lanes.centers[axis], 1.0f);
    }
    instance->chunks[chunk] = splat_pack_bounds(&box, largest(lanes.reach, 1.0f));
}
