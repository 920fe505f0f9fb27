#include "renderers/splat/splat_order.h"

#include "base/compare.h"
#include "base/geometry.h"
#include "base/parallel_range.h"

#include <stdlib.h>

enum {
    SAMPLE_COUNT = 4096,
    TASK_SPLATS = 1 << 16,
    RUN = 256,
    CELLS = 1024, /* along each axis */
};

typedef struct ordering {
    const splat_cloud *cloud;
    sort_pair *pairs;
    float middle[3];
    float spread;
    float large_scale;
    bool by_size;
} ordering;

static float largest_scale(const splat *item)
{
    return plait_max(item->scale[0], plait_max(item->scale[1], item->scale[2]));
}

/* By quantiles, because captures have a few splats very far out. */
static void measure(ordering *order, plait_box *core)
{
    const splat_cloud *cloud = order->cloud;
    size_t count = cloud->count < SAMPLE_COUNT ? cloud->count : SAMPLE_COUNT;
    float samples[4][SAMPLE_COUNT];
    for (size_t i = 0; i < count; i++) {
        const splat *item = &cloud->splats[i * cloud->count / count];
        for (int axis = 0; axis < 3; axis++)
            samples[axis][i] = item->position[axis];
        samples[3][i] = largest_scale(item);
    }
    for (int row = 0; row < 4; row++)
        qsort(samples[row], count, sizeof(float), compare_floats);
    size_t strays = count / 50;
    float usual_reach = 3.0f * samples[3][count / 2];
    order->spread = 1e-20f;
    for (int axis = 0; axis < 3; axis++) {
        order->middle[axis] = samples[axis][count / 2];
        order->spread = plait_max(order->spread, samples[axis][count * 3 / 4] - samples[axis][count / 4]);
        core->min[axis] = samples[axis][strays] - usual_reach;
        core->max[axis] = samples[axis][count - 1 - strays] + usual_reach;
    }
    order->large_scale = samples[3][count * 9 / 10];
}

PLAIT_INLINE uint32_t code_of_place(const float place[3])
{
    uint32_t cell[3];
    for (int axis = 0; axis < 3; axis++)
        cell[axis] = (uint32_t)(int32_t)plait_clamp(place[axis] * CELLS, 0.0f, CELLS - 1);
    return morton_code(cell);
}

uint32_t splat_morton_code(const float place[3])
{
    return code_of_place(place);
}

/* A Morton code in a space that shrinks with distance. Size comes first: one large splat would spoil a chunk's box. */
PLAIT_INLINE uint32_t order_key(const ordering *order, const float position[3], float largest)
{
    float scale = largest / order->large_scale;
    int size_class = order->by_size * ((scale > 1.0f) + (scale > 4.0f) + (scale > 16.0f));
    float place[3];
    for (int axis = 0; axis < 3; axis++) {
        float offset = position[axis] - order->middle[axis];
        float contracted = offset / (order->spread + fabsf(offset));
        place[axis] = 0.5f * (contracted + 1.0f);
    }
    return (uint32_t)size_class << 30 | code_of_place(place);
}

static void make_keys(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    /* A copy, which no store can be taken to change. */
    const ordering order = *(const ordering *)context;
    const splat *splats = order.cloud->splats;
    for (; first < end; first += RUN) {
        /* Side by side, for a vector loop. */
        size_t count = min_size(end - first, RUN);
        float values[4][RUN];
        for (size_t i = 0; i < count; i++) {
            for (int axis = 0; axis < 3; axis++)
                values[axis][i] = splats[first + i].position[axis];
            values[3][i] = largest_scale(&splats[first + i]);
        }
        for (size_t i = 0; i < count; i++)
            order.pairs[first + i] =
                (sort_pair){order_key(&order, (float[]){values[0][i], values[1][i], values[2][i]}, values[3][i]),
                            (uint32_t)(first + i)};
    }
}

sort_pair *splat_spatial_order(const splat_cloud *cloud, bool by_size, const plait_threads *threads, plait_box *core,
                               plait_error *error)
{
    ordering order = {
        .cloud = cloud, .by_size = by_size, .pairs = allocate_bulk(cloud->count, sizeof(sort_pair), error)};
    sort_pair *spare = allocate_bulk(cloud->count, sizeof(sort_pair), error);
    if (!order.pairs || !spare) {
        free(order.pairs);
        free(spare);
        return NULL;
    }
    if (cloud->count > 0)
        measure(&order, core);
    parallel_range(threads, cloud->count, TASK_SPLATS, make_keys, &order);
    radix_sort_parallel(order.pairs, spare, cloud->count, threads);
    free(spare);
    return order.pairs;
}
