#include "renderers/raytrace/raytrace_cpu.h"

enum {
    LEAVES_PER_TASK = 256,
};

typedef struct fitting {
    const ray_scene *scene;
    const raytrace_fit *fit;
} fitting;

static void fit_leaves(void *context, int task, int thread)
{
    (void)thread;
    const fitting *work = context;
    uint32_t first = (uint32_t)task * LEAVES_PER_TASK;
    for (uint32_t leaf = first; leaf < first + LEAVES_PER_TASK && leaf < work->fit->rest.leaf_count; leaf++)
        for (int lane = 0; lane < WIDE; lane++)
            raytrace_fit_triangle(work->scene, work->fit, leaf, lane);
}

static bool fit_tree(const ray_scene *scene, const raytrace_fit *fit, const plait_device *device, plait_error *error)
{
    (void)error;
    plait_parallel_for(device->threads, divide_up((int)fit->rest.leaf_count, LEAVES_PER_TASK), fit_leaves,
                       &(fitting){scene, fit});
    memcpy(fit->nodes, fit->rest.nodes, fit->rest.node_count * sizeof *fit->nodes);
    wide_tree posed = fit->rest;
    posed.nodes = fit->nodes;
    posed.leaves = fit->leaves;
    wide_tree_fit(&posed, device->threads);
    return true;
}

static bool begin(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error)
{
    memset(pass->planes - MESH_ROW_ALIGNMENT, 0, raytrace_plane_bytes(pass));
    return scratch_reserve(&scratch->queues, device, (size_t)device->threads->count * sizeof(raytrace_queues), error);
}

static bool sample(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error)
{
    (void)error;
    raytrace_cpu_work work = {pass, (raytrace_queues *)scratch->queues.memory, device->simd,
                              rect_in_tiles(pass->rect, RAYTRACE_TILE)};
    plait_parallel_for(device->threads, (int)rect_area(work.tiles), SIMD_PICK(raytrace_sample_tile, device->simd),
                       &work);
    return true;
}

static bool end(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error)
{
    (void)scratch;
    (void)error;
    plait_parallel_for(device->threads, pass->rect.height, SIMD_PICK(raytrace_resolve_row, device->simd),
                       &(raytrace_cpu_work){pass});
    return true;
}

const raytrace_backend raytrace_cpu_backend = {fit_tree, begin, sample, end};
