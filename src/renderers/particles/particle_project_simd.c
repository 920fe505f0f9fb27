/* Simulates and projects one chunk, a particle to a lane. Arithmetic bounds it. */
#include "renderers/particles/particle_cpu.h"

_Static_assert(sizeof(particle_record) == sizeof(splat_record), "one takes the other's place");

typedef struct __attribute__((aligned(64))) state_lanes {
    float position[3][SPLAT_CHUNK];
    float axis[3][SPLAT_CHUNK];
    float color[3][SPLAT_CHUNK];
    float opacity[SPLAT_CHUNK];
    float size[SPLAT_CHUNK];
    float facing[SPLAT_CHUNK];
    float streak[SPLAT_CHUNK];
} state_lanes;

typedef struct __attribute__((aligned(64))) image_lanes {
    float right[SPLAT_CHUNK];
    float y[SPLAT_CHUNK];
    float along_x[SPLAT_CHUNK];
    float along_y[SPLAT_CHUNK];
    float half_width[SPLAT_CHUNK];
    float depth[SPLAT_CHUNK];
    float alpha[SPLAT_CHUNK];
    uint32_t bands[SPLAT_CHUNK];
    uint32_t columns[2][SPLAT_CHUNK];
    uint32_t keys[SPLAT_CHUNK];
    uint32_t red_green[SPLAT_CHUNK];
    uint32_t blue_alpha[SPLAT_CHUNK];
} image_lanes;

PLAIT_INLINE void keep_vector(float lanes[3][SPLAT_CHUNK], int lane, vector3 value)
{
    lanes[0][lane] = value.x;
    lanes[1][lane] = value.y;
    lanes[2][lane] = value.z;
}

PLAIT_INLINE vector3 kept_vector(const float lanes[3][SPLAT_CHUNK], int lane)
{
    return vector_make(lanes[0][lane], lanes[1][lane], lanes[2][lane]);
}

static void simulate(const particle_instance *restrict instance, uint32_t first, state_lanes *restrict states)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_state state = particle_at(&instance->system, instance->clock, first + (uint32_t)lane);
        keep_vector(states->position, lane, state.position);
        keep_vector(states->axis, lane, state.axis);
        keep_vector(states->color, lane, state.color);
        states->opacity[lane] = state.opacity;
        states->size[lane] = state.size;
        states->facing[lane] = state.facing;
        states->streak[lane] = state.streak;
    }
}

static void project(const splat_pass *restrict pass, const particle_instance *restrict instance, uint32_t first,
                    const state_lanes *restrict states, image_lanes *restrict images)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_state state = {.position = kept_vector(states->position, lane),
                                .axis = kept_vector(states->axis, lane),
                                .opacity = states->opacity[lane],
                                .size = states->size[lane],
                                .facing = states->facing[lane],
                                .streak = states->streak[lane]};
        particle_image image = particle_project(pass, instance, first + (uint32_t)lane, state);
        images->columns[0][lane] = image.columns[0];
        images->columns[1][lane] = image.columns[1];
        images->right[lane] = image.right;
        images->y[lane] = image.y;
        images->along_x[lane] = image.along_x;
        images->along_y[lane] = image.along_y;
        images->half_width[lane] = image.half_width;
        images->depth[lane] = image.depth;
        images->alpha[lane] = image.alpha;
        images->bands[lane] = image.bands;
        images->keys[lane] = image.key;
    }
}

PLAIT_INLINE void paint(const state_lanes *restrict states, bool adds, image_lanes *restrict images)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_paint packed = particle_pack_paint(kept_vector(states->color, lane), images->alpha[lane], adds);
        images->red_green[lane] = packed.red_green;
        images->blue_alpha[lane] = packed.blue_alpha;
    }
}

/* Writes every lane, in vectors. One that does not show has no bands, so nothing reads it. */
static void write_slots(const image_lanes *restrict images, uint32_t first, splat_projection slots)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        slots.footprints[lane] =
            splat_footprint(images->bands[lane], images->columns[0][lane], images->columns[1][lane]);
        slots.keys[lane] = images->keys[lane];
        slots.orders[lane] = first + (uint32_t)lane;
    }
    particle_record *records = (particle_record *)slots.records[0];
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        records[lane] = (particle_record){images->right[lane],     images->y[lane],          images->along_x[lane],
                                          images->along_y[lane],   images->half_width[lane], images->depth[lane],
                                          images->red_green[lane], images->blue_alpha[lane]};
}

int SIMD_NAME(particle_project_chunk)(const splat_pass *pass, const particle_instance *instance, uint32_t chunk,
                                      const splat_projection *projection)
{
    uint32_t first = chunk * SPLAT_CHUNK;
    state_lanes states;
    image_lanes images;
    simulate(instance, first, &states);
    project(pass, instance, first, &states, &images);
    if (instance->system.adds)
        paint(&states, true, &images);
    else
        paint(&states, false, &images);
    write_slots(&images, first, *projection);
    return SPLAT_CHUNK;
}
