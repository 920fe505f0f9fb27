/* Incoherent rays on the CPU. One ray at a time, a walk is bound by branches that can't be predicted and by loads that
 * wait for each other. So a stream of rays take one step each in turn: first all that are at nodes, then all that are
 * at leaves. A step tests eight boxes or triangles in a vector, and has no branch but for a hit. */
#include "renderers/raytrace/ray_batch.h"
#include "renderers/raytrace/ray_lanes.h"
#include "renderers/raytrace/ray_walk.h"

static void trace_alone(const ray_scene *scene, const ray_instance *instance, const ray *world, bool any_hit,
                        ray_hit *hit)
{
    kd_span stack[KD_MOST_DEPTH];
    ray_trace_instance(scene, instance, world, true, (ray_method){KD_MOST_DEPTH, any_hit}, stack, hit, NULL);
}

enum {
    STREAM = 64,
};

#ifdef __AVX2__

enum {
    STACK_SIZE = (WIDE - 1) * BOX_TREE_MOST_DEPTH + WIDE,
};

/* For each mask of eight bits, the places of those that are set, in four bits each. */
#define PLACE(mask, bit) (((mask) >> (bit)&1u) * (bit) << 4 * __builtin_popcount((mask) & ((1u << (bit)) - 1u)))
#define PLACES(m) (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) | PLACE(m, 7))
#define PLACES_4(m) PLACES(m), PLACES((m) + 1), PLACES((m) + 2), PLACES((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint32_t set_places[256] = {PLACES_64(0u), PLACES_64(64u), PLACES_64(128u), PLACES_64(192u)};

typedef struct walker {
    ray_slabs slabs;
    uint8_t first_planes[3]; /* bytes into a node */
    uint8_t octant;
    const wide_node *nodes;
    const wide_leaf *leaves;
    ray_hit hit;
    uint32_t held; /* the last entry is where it is, and the first is WIDE_NO_CHILD */
    uint32_t traits;
    ray_shear shear;
    const ray_instance *instance;
    const ray *world;
    uint32_t stack[STACK_SIZE];
    float entered[STACK_SIZE + 8]; /* the spare keeps walkers from sharing sets of the cache */
} walker;

/* Puts a walker in the line for what is on top of its stack, or in none. */
PLAIT_INLINE void line_up(walker *self, uint32_t next, walker ***at_nodes, walker ***at_leaves)
{
    **at_nodes = **at_leaves = self;
    *at_nodes += next < WIDE_IS_LEAF;
    *at_leaves += (int32_t)next < -1;
}

PLAIT_INLINE lanes cross_planes(const wide_node *node, unsigned offset, float inverse, float start)
{
    return *(const lanes *)((const char *)node + offset) * inverse + start;
}

/* Floats that are not negative order as their bits do, and integer minima are quicker. */
PLAIT_INLINE __m256i most(lanes a, lanes b)
{
    return _mm256_max_epi32((__m256i)a, (__m256i)b);
}

PLAIT_INLINE __m256i least(lanes a, lanes b)
{
    return _mm256_min_epi32((__m256i)a, (__m256i)b);
}

