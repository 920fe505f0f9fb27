/* Walking a kd-tree with a short stack, after Horn, Sugerman, Houston and Hanrahan. The stack keeps the last few far
 * sides and drops the oldest. When it runs dry, the walk restarts from the deepest node that holds all that is left.
 *
 * A fork is a node of which the ray needs both sides. The paper restarts with a shortened ray, which is exact only if
 * cells don't overlap. Here they overlap by the ray's slack, so that rounding loses no triangle, and a ray inside a
 * plane is in both its sides. So a trail of one bit for each fork, as in Laine's restart trail, leads back instead. */
#pragma once

#include "renderers/raytrace/ray_scene.h"

#define KD_MOST_SHIFTED 4 /* a stack up to this size moves its entries, so that they can stay in registers */
#define KD_TRAIL_END ((uint64_t)1 << 63)

/* A node, and the stretch of the ray that is in it. */
typedef struct kd_span {
    uint32_t node;
    float low;
    float high;
} kd_span;

typedef struct kd_walk {
    kd_span at;
    int held;            /* entries on the stack */
    unsigned top;        /* in a stack that is a ring */
    uint64_t trail;      /* from the high bits down, 1 for each fork on the way whose near side is done */
    uint64_t level;      /* the bit of the last fork */
    kd_span safe;        /* the first fork that has a side left */
    uint64_t safe_level; /* its bit; 0 while there is none */
    bool parallel;       /* to some planes, so that leaves may not come in order */
} kd_walk;

PLAIT_INLINE bool kd_any(ray_method method, bool vote)
{
#ifdef __CUDA_ARCH__
    if (method.packet)
        return __any_sync(0xffffffffu, vote);
#endif
    (void)method;
    return vote;
}

PLAIT_INLINE void kd_count(ray_counts *counts, bool triangle)
{
    if (!counts)
        return;
    counts->nodes += !triangle;
    counts->triangles += triangle;
#ifdef __CUDA_ARCH__
    counts->warp_steps += lowest_bit(__activemask()) == (int)(threadIdx.x % 32);
#endif
}

/* A lane of a packet that has no part in a node gets a stretch that nothing is in. */
PLAIT_INLINE kd_span kd_span_if(bool wanted, uint32_t node, float low, float high)
{
    kd_span span = {node, wanted ? low : INFINITY, wanted ? high : -INFINITY};
    return span;
}

/* False if the ray misses the tree. A ray inside a face gives NaN, which the minima and maxima pass over. */
PLAIT_INLINE bool kd_begin(kd_walk *walk, const ray_visit *visit, ray_method method, float far)
{
    const plait_box *bounds = &visit->instance->bounds;
    vector3 enter =
        vector_multiply(vector_subtract(ray_first_corner(bounds, visit->octant), visit->origin), visit->inverses);
    vector3 leave =
        vector_multiply(vector_subtract(ray_first_corner(bounds, ~visit->octant), visit->origin), visit->inverses);
    float low = plait_max(enter.x, plait_max(enter.y, plait_max(enter.z, 0.0f))) - visit->slack;
    float high = plait_min(leave.x, plait_min(leave.y, plait_min(leave.z, far))) + visit->slack;
    bool meets = far > 0.0f && low <= high && high < INFINITY;
    walk->at = walk->safe = kd_span_if(meets, 0, low, high);
    walk->held = 0;
    walk->top = 0;
    walk->trail = 0;
    walk->level = KD_TRAIL_END;
    walk->safe_level = method.stack_size == 0 ? KD_TRAIL_END : 0;
    walk->parallel = vector_most(vector_abs(visit->inverses)) == INFINITY;
    return kd_any(method, meets);
}

PLAIT_INLINE void kd_push(kd_walk *walk, kd_span *stack, int size, kd_span far)
{
    if (size == KD_MOST_DEPTH) {
        stack[walk->held++] = far;
        return;
    }
    walk->held = min_int(walk->held + 1, size);
    if (size > KD_MOST_SHIFTED) {
        stack[walk->top++ % (unsigned)size] = far;
        return;
    }
    UNROLL
    for (int index = KD_MOST_SHIFTED - 1; index > 0; index--)
        if (index < size)
            stack[index] = stack[index - 1];
    stack[0] = far;
}

PLAIT_INLINE kd_span kd_pop(kd_walk *walk, kd_span *stack, int size)
{
    walk->held--;
    if (size > KD_MOST_SHIFTED)
        return stack[size == KD_MOST_DEPTH ? (unsigned)walk->held : --walk->top % (unsigned)size];
    const kd_span far = stack[0];
    UNROLL
    for (int index = 1; index < KD_MOST_SHIFTED; index++)
        if (index < size)
            stack[index - 1] = stack[index];
    return far;
}

PLAIT_INLINE void kd_fork(kd_walk *walk, kd_span *stack, int size, kd_span near, kd_span far)
{
    if (size < KD_MOST_DEPTH) {
        walk->level >>= 1;
        if (walk->trail & walk->level) {
            walk->at = far;
            return;
        }
        if (!walk->safe_level) {
            walk->safe = walk->at;
            walk->safe_level = walk->level;
        }
    }
    kd_push(walk, stack, size, far);
    walk->at = near;
}

