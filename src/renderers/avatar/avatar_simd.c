/* Decodes, skins and lights a chunk, a Gaussian to a lane. */
#include "renderers/avatar/avatar_math.h"

enum {
    SKIN_NUMBERS = 12,
    SWEEP_LANES = 64, /* that are swept together, or not at all */
};

typedef struct __attribute__((aligned(64))) chunk_lanes {
    float values[AVATAR_PLANES][SPLAT_CHUNK];
    float skin[SKIN_NUMBERS][SPLAT_CHUNK]; /* by columns */
    float centers[3][SPLAT_CHUNK];
    float axes[9][SPLAT_CHUNK];
    float size[SPLAT_CHUNK];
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

/* Not in vectors: most Gaussians have one joint, and 48 gathers would cost more. */
static void blend_joints(const avatar_instance *restrict instance, int chunk, chunk_lanes *restrict lanes)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        const mesh_matrix skin =
            avatar_skin(instance->influences, instance->joints, (size_t)chunk * SPLAT_CHUNK + (size_t)lane);
        for (int number = 0; number < SKIN_NUMBERS; number++)
            lanes->skin[number][lane] = skin.rows[number % 3][number / 3];
    }
}

PLAIT_INLINE avatar_axes load_axes(const float *numbers)
{
    return (avatar_axes){avatar_load(numbers, 0, SPLAT_CHUNK), avatar_load(numbers, 3, SPLAT_CHUNK),
                         avatar_load(numbers, 6, SPLAT_CHUNK)};
}

PLAIT_INLINE void store_vector(vector3 value, float (*planes)[SPLAT_CHUNK], int lane)
{
    planes[0][lane] = value.x;
    planes[1][lane] = value.y;
    planes[2][lane] = value.z;
}

PLAIT_INLINE void store_axes(avatar_axes axes, chunk_lanes *lanes, int lane)
{
    store_vector(axes.x, lanes->axes, lane);
    store_vector(axes.y, lanes->axes + 3, lane);
    store_vector(axes.z, lanes->axes + 6, lane);
}

static void skin_lanes(chunk_lanes *restrict lanes)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        const float *values = (const float *)lanes->values + lane;
        const float *numbers = (const float *)lanes->skin + lane;
        avatar_axes skin = load_axes(numbers);
        avatar_axes axes = avatar_axes_after(skin, avatar_gaussian_axes(values, SPLAT_CHUNK));
        vector3 center = avatar_axes_turn(skin, avatar_load(values, AVATAR_POSITION, SPLAT_CHUNK));
        store_vector(vector_add(center, avatar_load(numbers, 9, SPLAT_CHUNK)), lanes->centers, lane);
        lanes->size[lane] = avatar_axes_shrink(&axes);
        store_axes(axes, lanes, lane);
    }
}

/* Each turn is a loop of its own, because one Gaussian's turns are a long chain of roots and divisions. */
static void square_lanes(chunk_lanes *restrict lanes, int first)
{
    for (int sweep = 0; sweep < AVATAR_SWEEPS; sweep++) {
        int skewed = 0;
        for (int lane = first; lane < first + SWEEP_LANES; lane++)
            skewed |= !avatar_axes_are_square(load_axes((const float *)lanes->axes + lane));
        if (!skewed)
            return;
        for (int turn = 0; turn < 3; turn++) {
            for (int lane = first; lane < first + SWEEP_LANES; lane++)
                store_axes(avatar_square_next(load_axes((const float *)lanes->axes + lane)), lanes, lane);
        }
    }
}

static void store_shapes(int chunk, chunk_lanes *restrict lanes, uint32_t *restrict words)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        splat item;
        vector_store(avatar_load((const float *)lanes->centers + lane, 0, SPLAT_CHUNK), item.position);
        avatar_shape_from_square(load_axes((const float *)lanes->axes + lane), lanes->size[lane], &item);
        /* A shape that has overflowed has a rotation of NaNs, which can't be packed. */
        for (int part = 0; part < 4; part++)
            item.rotation[part] = plait_max(item.rotation[part], -2.0f);
        item.opacity = lanes->values[AVATAR_OPACITY][lane];
        lanes->reach[lane] = avatar_store_shape(&item, (uint32_t)(chunk * SPLAT_CHUNK + lane), words + lane);
    }
}

PLAIT_INLINE void light_lanes(const avatar_lights *restrict lights, bool sharp, const float *restrict captured,
                              const float *restrict materials, chunk_lanes *restrict lanes)
{

    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        vector3 tint = avatar_tint(avatar_load((const float *)lanes->values + lane, AVATAR_COLOR, SPLAT_CHUNK),
                                   avatar_load(captured + lane, AVATAR_COLOR, SPLAT_CHUNK));
        vector3 color = avatar_relight(lights, sharp, materials, lane, load_axes((const float *)lanes->skin + lane),
                                       avatar_load((const float *)lanes->centers + lane, 0, SPLAT_CHUNK), tint);
        store_vector(color, lanes->values + AVATAR_COLOR, lane);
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
    skin_lanes(&lanes);
    for (int first = 0; first < SPLAT_CHUNK; first += SWEEP_LANES)
        square_lanes(&lanes, first);
    store_shapes(chunk, &lanes, words);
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
