/* Incoherent rays on the CPU. One ray at a time, a walk is bound by branches that can't be predicted and by loads that
 * wait for each other. So a stream of rays take one step each in turn: first all that are at nodes, then all that are
 * at leaves. A step tests eight boxes or triangles in a vector, and has no branch but for a hit. */
#include "renderers/raytrace/ray_batch.h"
#include "renderers/raytrace/ray_lanes.h"
#include "renderers/raytrace/ray_walk.h"
#include "renderers/raytrace/wide_walker.h"

#ifdef __AVX2__

enum {
    STREAM = 32,
    NODE_STEPS = 2, /* for each step at leaves */
};

/* For each mask of eight bits, the places of those that are set, in four bits each. */
#define PLACE(mask, bit) (((mask) >> (bit)&1u) * (bit) << 4 * __builtin_popcount((mask) & ((1u << (bit)) - 1u)))
#define PLACES(m) (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) | PLACE(m, 7))
#define PLACES_4(m) PLACES(m), PLACES((m) + 1), PLACES((m) + 2), PLACES((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint32_t set_places[256] = {PLACES_64(0u), PLACES_64(64u), PLACES_64(128u), PLACES_64(192u)};

/* Walkers that take the same kind of step next, and the node or leaf that each is at. */
typedef struct line {
    uint32_t walkers[STREAM + LANES]; /* bytes from the first */
    uint32_t targets[STREAM + LANES];
    int count;
} line;

