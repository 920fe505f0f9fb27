/* Rows are padded to whole vectors, so no pixel is left to a scalar tail that might round differently. */
#include "renderers/mesh/mesh_gather_loops.h"

#include "renderers/mesh/mesh_cpu.h"
#include "renderers/mesh/mesh_screen.h"

void SIMD_NAME(mesh_occlusion_row)(void *context, int row, int thread)
{
    (void)thread;
    const mesh_pass pass = *((const mesh_cpu_work *)context)->pass;
    for (int first = 0; first < pass.cells.width; first += MESH_LANES) {
        const float *depths = pass.depth + mesh_pixel_index(&pass, pass.rect.x + 2 * first, 2 * (pass.cells.y + row));
        int count = min_int(2 * MESH_LANES, pass.rect.width - 2 * first);
        int covered = 0;
        for (int x = 0; x < count; x++)
            covered += depths[x] < MESH_FAR;
        if (covered == 0) {
            for (int lane = 0; lane < MESH_LANES; lane++) {
                pass.cell_depth[row * pass.cell_pitch + first + lane] = MESH_FAR;
                pass.noisy_occlusion[row * pass.cell_pitch + first + lane] = 1.0f;
            }
            continue;
        }
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++)
            mesh_occlusion_cell(&pass, pass.cells.x + first + lane, pass.cells.y + row);
    }
}

void SIMD_NAME(mesh_smoothing_row)(void *context, int row, int thread)
{
    (void)thread;
    const mesh_pass pass = *((const mesh_cpu_work *)context)->pass;
    int last = (pass.cells.width - 1) & -MESH_LANES;
    VECTOR_LOOP
    for (int x = MESH_LANES; x < last; x++)
        mesh_smoothing_cell(&pass, pass.cells.x + x, pass.cells.y + row, false);
    /* In a pipeline, another thread may still be writing the next row. */
    for (int first = 0; first <= last; first += max_int(last, 1)) {
        VECTOR_LOOP
        for (int lane = 0; lane < MESH_LANES; lane++)
            mesh_smoothing_cell(&pass, pass.cells.x + first + lane, pass.cells.y + row, true);
    }
}

void SIMD_NAME(mesh_temporal_row)(void *context, int row, int thread)
{
    (void)thread;
    const mesh_pass pass = *((const mesh_cpu_work *)context)->pass;
    int y = pass.shaded.y + row;
    for (int first = pass.shaded.x; first < pass.shaded.x + pass.shaded.width; first += MESH_BLOCK) {
        float planes[5 * MESH_BLOCK];
        int count = (min_int(pass.shaded.x + pass.shaded.width - first, MESH_BLOCK) + MESH_LANES - 1) & -MESH_LANES;
        VECTOR_LOOP
        for (int x = 0; x < count; x++)
            mesh_put_in_planes(planes, MESH_BLOCK, x, mesh_temporal_pixel(&pass, first + x, y));
        mesh_store_planes(&pass.target, planes, MESH_BLOCK, (plait_rect){first, y, count, 1});
    }
}
