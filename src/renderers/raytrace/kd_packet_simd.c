/* kd_walk.h for a packet of rays in vectors. The packet takes each node together, and every lane keeps its own stretch,
 * so that a ray's hit does not depend on its company. Rays go in turn by octant and main axis. The stack is a full one:
 * it is shared by the whole packet and stays in the cache, so a short one would save nothing. */
#include "renderers/raytrace/ray_batch.h"
#include "renderers/raytrace/ray_lanes.h"

#define GROUPS (RAY_PACKET / LANES)
#define EACH_GROUP UNROLL for (int group = 0; group < GROUPS; group++)

typedef struct packet {
    const ray_query *rays;
    lanes world[8][GROUPS]; /* the words of a ray */
    lanes origin[3][GROUPS];
    lanes direction[3][GROUPS];
    lanes inverses[3][GROUPS];
    lanes slack[GROUPS];
    lane_words parallel[GROUPS];
    lane_words kinds[GROUPS]; /* the octant, then the main axis */
    lanes_shear shears[GROUPS];
    lanes far[GROUPS]; /* negative once a lane is done with this tree */
    lanes distance[GROUPS];
    lane_words number[GROUPS];
} packet;

typedef struct stretches {
    lanes low[GROUPS];
    lanes high[GROUPS];
} stretches;

enum {
    FAR_WORD = 3,
    DIRECTION_WORD = 4,
    TRAITS_WORD = 7,
};

/* From rays to a vector for each of their words. */
PLAIT_INLINE void transpose(packet *self, int group)
{
    const ray_query *rays = self->rays + group * LANES;
#ifdef __AVX2__
    UNROLL
    for (int half = 0; half < 8; half += 4) {
        __m256 rows[4];
        UNROLL
        for (int row = 0; row < 4; row++)
            rows[row] = _mm256_loadu2_m128((const float *)&rays[row + 4] + half, (const float *)&rays[row] + half);
        const __m256 pairs[4] = {_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3]),
                                 _mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])};
        UNROLL
        for (int word = 0; word < 4; word += 2) {
            self->world[half + word][group] = _mm256_shuffle_ps(pairs[word], pairs[word + 1], 0x44);
            self->world[half + word + 1][group] = _mm256_shuffle_ps(pairs[word], pairs[word + 1], 0xee);
        }
    }
#else
    for (int word = 0; word < 8; word++)
        for (int lane = 0; lane < LANES; lane++)
            self->world[word][group][lane] = ((const float *)&rays[lane])[word];
#endif
}

PLAIT_INLINE lanes turn(const float row[4], const packet *self, int word, int group)
{
    return row[0] * self->world[word][group] + row[1] * self->world[word + 1][group] +
           row[2] * self->world[word + 2][group];
}

PLAIT_INLINE void enter_instance(packet *self, const ray_instance *instance, int group)
{
    lanes sizes[3];
    lanes reach = {0};
    lane_words kind = {0};
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        lanes origin = self->origin[axis][group] =
            turn(instance->to_object[axis], self, 0, group) + instance->to_object[axis][3];
        lanes direction = self->direction[axis][group] = turn(instance->to_object[axis], self, DIRECTION_WORD, group);
        self->inverses[axis][group] = 1.0f / direction;
        sizes[axis] = lanes_abs(direction);
        kind |= (lane_words)direction >> 31 & 1 << axis;
        reach = lanes_max(reach, lanes_max(instance->bounds.max[axis] - origin, origin - instance->bounds.min[axis]));
    }
    lane_words along_x = (sizes[0] >= sizes[1]) & (sizes[0] >= sizes[2]);
    self->kinds[group] = kind | (~along_x & (16 + ((sizes[1] >= sizes[2]) & -8)));
    const lanes steep[3] = {lanes_abs(self->inverses[0][group]), lanes_abs(self->inverses[1][group]),
                            lanes_abs(self->inverses[2][group])};
    self->slack[group] = RAY_SLACK * reach * lanes_min(lanes_min(steep[0], steep[1]), steep[2]);
    self->parallel[group] = lanes_max(lanes_max(steep[0], steep[1]), steep[2]) == INFINITY;
}

PLAIT_INLINE lane_words lanes_of_bits(uint32_t bits)
{
    lane_words own;
    for (int lane = 0; lane < LANES; lane++)
        own[lane] = 1 << lane;
    return (own & (int32_t)bits) != 0;
}

/* Lanes that are left out get a stretch that nothing is in. */
PLAIT_INLINE void set_stretch(stretches *at, int group, lane_words wanted, lanes low, lanes high)
{
    at->low[group] = lanes_select(wanted, low, lanes_fill(INFINITY));
    at->high[group] = lanes_select(wanted, high, lanes_fill(-INFINITY));
}