/* From an inner node to a child. */
PLAIT_INLINE void kd_step(kd_walk *walk, kd_span *stack, const ray_visit *visit, ray_method method, kd_node node)
{
    int axis = (int)(node.word & 3u);
    uint32_t near = node.word >> 2 | ((uint32_t)visit->octant >> axis & 1u);
    float crossing = (plait_bits_float(node.value) - vector_at(visit->origin, axis)) * vector_at(visit->inverses, axis);
    const kd_span at = walk->at;
    bool present = !method.packet || at.low <= at.high;
    bool wants_near = present & !(crossing < at.low);
    bool wants_far = present & !(crossing > at.high);
    bool goes_near = kd_any(method, wants_near);
    if (goes_near & kd_any(method, wants_far))
        kd_fork(
            walk, stack, method.stack_size,
            kd_span_if(!method.packet || wants_near, near, at.low, plait_min(crossing + visit->slack, at.high)),
            kd_span_if(!method.packet || wants_far, near ^ 1u, plait_max(crossing - visit->slack, at.low), at.high));
    else
        walk->at.node = goes_near ? near : near ^ 1u;
}

/* Down to the next leaf. */
PLAIT_INLINE kd_node kd_descend(kd_walk *walk, kd_span *stack, const ray_visit *visit, ray_method method,
                                ray_counts *counts)
{
    for (;;) {
        const kd_node node = visit->instance->nodes[walk->at.node];
        kd_count(counts, false);
        if ((node.word & 3u) == KD_LEAF)
            return node;
        kd_step(walk, stack, visit, method, node);
    }
}

PLAIT_INLINE void kd_test_triangle(const ray_visit *visit, ray_method method, uint32_t entry, ray_hit *hit)
{
    const ray_triangle_row *rows = visit->instance->triangles[visit->instance->listed[entry]].rows;
    const ray_triangle_row x = rows[visit->shear.axes[0]];
    const ray_triangle_row y = rows[visit->shear.axes[1]];
    const ray_triangle_row z = rows[visit->shear.axes[2]];
    ray_offer(visit->scene, visit->instance, visit->world, method,
              ray_triangle_distance(&visit->shear, visit->traits, x.corners, y.corners, z.corners, z.tag), z.tag, hit);
}

/* Moves to the next far side, or to where the way to it starts. False when none is left. */
PLAIT_INLINE bool kd_advance(kd_walk *walk, kd_span *stack, int size)
{
    if (size == KD_MOST_DEPTH) {
        if (walk->held == 0)
            return false;
        walk->at = kd_pop(walk, stack, size);
        return true;
    }
    walk->trail = (walk->trail & (0 - walk->level)) + walk->level;
    walk->level = walk->trail & (0 - walk->trail);
    if (walk->level == KD_TRAIL_END)
        return false;
    if (walk->held > 0) {
        walk->at = kd_pop(walk, stack, size);
        walk->safe_level = walk->level == walk->safe_level ? 0 : walk->safe_level;
    } else {
        walk->at = walk->safe;
        walk->level = size > 0 ? walk->safe_level << 1 : KD_TRAIL_END;
        walk->safe_level = size > 0 ? 0 : KD_TRAIL_END;
    }
    return true;
}

/* After a leaf. `far` is how far the ray still looks, and is negative once it is done. False if no lane goes on. */
PLAIT_INLINE bool kd_leave(kd_walk *walk, kd_span *stack, ray_method method, float distance, float *far)
{
    *far = distance <= walk->at.high && !walk->parallel ? -RAY_FAR : plait_min(distance, *far);
    if (!kd_any(method, *far > 0.0f))
        return false;
    do {
        if (!kd_advance(walk, stack, method.stack_size))
            return false;
    } while (!kd_any(method, walk->at.low <= *far));
    /* A trail holds only while every lane forks as it did before. */
    if (method.packet && method.stack_size == KD_MOST_DEPTH)
        walk->at = kd_span_if(walk->at.low <= *far, walk->at.node, walk->at.low, walk->at.high);
    return true;
}

/* `stack` has method.stack_size entries, and at least one. A lane whose `far` is not above 0 only keeps company. */
PLAIT_INLINE void kd_trace(const ray_visit *visit, ray_method method, kd_span *stack, float far, ray_hit *hit,
                           ray_counts *counts)
{
    kd_walk walk;
    if (!kd_begin(&walk, visit, method, far))
        return;
    far = walk.at.low <= walk.at.high ? far : -RAY_FAR;
    do {
        const kd_node leaf = kd_descend(&walk, stack, visit, method, counts);
        if (walk.at.low <= far)
            for (uint32_t entry = leaf.value; entry < leaf.value + (leaf.word >> 2); entry++) {
                kd_count(counts, true);
                kd_test_triangle(visit, method, entry, hit);
            }
    } while (kd_leave(&walk, stack, method, hit->distance, &far));
}