PLAIT_INLINE wide_walker *walker_at(wide_walker *walkers, uint32_t bytes)
{
    return (wide_walker *)((char *)walkers + bytes);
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

/* Lane i of what is stored is lane order[i] of `from`. */
PLAIT_INLINE void store_ordered(void *to, __m256i from, __m256i order)
{
    _mm256_storeu_si256(to, _mm256_permutevar8x32_epi32(from, order));
}

PLAIT_INLINE __m256i load_words(const void *from)
{
    return _mm256_loadu_si256(from);
}

/* The lanes below `count`. */
PLAIT_INLINE uint32_t first_lanes(int count)
{
    return (1u << min_int(count, LANES)) - 1u;
}

PLAIT_INLINE void join_line(line *self, __m256i walkers, __m256i targets, uint32_t wanted)
{
    __m256i order = spread_places(set_places[wanted]);
    store_ordered(&self->walkers[self->count], walkers, order);
    store_ordered(&self->targets[self->count], targets, order);
    self->count += __builtin_popcount(wanted);
}

/* Sorts out a line that has taken its step. It is a loop of its own because a store whose address hangs on a step
 * would hold up the loads of the next step, wherever the CPU does not guess past stores. */
PLAIT_INLINE void line_up(line *done, line *at_nodes, line *at_leaves, line *idle)
{
    int count = done->count;
    done->count = 0;
    for (int first = 0; first < count; first += LANES) {
        __m256i walkers = load_words(&done->walkers[first]);
        __m256i targets = load_words(&done->targets[first]);
        join_line(at_nodes, walkers, targets, lanes_bits(~(lane_words)targets) & first_lanes(count - first));
        join_line(at_leaves, walkers, targets, lanes_bits((lane_words)targets < -1) & first_lanes(count - first));
        join_line(idle, walkers, targets, lanes_bits((lane_words)targets == -1) & first_lanes(count - first));
    }
}

/* Replaces the node on top of the stack by those of its children that the ray meets, with the nearest on top. */
PLAIT_INLINE void visit_node(wide_walker *self, const wide_node *node)
{
    const ray_slabs *slabs = &self->ray.slabs;
    const uint32_t *first = self->ray.planes[0];
    const uint32_t *last = self->ray.planes[1];
    __m256i enter = most((lanes)most(cross_planes(node, first[0], slabs->inverse.x, slabs->enter.x),
                                     cross_planes(node, first[1], slabs->inverse.y, slabs->enter.y)),
                         (lanes)most(cross_planes(node, first[2], slabs->inverse.z, slabs->enter.z), (lanes){0}));
    __m256i leave = least(
        (lanes)least(cross_planes(node, last[0], slabs->inverse.x, slabs->leave.x),
                     cross_planes(node, last[1], slabs->inverse.y, slabs->leave.y)),
        (lanes)least(cross_planes(node, last[2], slabs->inverse.z, slabs->leave.z), lanes_fill(self->hit.distance)));
    __m256i order = spread_places(node->orders[self->ray.octant]);
    uint32_t met = 255u ^ lanes_bits((lane_words)_mm256_permutevar8x32_epi32(_mm256_cmpgt_epi32(enter, leave), order));
    uint32_t held = self->held;
    order = _mm256_permutevar8x32_epi32(order, spread_places(set_places[met]));
    store_ordered(&self->stack[held], load_words(node->children), order);
    store_ordered(&self->entered[held], enter, order);
    self->held = held + (uint32_t)__builtin_popcount(met) - 1;
}

PLAIT_INLINE void visit_nodes(wide_walker *walkers, line *at_nodes)
{
    const int count = at_nodes->count;
    for (int place = 0; place < count; place++) {
        wide_walker *self = walker_at(walkers, at_nodes->walkers[place]);
        visit_node(self, &self->nodes[at_nodes->targets[place]]);
    }
    for (int place = 0; place < count; place++) {
        const wide_walker *self = walker_at(walkers, at_nodes->walkers[place]);
        at_nodes->targets[place] = self->stack[self->held];
    }
}

/* Drops what now lies behind the hit, so that a pop needs no test. */
PLAIT_INLINE void prune(wide_walker *self)
{
    uint32_t kept = 1;
    for (uint32_t first = 1; first <= self->held; first += LANES) {
        __m256i entered = load_words(&self->entered[first]);
        uint32_t wanted = lanes_bits((lanes)entered <= self->hit.distance) & first_lanes((int)(self->held + 1 - first));
        __m256i order = spread_places(set_places[wanted]);
        store_ordered(&self->entered[kept], entered, order);
        store_ordered(&self->stack[kept], load_words(&self->stack[first]), order);
        kept += (uint32_t)__builtin_popcount(wanted);
    }
    self->held = kept - 1;
}

/* Returns the lanes that it hits. */
PLAIT_INLINE uint32_t visit_leaf(const wide_walker *self, const wide_leaf *leaf, lanes *distance)
{
    const ray_shear *own = &self->ray.shear;
    const lanes_shear shear = {{lanes_fill(own->origin.x), lanes_fill(own->origin.y), lanes_fill(own->origin.z)},
                               {lanes_fill(own->slopes.x), lanes_fill(own->slopes.y), lanes_fill(own->slopes.z)}};
    const lanes_crossing crossing =
        lanes_cross(&shear, (const lanes *)leaf->corners[own->axes[0]], (const lanes *)leaf->corners[own->axes[1]],
                    (const lanes *)leaf->corners[own->axes[2]]);
    lane_words met;
    *distance = lanes_distance(&crossing, &shear, *(const lane_words *)leaf->tags & (int32_t)self->ray.traits,
                               lanes_fill(self->hit.distance), &met);
    return lanes_bits(met);
}

PLAIT_INLINE void visit_leaves(wide_walker *walkers, line *at_leaves, const ray_scene *scene, const ray_batch *batch)
{
    lanes distances[STREAM];
    uint32_t met[STREAM];
    const wide_leaf *leaves[STREAM];
    uint64_t hitting = 0;
    for (int place = 0; place < at_leaves->count; place++) {
        wide_walker *self = walker_at(walkers, at_leaves->walkers[place]);
        leaves[place] = &self->leaves[at_leaves->targets[place] & ~WIDE_IS_LEAF];
        at_leaves->targets[place] = self->stack[--self->held];
        met[place] = visit_leaf(self, leaves[place], &distances[place]);
        hitting |= (uint64_t)(met[place] != 0) << place;
    }
    for (; hitting; hitting &= hitting - 1) {
        int place = __builtin_ctzll(hitting);
        wide_walker *self = walker_at(walkers, at_leaves->walkers[place]);
        for (uint32_t left = met[place]; left; left &= left - 1)
            ray_offer(scene, self->instance, &batch->rays[self->index], (ray_method){.any_hit = batch->any_hit},
                      distances[place][lowest_bit(left)], leaves[place]->tags[lowest_bit(left)], &self->hit);
        prune(self);
        at_leaves->targets[place] = self->stack[self->held];
    }
}

static void walk_kd_tree(const ray_scene *scene, const ray_instance *instance, const ray_query *world, bool any_hit,
                         ray_hit *hit)
{
    kd_span stack[KD_MOST_DEPTH];
    ray_trace_instance(scene, instance, world, true, (ray_method){KD_MOST_DEPTH, any_hit}, stack, hit, NULL);
}

/* Takes an idle walker on to the next wide tree, of its own ray or else of another. False if there are none. */
PLAIT_INLINE bool find_work(wide_walker *self, const ray_scene *scene, const ray_batch *batch, uint32_t *taken)
{
    for (;;) {
        if (self->box < scene->box_count)
            self->box = ray_next_box(scene, &batch->rays[self->index], self->box, self->hit.distance);
        if (self->box >= scene->box_count) {
            if (self->index < batch->count)
                batch->hits[self->index] = self->hit;
            self->index = *taken;
            if (*taken == batch->count)
                return false;
            self->hit = ray_no_hit(&batch->rays[(*taken)++]);
            self->box = 0;
            continue;
        }
        const ray_query *world = &batch->rays[self->index];
        const ray_instance *instance = ray_instance_in(scene, self->box++);
        if (instance->wide_nodes) {
            self->instance = instance;
            self->nodes = instance->wide_nodes;
            self->leaves = instance->wide_leaves;
            self->held = 1;
            return true;
        }
        walk_kd_tree(scene, instance, world, batch->any_hit, &self->hit);
    }
}

/* Up to a vector of idle walkers go to `started`. Those that find no work leave the stream. */
PLAIT_INLINE void start_walkers(wide_walker *walkers, line *idle, line *started, const ray_scene *scene,
                                const ray_batch *batch, uint32_t *taken)
{
    wide_walker *chosen[LANES];
    int count = 0;
    while (count < LANES && idle->count > 0) {
        started->walkers[count] = idle->walkers[--idle->count];
        chosen[count] = walker_at(walkers, started->walkers[count]);
        count += find_work(chosen[count], scene, batch, taken);
    }
    started->count = count;
    if (count == 0)
        return;
    for (int lane = count; lane < LANES; lane++)
        chosen[lane] = chosen[0];
    SIMD_NAME(wide_enter)(chosen, batch->rays, started->targets);
}

void SIMD_NAME(ray_trace_singles)(const ray_scene *scene, const ray_batch *batch)
{
    wide_walker walkers[STREAM];
    line at_nodes = {.count = 0};
    line at_leaves = {.count = 0};
    line idle = {.count = 0};
    line started = {.count = 0};
    for (; idle.count < STREAM && (uint32_t)idle.count < batch->count; idle.count++) {
        idle.walkers[idle.count] = (uint32_t)idle.count * sizeof *walkers;
        walkers[idle.count].stack[0] = WIDE_NO_CHILD;
        walkers[idle.count].index = batch->count;
        walkers[idle.count].box = scene->box_count;
    }
    for (uint32_t taken = 0; idle.count + at_nodes.count + at_leaves.count > 0;) {
        while (idle.count >= LANES || (idle.count > 0 && at_nodes.count + at_leaves.count == 0)) {
            start_walkers(walkers, &idle, &started, scene, batch, &taken);
            line_up(&started, &at_nodes, &at_leaves, &idle);
        }
        for (int step = 0; step < NODE_STEPS; step++) {
            visit_nodes(walkers, &at_nodes);
            line_up(&at_nodes, &at_nodes, &at_leaves, &idle);
        }
        visit_leaves(walkers, &at_leaves, scene, batch);
        line_up(&at_leaves, &at_nodes, &at_leaves, &idle);
    }
}

#else

/* Without a permutation of eight lanes, the kd-tree is the quicker. */
void SIMD_NAME(ray_trace_singles)(const ray_scene *scene, const ray_batch *batch)
{
    ray_batch_trace(scene, batch, PLAIT_SIMD_NONE);
}

#endif