PLAIT_INLINE bool begin(packet *self, const plait_box *bounds, int octant, const int axes[3], uint32_t members,
                        stretches *at)
{
    lane_words any = {0};
    EACH_GROUP
    {
        lanes low = {0};
        lanes high = self->distance[group];
        UNROLL
        for (int axis = 0; axis < 3; axis++) {
            bool back = octant >> axis & 1;
            lanes origin = self->origin[axis][group];
            low = lanes_max(((back ? bounds->max : bounds->min)[axis] - origin) * self->inverses[axis][group], low);
            high = lanes_min(((back ? bounds->min : bounds->max)[axis] - origin) * self->inverses[axis][group], high);
            self->shears[group].origin[axis] = self->origin[axes[axis]][group];
            self->shears[group].slopes[axis] =
                self->inverses[axes[2]][group] * (axis < 2 ? self->direction[axes[axis]][group] : lanes_fill(1.0f));
        }
        low -= self->slack[group];
        high += self->slack[group];
        lane_words meets = lanes_of_bits(members >> group * LANES) & (low <= high) & (high < INFINITY);
        set_stretch(at, group, meets, low, high);
        self->far[group] = lanes_select(meets, self->distance[group], lanes_fill(-RAY_FAR));
        any |= meets;
    }
    return lanes_bits(any);
}

static __attribute__((noinline)) void offer_each(packet *self, const ray_scene *scene, const ray_instance *instance,
                                                 bool any_hit, int group, lane_words met, lanes distance, uint32_t tag)
{
    for (uint32_t left = lanes_bits(met); left; left &= left - 1) {
        int lane = lowest_bit(left);
        ray_hit hit = {self->distance[group][lane], (uint32_t)self->number[group][lane]};
        ray_offer(scene, instance, &self->rays[group * LANES + lane], (ray_method){.any_hit = any_hit}, distance[lane],
                  tag, &hit);
        self->distance[group][lane] = hit.distance;
        self->number[group][lane] = (int32_t)hit.number;
    }
}

PLAIT_INLINE void test_leaf(packet *self, const ray_scene *scene, const ray_instance *instance, bool any_hit,
                            const int axes[3], kd_node leaf, const stretches *at)
{
    lane_words present[GROUPS];
    uint32_t groups = 0;
    EACH_GROUP
    {
        present[group] = at->low[group] <= self->far[group];
        groups |= (uint32_t)(lanes_bits(present[group]) != 0) << group;
    }
    for (uint32_t entry = leaf.value; entry < leaf.value + (leaf.word >> 2); entry++) {
        const ray_triangle_row *rows = instance->triangles[instance->listed[entry]].rows;
        uint32_t tag = rows[0].tag;
        lanes corners[3][3];
        UNROLL
        for (int index = 0; index < 9; index++)
            corners[index / 3][index % 3] = lanes_fill(vector_at(rows[axes[index / 3]].corners, index % 3));
        for (uint32_t left = groups; left; left &= left - 1) {
            int group = lowest_bit(left);
            lanes_crossing crossing = lanes_cross(&self->shears[group], corners[0], corners[1], corners[2]);
            crossing.inside &= present[group];
            if (!lanes_bits(crossing.inside))
                continue;
            lane_words met;
            lanes distance =
                lanes_distance(&crossing, &self->shears[group],
                               (lane_words)self->world[TRAITS_WORD][group] & (int32_t)tag, self->distance[group], &met);
            if ((tag | instance->filtered) & RAY_FILTERED) {
                offer_each(self, scene, instance, any_hit, group, met, distance, tag);
                continue;
            }
            lane_words number = (lane_words){0} + (int32_t)(instance->first_number + (tag & RAY_NUMBER_MASK));
            met &= (distance < self->distance[group]) | ((number ^ INT32_MIN) < (self->number[group] ^ INT32_MIN));
            self->distance[group] = lanes_select(met, any_hit ? lanes_fill(-RAY_FAR) : distance, self->distance[group]);
            self->number[group] = (lane_words)lanes_select(met, (lanes)number, (lanes)self->number[group]);
        }
    }
}

/* Whether any lane goes on. */
PLAIT_INLINE bool leave_leaf(packet *self, const stretches *at)
{
    lane_words any = {0};
    EACH_GROUP
    {
        lane_words done = (self->distance[group] <= at->high[group]) & ~self->parallel[group];
        self->far[group] = lanes_select(done, lanes_fill(-RAY_FAR), lanes_min(self->distance[group], self->far[group]));
        any |= self->far[group] > 0.0f;
    }
    return lanes_bits(any);
}

PLAIT_INLINE bool resume(const packet *self, const stretches *saved, stretches *at)
{
    lane_words any = {0};
    EACH_GROUP
    {
        lane_words wanted = saved->low[group] <= self->far[group];
        set_stretch(at, group, wanted, saved->low[group], saved->high[group]);
        any |= wanted;
    }
    return lanes_bits(any);
}

