#include "renderers/mesh/mesh_cpu.h"

#include <stdlib.h>

#define VERTICES_PER_TASK 4096

typedef struct deforming {
    const mesh_deformation *parts;
    int tasks_per_part;
} deforming;

static void *open_bins(const plait_device *device, plait_error *error)
{
    return allocate((size_t)device->threads->count, sizeof(mesh_bins), error);
}

static void close_bins(void *scratch, const plait_device *device)
{
    mesh_bins *bins = scratch;
    for (int thread = 0; thread < device->threads->count; thread++) {
        free(bins[thread].entries.items);
        free(bins[thread].heads.items);
    }
    free(bins);
}

static void deform_vertices(void *context, int task, int thread)
{
    (void)thread;
    const deforming *work = context;
    const mesh_deformation part = work->parts[task / work->tasks_per_part];
    size_t first = (size_t)(task % work->tasks_per_part) * VERTICES_PER_TASK;
    for (size_t index = first; index < first + VERTICES_PER_TASK && index < part.vertex_count; index++)
        mesh_deform_vertex(&part, index);
}

static bool deform(const plait_device *device, const mesh_deformation *parts, int count, size_t most_vertices,
                   plait_error *error)
{
    (void)error;
    deforming work = {parts, (int)(most_vertices / VERTICES_PER_TASK) + 1};
    plait_parallel_for(device->threads, count * work.tasks_per_part, deform_vertices, &work);
    return true;
}

static bool find_visible(mesh_cpu_work *work, const plait_device *device, plait_error *error)
{
    size_t tile_count = rect_area(work->tiles);
    for (mesh_bins *bins = work->bins; bins < work->bins + work->bin_count; bins++) {
        bins->entries.count = bins->heads.count = 0;
        bins->failed = false;
        if (!array_extend(&bins->heads, 2 * tile_count, error))
            return false;
    }
    plait_parallel_for(device->threads, divide_up((int)work->pass->cluster_count, MESH_CLUSTERS_PER_TASK),
                       SIMD_PICK(mesh_bin_clusters, device->simd), work);
    for (int thread = 0; thread < work->bin_count; thread++)
        if (work->bins[thread].failed)
            return fail(error, "out of memory while sorting triangles into tiles");
    if (!work->pass->only_shades)
        plait_parallel_for(device->threads, (int)tile_count, SIMD_PICK(mesh_fill_tile, device->simd), work);
    return true;
}

static bool run(void *scratch, const plait_job *job, const mesh_pass *pass, mesh_stage stage, plait_error *error)
{
    const plait_device *device = job->device;
    mesh_cpu_work work = {pass, scratch, device->threads->count, rect_in_tiles(pass->rect, MESH_BLOCK)};
    if (stage == MESH_STAGE_VISIBILITY)
        return find_visible(&work, device, error);
    if (stage == MESH_STAGE_OCCLUSION)
        plait_parallel_for(device->threads, pass->cells.height, SIMD_PICK(mesh_occlusion_row, device->simd), &work);
    else if (stage == MESH_STAGE_SMOOTHING)
        plait_parallel_for(device->threads, pass->cells.height, SIMD_PICK(mesh_smoothing_row, device->simd), &work);
    else if (stage == MESH_STAGE_SHADING)
        plait_parallel_for(device->threads, (int)rect_area(work.tiles), SIMD_PICK(mesh_shade_tile, device->simd),
                           &work);
    else
        plait_parallel_for(device->threads, pass->shaded.height, SIMD_PICK(mesh_temporal_row, device->simd), &work);
    return true;
}

/* Its lists grow as they fill, so it never reports an overflow. */
const mesh_backend mesh_cpu_backend = {open_bins, close_bins, deform, run, NULL};
