#include "renderers/raytrace/ray_batch.h"

#include "renderers/raytrace/ray_walk.h"

void ray_batch_trace(const ray_scene *scene, const ray_batch *batch, plait_simd simd)
{
    if (simd == PLAIT_SIMD_NONE) {
        kd_span stack[KD_MOST_DEPTH];
        for (uint32_t index = 0; index < batch->count; index++)
            batch->hits[index] =
                ray_trace(scene, &batch->rays[index], (ray_method){KD_MOST_DEPTH, batch->any_hit}, stack, NULL);
        return;
    }
    ray_batch packets = *batch;
    packets.count =
        batch->grouping == RAYS_IN_PACKETS && !scene->deforms ? batch->count - batch->count % RAY_PACKET : 0;
    const ray_batch singles = {batch->rays + packets.count, batch->hits + packets.count, batch->count - packets.count,
                               RAYS_SCATTERED, batch->any_hit};
    SIMD_PICK(ray_trace_packets, simd)(scene, &packets);
    SIMD_PICK(ray_trace_singles, simd)(scene, &singles);
}
