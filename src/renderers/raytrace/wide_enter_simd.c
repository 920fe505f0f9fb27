/* Takes rays into their instances' axes, a ray to a lane. In scalars that costs as much as three visits of a node. */
#define RAY_IN_LANES

#include "base/lane_moves.h"
#include "renderers/raytrace/wide_walker.h"

#include <stddef.h>

#ifdef __AVX2__

enum {
    QUERY_WORDS = sizeof(ray_query) / sizeof(lane_word),
    PLACEMENT_WORDS = 20, /* hold an instance's matrix and bounds */
    RAY_WORDS = sizeof(wide_ray) / sizeof(lane_word),
};

_Static_assert(WIDE == EIGHT && RAY_WORDS % 4 == 0, "words move in fours, for eight items");
_Static_assert(offsetof(ray_instance, bounds) + sizeof(plait_box) <= PLACEMENT_WORDS * sizeof(lane_word), "see above");

PLAIT_INLINE void take_words(void *item, lane_word (*planes)[WIDE], size_t count, int lane)
{
    UNROLL
    for (size_t word = 0; word < count; word++)
        ((lane_word *)item)[word] = planes[word][lane];
}

PLAIT_INLINE wide_ray ray_within(const ray_instance *instance, const ray_query *world)
{
    const ray_visit visit = ray_visit_of(NULL, instance, world);
    wide_ray ray = {ray_slabs_of(visit.origin, visit.inverses, visit.slack), .octant = (uint32_t)visit.octant,
                    .shear = visit.shear, .traits = visit.traits};
    UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        ray.planes[0][axis] = (2 * axis + (ray.octant >> axis & 1)) * (uint32_t)sizeof(float[WIDE]);
        ray.planes[1][axis] = ray.planes[0][axis] ^ (uint32_t)sizeof(float[WIDE]);
    }
    return ray;
}

void SIMD_NAME(wide_enter)(wide_walker *const walkers[WIDE], const ray_query *rays, uint32_t targets[WIDE])
{
    const lane_word *queries[WIDE];
    const lane_word *instances[WIDE];
    lane_word *results[WIDE];
    UNROLL
    for (int lane = 0; lane < WIDE; lane++) {
        queries[lane] = (const lane_word *)&rays[walkers[lane]->index];
        instances[lane] = (const lane_word *)walkers[lane]->instance;
        results[lane] = (lane_word *)&walkers[lane]->ray;
    }
    _Alignas(32) lane_word query_planes[QUERY_WORDS][WIDE];
    _Alignas(32) lane_word placement_planes[PLACEMENT_WORDS][WIDE];
    _Alignas(32) lane_word ray_planes[RAY_WORDS][WIDE];
    UNROLL
    for (size_t word = 0; word < QUERY_WORDS; word += 4)
        items_to_planes(queries, word, query_planes[word], WIDE);
    UNROLL
    for (size_t word = 0; word < PLACEMENT_WORDS; word += 4)
        items_to_planes(instances, word, placement_planes[word], WIDE);
    VECTOR_LOOP
    for (int lane = 0; lane < WIDE; lane++) {
        ray_query world;
        ray_instance instance;
        take_words(&world, query_planes, QUERY_WORDS, lane);
        take_words(&instance, placement_planes, PLACEMENT_WORDS, lane);
        const wide_ray ray = ray_within(&instance, &world);
        UNROLL
        for (size_t word = 0; word < RAY_WORDS; word++)
            ray_planes[word][lane] = ((const lane_word *)&ray)[word];
        targets[lane] = fabsf(vector_dot(ray.slabs.enter, vector_fill(1.0f))) < INFINITY ? 0 : WIDE_NO_CHILD;
    }
    UNROLL
    for (size_t word = 0; word < RAY_WORDS; word += 4)
        planes_to_scattered(ray_planes[word], WIDE, results, word);
}

#endif
