/* Simulates and projects one chunk, a particle to a lane. Arithmetic bounds it. The steps are loops of their own, whose
 * iterations overlap where those of one long loop would wait on each other. */
#include "renderers/particles/particle_cpu.h"
#include "renderers/particles/particle_lanes.h"

_Static_assert(sizeof(particle_record) == sizeof(splat_record), "one takes the other's place");

typedef struct __attribute__((aligned(64))) life_lanes {
    uint32_t number[SPLAT_CHUNK];
    float share[SPLAT_CHUNK];
    float age[SPLAT_CHUNK];
    uint32_t birth[4][SPLAT_CHUNK];
    uint32_t manner[4][SPLAT_CHUNK];
} life_lanes;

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
    float words[8][SPLAT_CHUNK]; /* of the records */
    float alpha[SPLAT_CHUNK];
    uint32_t bands[SPLAT_CHUNK];
    uint32_t columns[2][SPLAT_CHUNK];
    uint32_t keys[SPLAT_CHUNK];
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

PLAIT_INLINE void keep_dice(uint32_t lanes[4][SPLAT_CHUNK], int lane, particle_dice dice)
{
    lanes[0][lane] = dice.x;
    lanes[1][lane] = dice.y;
    lanes[2][lane] = dice.z;
    lanes[3][lane] = dice.w;
}

PLAIT_INLINE particle_dice kept_dice(const uint32_t lanes[4][SPLAT_CHUNK], int lane)
{
    return (particle_dice){lanes[0][lane], lanes[1][lane], lanes[2][lane], lanes[3][lane]};
}

PLAIT_INLINE particle_life kept_life(const life_lanes *lives, int lane)
{
    return (particle_life){lives->number[lane], lives->share[lane], lives->age[lane]};
}

/* Until a particle is dressed, its axis is its velocity. */
PLAIT_INLINE void keep_flight(state_lanes *states, int lane, particle_flight flight)
{
    keep_vector(states->position, lane, flight.position);
    keep_vector(states->axis, lane, flight.velocity);
}

PLAIT_INLINE particle_flight kept_flight(const state_lanes *states, int lane)
{
    return (particle_flight){kept_vector(states->position, lane), kept_vector(states->axis, lane)};
}

static void draw_lots(const particle_instance *restrict instance, uint32_t first, life_lanes *restrict lives)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_life life = particle_life_at(&instance->system, instance->clock, first + (uint32_t)lane);
        lives->number[lane] = life.number;
        lives->share[lane] = life.share;
        lives->age[lane] = life.age;
    }
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_lot lot = particle_draw_lot(&instance->system, first + (uint32_t)lane, lives->number[lane]);
        keep_dice(lives->birth, lane, lot.birth);
        keep_dice(lives->manner, lane, lot.manner);
    }
}

PLAIT_INLINE particle_state dress(const particle_system *system, uint32_t first, const life_lanes *lives,
                                  const state_lanes *states, int lane)
{
    particle_lot lot = {kept_dice(lives->birth, lane), kept_dice(lives->manner, lane)};
    return particle_dress(system, first + (uint32_t)lane, kept_life(lives, lane), lot, kept_flight(states, lane));
}

static void simulate(const particle_system *restrict system, uint32_t first, const life_lanes *restrict lives,
                     state_lanes *restrict states)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        keep_flight(states, lane, particle_start(system, kept_dice(lives->birth, lane)));
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        keep_flight(
            states, lane,
            particle_fly(system, kept_flight(states, lane), kept_life(lives, lane), kept_dice(lives->manner, lane)));
    /* Each of these keeps a part of the state, and the compiler leaves out the work for the rest. */
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        keep_vector(states->color, lane, dress(system, first, lives, states, lane).color);
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_state state = dress(system, first, lives, states, lane);
        states->opacity[lane] = state.opacity;
        states->size[lane] = state.size;
        states->facing[lane] = state.facing;
        states->streak[lane] = state.streak;
    }
    /* One that streaks keeps its velocity as its axis, as all sparks do. */
    int spinning = 0;
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        spinning |= states->streak[lane] == 0.0f;
    if (!spinning)
        return;
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        keep_vector(states->axis, lane, dress(system, first, lives, states, lane).axis);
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
        images->words[0][lane] = image.right;
        images->words[1][lane] = image.y;
        images->words[2][lane] = image.along_x;
        images->words[3][lane] = image.along_y;
        images->words[4][lane] = image.half_width;
        images->words[5][lane] = image.depth;
        images->alpha[lane] = image.alpha;
        images->bands[lane] = image.bands;
        images->keys[lane] = image.key;
    }
}

PLAIT_INLINE void paint(const state_lanes *restrict states, bool adds, image_lanes *restrict images)
{
    _Alignas(64) float tints[4][SPLAT_CHUNK];
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        particle_tint tint = particle_make_tint(kept_vector(states->color, lane), images->alpha[lane], adds);
        keep_vector(tints, lane, tint.color);
        tints[3][lane] = tint.root_alpha;
    }
    for (int first = 0; first < SPLAT_CHUNK; first += EIGHT) {
        join_halves(&tints[0][first], &tints[1][first], &images->words[6][first]);
        join_halves(&tints[2][first], &tints[3][first], &images->words[7][first]);
    }
}

/* Writes every lane, in vectors. One that does not show has no bands, so nothing reads it. */
static void write_slots(const image_lanes *restrict images, uint32_t first, bool is_sorted, splat_projection slots)
{
    VECTOR_LOOP
    for (int lane = 0; lane < SPLAT_CHUNK; lane++)
        slots.footprints[lane] =
            splat_footprint(images->bands[lane], images->columns[0][lane], images->columns[1][lane]);
    if (is_sorted) {
        memcpy(slots.keys, images->keys, sizeof images->keys);
        for (int lane = 0; lane < SPLAT_CHUNK; lane++)
            slots.orders[lane] = first + (uint32_t)lane;
    }
    for (int lane = 0; lane < SPLAT_CHUNK; lane += EIGHT) {
        lane_word *records = (lane_word *)&slots.records[0][lane];
        planes_to_items(&images->words[0][lane], SPLAT_CHUNK, records, 8);
        planes_to_items(&images->words[4][lane], SPLAT_CHUNK, records + 4, 8);
    }
}

int SIMD_NAME(particle_project_chunk)(const splat_pass *pass, const particle_instance *instance, uint32_t chunk,
                                      const splat_projection *projection)
{
    uint32_t first = chunk * SPLAT_CHUNK;
    life_lanes lives;
    state_lanes states;
    image_lanes images;
    draw_lots(instance, first, &lives);
    simulate(&instance->system, first, &lives, &states);
    project(pass, instance, first, &states, &images);
    if (instance->system.adds)
        paint(&states, true, &images);
    else
        paint(&states, false, &images);
    write_slots(&images, first, !instance->system.adds, *projection);
    return SPLAT_CHUNK;
}