PLAIT_INLINE __m256i spread_places(uint32_t places)
{
    return _mm256_srlv_epi32(_mm256_set1_epi32((int)places), _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
}

/* Replaces the node on top of the stack by those of its children that the ray meets, with the nearest last. */
PLAIT_INLINE uint32_t visit_node(walker *self)
{
    uint32_t held = self->held;
    const wide_node *node = &self->nodes[self->stack[held]];
    const ray_slabs *slabs = &self->slabs;
    const unsigned x = self->first_planes[0];
    const unsigned y = self->first_planes[1];
    const unsigned z = self->first_planes[2];
    const unsigned other = sizeof(lanes);
    __m256i enter = most((lanes)most(cross_planes(node, x, slabs->inverse.x, slabs->enter.x),
                                     cross_planes(node, y, slabs->inverse.y, slabs->enter.y)),
                         (lanes)most(cross_planes(node, z, slabs->inverse.z, slabs->enter.z), (lanes){0}));
    __m256i leave = least(
        (lanes)least(cross_planes(node, x ^ other, slabs->inverse.x, slabs->leave.x),
                     cross_planes(node, y ^ other, slabs->inverse.y, slabs->leave.y)),
        (lanes)least(cross_planes(node, z ^ other, slabs->inverse.z, slabs->leave.z), lanes_fill(self->hit.distance)));
    __m256i order = spread_places(node->orders[self->octant]);
    uint32_t met = 255u ^ lanes_bits((lane_words)_mm256_permutevar8x32_epi32(_mm256_cmpgt_epi32(enter, leave), order));
    order = _mm256_permutevar8x32_epi32(order, spread_places(set_places[met]));
    _mm256_storeu_si256((__m256i *)&self->stack[held],
                        _mm256_permutevar8x32_epi32(*(const __m256i *)node->children, order));
    _mm256_storeu_si256((__m256i *)&self->entered[held], _mm256_permutevar8x32_epi32(enter, order));
    self->held = held += (uint32_t)__builtin_popcount(met) - 1;
    return self->stack[held];
}

/* Drops what now lies behind the hit, so that a pop needs no test. */
PLAIT_INLINE void prune(walker *self)
{
    uint32_t kept = 1;
    for (uint32_t first = 1; first <= self->held; first += LANES) {
        __m256 entered = _mm256_loadu_ps(&self->entered[first]);
        __m256i stacked = _mm256_loadu_si256((const __m256i *)&self->stack[first]);
        uint32_t wanted = _bzhi_u32(lanes_bits(entered <= self->hit.distance),
                                    (unsigned)min_int((int)(self->held + 1 - first), LANES));
        __m256i order = spread_places(set_places[wanted]);
        _mm256_storeu_ps(&self->entered[kept], _mm256_permutevar8x32_ps(entered, order));
        _mm256_storeu_si256((__m256i *)&self->stack[kept], _mm256_permutevar8x32_epi32(stacked, order));
        kept += (uint32_t)__builtin_popcount(wanted);
    }
    self->held = kept - 1;
}

PLAIT_INLINE uint32_t visit_leaf(walker *self, const ray_scene *scene, bool any_hit)
{
    const wide_leaf *leaf = &self->leaves[self->stack[self->held--] & ~WIDE_IS_LEAF];
    const ray_shear *own = &self->shear;
    const lanes_shear shear = {{lanes_fill(own->origin.x), lanes_fill(own->origin.y), lanes_fill(own->origin.z)},
                               {lanes_fill(own->slopes.x), lanes_fill(own->slopes.y), lanes_fill(own->slopes.z)}};
    const lanes_crossing crossing =
        lanes_cross(&shear, (const lanes *)leaf->corners[own->axes[0]], (const lanes *)leaf->corners[own->axes[1]],
                    (const lanes *)leaf->corners[own->axes[2]]);
    lane_words met;
    lanes distance = lanes_distance(&crossing, &shear, *(const lane_words *)leaf->tags & (int32_t)self->traits,
                                    lanes_fill(self->hit.distance), &met);
    uint32_t left = lanes_bits(met);
    if (left) {
        for (; left; left &= left - 1)
            ray_offer(scene, self->instance, self->world, (ray_method){.any_hit = any_hit}, distance[lowest_bit(left)],
                      leaf->tags[lowest_bit(left)], &self->hit);
        prune(self);
    }
    return self->stack[self->held];
}

static void start_walker(walker *self, const ray_scene *scene, const ray_instance *instance, const ray *world,
                         ray_hit hit)
{
    const ray_visit visit = ray_visit_of(scene, instance, world);
    self->slabs = ray_slabs_of(visit.origin, visit.inverses, visit.slack);
    for (int axis = 0; axis < 3; axis++)
        self->first_planes[axis] = (uint8_t)((size_t)(2 * axis + (visit.octant >> axis & 1)) * sizeof(lanes));
    self->octant = (uint8_t)visit.octant;
    self->nodes = instance->wide_nodes;
    self->leaves = instance->wide_leaves;
    self->hit = hit;
    self->traits = visit.traits;
    self->shear = visit.shear;
    self->instance = instance;
    self->world = world;
    self->stack[0] = WIDE_NO_CHILD;
    self->stack[1] = 0;
    /* A ray that is not finite would seem to meet the children that are absent. */
    self->held = isfinite(vector_dot(self->slabs.enter, vector_fill(1.0f)));
}

/* Each ray through its own instance. Those that have none are left as they are. */
static void trace_stream(const ray_scene *scene, const ray_instance *const *instances, const ray *rays, ray_hit *hits,
                         int count, bool any_hit)
{
    walker walkers[STREAM];
    walker *node_line[STREAM + 1];
    walker *leaf_line[STREAM + 1];
    walker **at_nodes = node_line;
    walker **at_leaves = leaf_line;
    for (int index = 0; index < count; index++) {
        walker *self = &walkers[index];
        if (instances[index] && instances[index]->wide_nodes) {
            start_walker(self, scene, instances[index], &rays[index], hits[index]);
            line_up(self, self->stack[self->held], &at_nodes, &at_leaves);
            continue;
        }
        if (instances[index])
            trace_alone(scene, instances[index], &rays[index], any_hit, &hits[index]);
        self->hit = hits[index];
    }
    while (at_nodes > node_line || at_leaves > leaf_line) {
        walker **end = at_nodes;
        at_nodes = node_line;
        for (walker **next = node_line; next < end; next++) {
            walker *self = *next;
            line_up(self, visit_node(self), &at_nodes, &at_leaves);
        }
        end = at_leaves;
        at_leaves = leaf_line;
        for (walker **next = leaf_line; next < end; next++) {
            walker *self = *next;
            line_up(self, visit_leaf(self, scene, any_hit), &at_nodes, &at_leaves);
        }
    }
    for (int index = 0; index < count; index++)
        hits[index] = walkers[index].hit;
}

#else

/* Without a permutation of eight lanes, the kd-tree is the quicker. */
static void trace_stream(const ray_scene *scene, const ray_instance *const *instances, const ray *rays, ray_hit *hits,
                         int count, bool any_hit)
{
    for (int index = 0; index < count; index++)
        if (instances[index])
            trace_alone(scene, instances[index], &rays[index], any_hit, &hits[index]);
}

#endif

void SIMD_NAME(ray_trace_singles)(const ray_scene *scene, const ray_batch *batch)
{
    for (uint32_t first = 0; first < batch->count; first += STREAM) {
        const ray *rays = batch->rays + first;
        ray_hit *hits = batch->hits + first;
        int count = batch->count - first < STREAM ? (int)(batch->count - first) : STREAM;
        uint32_t boxes[STREAM] = {0};
        const ray_instance *instances[STREAM];
        for (int index = 0; index < count; index++)
            hits[index] = ray_no_hit(&rays[index]);
        for (bool more = true; more; more &= scene->box_count > 1) {
            more = false;
            for (int index = 0; index < count; index++) {
                uint32_t box = ray_next_box(scene, &rays[index], boxes[index], hits[index].distance);
                instances[index] = box < scene->box_count ? ray_instance_in(scene, box) : NULL;
                boxes[index] = box + 1;
                more |= box < scene->box_count;
            }
            trace_stream(scene, instances, rays, hits, count, batch->any_hit);
        }
    }
}