static void walk(packet *self, const ray_scene *scene, const ray_instance *instance, bool any_hit, int kind,
                 uint32_t members)
{
    const int axes[3] = {(kind / 8 + 1) % 3, (kind / 8 + 2) % 3, kind / 8};
    const kd_node *nodes = instance->nodes;
    stretches stack[KD_MOST_DEPTH];
    uint32_t stacked[KD_MOST_DEPTH];
    int held = 0;
    stretches at;
    if (!begin(self, &instance->bounds, kind % 8, axes, members, &at))
        return;
    for (kd_node node = nodes[0];;) {
        uint32_t axis = node.word & 3u;
        if (axis == KD_LEAF) {
            if (node.word != KD_LEAF) {
                test_leaf(self, scene, instance, any_hit, axes, node, &at);
                if (!leave_leaf(self, &at))
                    return;
            }
            do {
                if (held == 0)
                    return;
            } while (!resume(self, &stack[--held], &at));
            node = nodes[stacked[held]];
            continue;
        }
        uint32_t near = node.word >> 2 | ((uint32_t)kind >> axis & 1u);
        lanes crossing[GROUPS];
        lane_words skip_near = ~(lane_words){0};
        lane_words skip_far = skip_near;
        EACH_GROUP
        {
            crossing[group] = (plait_bits_float(node.value) - self->origin[axis][group]) * self->inverses[axis][group];
            skip_near &= crossing[group] < at.low[group];
            skip_far &= crossing[group] > at.high[group];
        }
        const uint32_t all = (1u << LANES) - 1u;
        bool goes_near = lanes_bits(skip_near) != all;
        if (goes_near & (lanes_bits(skip_far) != all)) {
            EACH_GROUP
            {
                set_stretch(&stack[held], group, ~(crossing[group] > at.high[group]),
                            lanes_max(crossing[group] - self->slack[group], at.low[group]), at.high[group]);
                set_stretch(&at, group, ~(crossing[group] < at.low[group]), at.low[group],
                            lanes_min(crossing[group] + self->slack[group], at.high[group]));
            }
            stacked[held++] = near ^ 1u;
        }
        node = nodes[near ^ !goes_near];
    }
}

static void trace_instance(packet *self, const ray_scene *scene, const ray_instance *instance, bool any_hit,
                           uint32_t waiting)
{
    EACH_GROUP
    enter_instance(self, instance, group);
    while (waiting) {
        int leader = lowest_bit(waiting);
        int kind = self->kinds[leader / LANES][leader % LANES];
        uint32_t members = 0;
        EACH_GROUP
        members |= lanes_bits(self->kinds[group] == kind) << group * LANES;
        walk(self, scene, instance, any_hit, kind, members & waiting);
        waiting &= ~members;
    }
}

/* Each lane finds its own instances, and those that have come to the same one take it together. */
static void trace_instances(packet *self, const ray_scene *scene, bool any_hit, uint32_t members)
{
    uint32_t boxes[RAY_PACKET] = {0};
    for (;;) {
        uint32_t box = scene->box_count;
        for (int lane = 0; lane < RAY_PACKET; lane++) {
            if (members >> lane & 1u)
                boxes[lane] =
                    ray_next_box(scene, &self->rays[lane], boxes[lane], self->distance[lane / LANES][lane % LANES]);
            box = boxes[lane] < box ? boxes[lane] : box;
        }
        if (box == scene->box_count)
            return;
        members = 0;
        for (int lane = 0; lane < RAY_PACKET; lane++) {
            members |= (uint32_t)(boxes[lane] == box) << lane;
            boxes[lane] += boxes[lane] == box;
        }
        trace_instance(self, scene, ray_instance_in(scene, box), any_hit, members);
    }
}

/* The batch is of whole packets, and every instance has a kd-tree. */
void SIMD_NAME(ray_trace_packets)(const ray_scene *scene, const ray_batch *batch)
{
    packet self;
    for (uint32_t first = 0; first < batch->count; first += RAY_PACKET) {
        uint32_t members = 0;
        self.rays = batch->rays + first;
        EACH_GROUP
        {
            transpose(&self, group);
            self.distance[group] = self.world[FAR_WORD][group];
            self.number[group] = ~(lane_words){0};
            members |= lanes_bits(self.distance[group] > 0.0f) << group * LANES;
        }
        if (members && scene->box_count == 1)
            trace_instance(&self, scene, &scene->first, batch->any_hit, members);
        else if (members)
            trace_instances(&self, scene, batch->any_hit, ~0u);
        const float *distances = (const float *)self.distance;
        const uint32_t *numbers = (const uint32_t *)self.number;
        for (int lane = 0; lane < RAY_PACKET; lane++)
            batch->hits[first + (uint32_t)lane] = (ray_hit){distances[lane], numbers[lane]};
    }
}
