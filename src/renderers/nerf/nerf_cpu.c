#include "renderers/nerf/nerf_cpu.h"

#include "renderers/nerf/nerf_math.h"

typedef struct drawing {
    const nerf_pass *pass;
    plait_simd simd;
    plait_rect packets;
    uint32_t *counts;
} drawing;

static void draw_packet(void *context, int index, int thread)
{
    (void)thread;
    const drawing *work = context;
    int column = work->packets.x + index % work->packets.width;
    int row = work->packets.y + index / work->packets.width;
    uint32_t count =
        SIMD_PICK(nerf_draw_packet, work->simd)(work->pass, column * NERF_CPU_PACKET, row * NERF_CPU_PACKET);
    __atomic_fetch_add(&work->counts[row], count, __ATOMIC_RELAXED);
}

void nerf_cpu_draw(const plait_device *device, const nerf_pass *pass, uint32_t *counts)
{
    drawing work = {pass, device->simd, rect_in_tiles(pass->rect, NERF_CPU_PACKET), counts};
    plait_parallel_for(device->threads, (int)rect_area(work.packets), draw_packet, &work);
    for (int row = work.packets.y; row < work.packets.y + work.packets.height; row++)
        nerf_report_work(pass, row, counts);
}
