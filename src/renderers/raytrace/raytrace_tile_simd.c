#include "renderers/raytrace/raytrace_cpu.h"
#include "renderers/raytrace/raytrace_shade.h"

static void trace_shadows(const raytrace_cpu_work *work, const raytrace_shadows *queue, uint32_t count, ray_hit *hits)
{
    const raytrace_pass *pass = work->pass;
    ray_batch_trace(&pass->scene,
                    &(ray_batch){queue->rays, hits, count, queue->count ? RAYS_SCATTERED : pass->coherent, true},
                    work->simd);
    for (uint32_t slot = 0; slot < count; slot++)
        if (hits[slot].distance > 0.0f)
            ray_give(pass->planes, pass->plane, queue->gifts[slot]);
}

void SIMD_NAME(raytrace_sample_tile)(void *context, int index, int thread)
{
    const raytrace_cpu_work *work = context;
    const raytrace_pass *pass = work->pass;
    raytrace_queues *own = &work->queues[thread];
    plait_rect tiles = rect_in_tiles(pass->rect, RAYTRACE_TILE);
    plait_rect packets = raytrace_packets_over(rect_intersect(
        tile_rect(tiles.x + index % tiles.width, tiles.y + index / tiles.width, RAYTRACE_TILE), pass->rect));
    uint32_t count = (uint32_t)rect_area(packets) * RAY_PACKET;
    if (!pass->triangles) {
        for (uint32_t slot = 0; slot < count; slot++) {
            int x;
            int y;
            raytrace_packet_pixel(packets, slot, &x, &y);
            own->rays[1][slot] = raytrace_camera_ray(pass, x, y);
        }
        ray_batch_trace(&pass->scene, &(ray_batch){own->rays[1], own->hits, count, pass->coherent}, work->simd);
    }
    uint32_t living = 0;
    uint32_t shadow_counts[2] = {0, 0};
    raytrace_wave wave = {{own->rays[0], own->paths[0], &living},
                          {own->shadow_rays[0], own->gifts[0], &shadow_counts[0]},
                          {own->shadow_rays[1], own->gifts[1], NULL}};
    for (uint32_t slot = 0; slot < count; slot++)
        raytrace_shade_first(pass, &wave, packets, slot, own->hits, pass->paths);
    shadow_counts[1] = pass->sunny ? count : 0;
    for (int next = 1;; next ^= 1) {
        trace_shadows(work, &wave.sunlight, shadow_counts[1], own->hits);
        trace_shadows(work, &wave.shadows, shadow_counts[0], own->hits);
        if (living == 0)
            return;
        const raytrace_paths queue = wave.next;
        count = living;
        living = shadow_counts[0] = shadow_counts[1] = 0;
        wave.next = (raytrace_paths){own->rays[next], own->paths[next], &living};
        wave.sunlight.count = &shadow_counts[1];
        ray_batch_trace(&pass->scene, &(ray_batch){queue.rays, own->hits, count}, work->simd);
        for (uint32_t slot = 0; slot < count; slot++)
            raytrace_shade_later(pass, &wave, &queue, slot, own->hits, pass->paths);
    }
}
