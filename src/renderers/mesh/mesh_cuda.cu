/* The GPU's stages after visibility, a thread to a pixel, and the lists that visibility needs. Shading is bound by the
 * chain of loads from a triangle's number to its vertices. */
#include "device/scratch.h"
#include "renderers/mesh/mesh_kernels.cuh"
#include "renderers/mesh/mesh_screen.h"
#include "renderers/mesh/mesh_surface.h"

#include <stdlib.h>

constexpr int GROUP_WIDTH = 16;
constexpr int GROUP_HEIGHT = 8;
constexpr int THREADS = GROUP_WIDTH * GROUP_HEIGHT;
constexpr int MOST_GRID_ROWS = 65535;
constexpr uint32_t FIRST_BLOCKS = 1 << 18;
constexpr uint32_t FIRST_FRAGMENTS = 1 << 18;

struct gpu_scratch {
    device_scratch keys; /* zero between passes */
    device_scratch heads;
    device_scratch clusters;
    device_scratch seen;
    device_scratch coarse;
    device_scratch blocks;
    device_scratch fragments;
    device_scratch counters;
    size_t block_capacity;
    size_t fragment_capacity;
    mesh_gpu_lists lists;
};

static __global__ void deform_vertices(const mesh_deformation *parts)
{
    const mesh_deformation *part = &parts[blockIdx.y];
    size_t index = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (index < part->vertex_count)
        mesh_deform_vertex(part, index);
}

DEVICE_INLINE bool thread_pixel(plait_rect rect, int *x, int *y)
{
    *x = rect.x + blockIdx.x * GROUP_WIDTH + threadIdx.x;
    *y = rect.y + blockIdx.y * GROUP_HEIGHT + threadIdx.y;
    return rect_contains(rect, *x, *y);
}

template <mesh_stage STAGE>
static __global__ void filter_pixels(const __grid_constant__ mesh_pass pass)
{
    int x;
    int y;
    if (!thread_pixel(STAGE == MESH_STAGE_TEMPORAL ? pass.shaded : pass.cells, &x, &y))
        return;
    if (STAGE == MESH_STAGE_OCCLUSION) {
        mesh_occlusion_cell(&pass, x, y);
    } else if (STAGE == MESH_STAGE_SMOOTHING) {
        mesh_smoothing_cell(&pass, x, y, false);
    } else {
        plait_pixel pixel = mesh_temporal_pixel(&pass, x, y);
        if (rect_contains(pass.target.rect, x, y))
            plait_store(&pass.target, x, y, pixel);
    }
}

template <bool MERGED>
DEVICE_INLINE plait_pixel shade_behind(const mesh_pass &pass, plait_pixel sum, uint32_t number, int x, int y)
{
    const mesh_draw *draw = mesh_draw_of(&pass, number);
    const mesh_draw *finish = mesh_finish_in(draw, number, MERGED);
    const mesh_facet facet = mesh_facet_in(&pass.lens, draw, number, MERGED);
    const mesh_hit hit = mesh_facet_hit(&facet, &pass.lens, x, y);
    mesh_surface surface = mesh_surface_in(&facet, draw, number, MERGED, hit.weights, pass.sharpness);
    mesh_color color = {surface.base.rgb, finish->flags & MESH_IS_BLENDED ? __saturatef(surface.base.alpha) : 1.0f};
    if (finish->material->unlit)
        return mesh_blend_behind(sum, color, hit.depth);
    vector3 ray = mesh_ray(&pass.lens, x, y);
    float sunlight =
        pass.shadow.map ? mesh_sunlight_at(&pass.shadow, vector_scale(ray, hit.depth), facet.normal) : 1.0f;
    if (pass.occlusion)
        surface.occlusion *= mesh_occlusion_at(&pass, x, y, hit.depth);
    color.rgb = mesh_lit_surface(surface, finish->material->specular, vector_scale(vector_normalize(ray), -1.0f),
                                 &pass.lights, sunlight, pass.lights.environment != NULL);
    return mesh_blend_behind(sum, color, hit.depth);
}

/* The nearest of a pixel's blended fragments behind `before`, or 0. Lists are short, so they are not sorted. */
DEVICE_INLINE unsigned long long next_fragment(const mesh_gpu_lists &lists, uint32_t head, unsigned long long before,
                                               float depth)
{
    unsigned long long nearest = 0;
    while (head) {
        mesh_fragment fragment = lists.fragments[head - 1];
        nearest = fragment.key < before ? max(fragment.key, nearest) : nearest;
        head = fragment.next;
    }
    return mesh_key_inverse_depth(nearest) >= MESH_DECAL_SLACK / depth ? nearest : 0;
}

template <bool MERGED>
static __global__ void __launch_bounds__(THREADS, 6)
    shade_pixels(const __grid_constant__ mesh_pass pass, const __grid_constant__ mesh_gpu_lists lists)
{
    int x;
    int y;
    if (!thread_pixel(pass.shaded, &x, &y))
        return;
    int index = mesh_pixel_index(&pass, x, y);
    uint32_t head = pass.blends ? lists.heads[index] : 0;
    plait_pixel sum = {};
    /* A key of 0 ends the blended fragments, and stands for the opaque one. */
    for (unsigned long long key = ~0ull; key;) {
        key = head && sum.alpha <= MESH_NEARLY_OPAQUE ? next_fragment(lists, head, key, pass.depth[index]) : 0;
        uint32_t number = key ? ~(uint32_t)key : pass.triangles[index];
        if (number != MESH_NO_TRIANGLE)
            sum = shade_behind<MERGED>(pass, sum, number, x, y);
    }
    plait_pixel pixel = mesh_encode_sample(sum, pass.weight, mesh_is_bright(&pass));
    if (pass.adds)
        pixel = mesh_accumulate(mesh_load_planes(pass.color, pass.plane, index), pixel);
    if (pass.stores)
        plait_store(&pass.target, x, y, pixel);
    else
        mesh_put_in_planes(pass.color, pass.plane, index, pixel);
}

static void *open_scratch(const plait_device *, plait_error *error)
{
    gpu_scratch *self = (gpu_scratch *)allocate(1, sizeof *self, error);
    if (self) {
        self->block_capacity = FIRST_BLOCKS;
        self->fragment_capacity = FIRST_FRAGMENTS;
    }
    return self;
}

static void close_scratch(void *scratch, const plait_device *device)
{
    gpu_scratch *self = (gpu_scratch *)scratch;
    const device_scratch all[] = {self->keys,   self->heads,  self->clusters,  self->seen,
                                  self->coarse, self->blocks, self->fragments, self->counters};
    for (const device_scratch &list : all)
        device->release(device, list.memory);
    free(self);
}

static bool deform(const plait_device *device, const mesh_deformation *parts, int count, size_t most_vertices,
                   plait_error *error)
{
    for (int first = 0; first < count; first += MOST_GRID_ROWS)
        deform_vertices<<<dim3(most_vertices / THREADS + 1, min_int(count - first, MOST_GRID_ROWS)), THREADS, 0,
                          (cudaStream_t)device->stream>>>(parts + first);
    return cuda_check(cudaGetLastError(), "deforming meshes", error);
}

static bool clear(const plait_device *device, void *memory, size_t bytes, plait_error *error)
{
    return cuda_check(cudaMemsetAsync(memory, 0, bytes, (cudaStream_t)device->stream), "clearing a mesh pass", error);
}

static bool reserve_zeroed(device_scratch *list, const plait_device *device, size_t bytes, plait_error *error)
{
    return bytes <= list->bytes ||
           (scratch_reserve(list, device, bytes, error) && clear(device, list->memory, list->bytes, error));
}

static bool prepare_lists(gpu_scratch *self, const plait_device *device, const mesh_pass *pass, plait_error *error)
{
    size_t pixels = (size_t)pass->pitch * pass->rect.height;
    if (!reserve_zeroed(&self->keys, device, pixels * sizeof(uint64_t), error) ||
        !reserve_zeroed(&self->seen, device, pass->cluster_count * sizeof(bool), error) ||
        !scratch_reserve(&self->coarse, device, mesh_coarse_count(pass->rect) * sizeof(float), error) ||
        !reserve_zeroed(&self->counters, device, sizeof(mesh_counters), error) ||
        !scratch_reserve(&self->clusters, device, pass->cluster_count * sizeof(uint32_t), error) ||
        !scratch_reserve(&self->blocks, device, self->block_capacity * sizeof(mesh_block_work), error))
        return false;
    if (pass->blends &&
        !(scratch_reserve(&self->heads, device, pixels * sizeof(uint32_t), error) &&
          scratch_reserve(&self->fragments, device, self->fragment_capacity * sizeof(mesh_fragment), error) &&
          clear(device, self->heads.memory, pixels * sizeof(uint32_t), error)))
        return false;
    self->lists = {(unsigned long long *)self->keys.memory,
                   (uint32_t *)self->heads.memory,
                   (uint32_t *)self->clusters.memory,
                   (bool *)self->seen.memory,
                   (float *)self->coarse.memory,
                   (mesh_block_work *)self->blocks.memory,
                   (mesh_fragment *)self->fragments.memory,
                   (mesh_counters *)self->counters.memory,
                   (uint32_t)self->block_capacity,
                   (uint32_t)self->fragment_capacity};
    return true;
}

static bool run(void *scratch, const plait_job *job, const mesh_pass *pass, mesh_stage stage, plait_error *error)
{
    gpu_scratch *self = (gpu_scratch *)scratch;
    cudaStream_t stream = (cudaStream_t)job->device->stream;
    plait_rect rect = stage >= MESH_STAGE_SHADING ? pass->shaded : pass->cells;
    dim3 grid(divide_up(rect.width, GROUP_WIDTH), divide_up(rect.height, GROUP_HEIGHT));
    dim3 group(GROUP_WIDTH, GROUP_HEIGHT);
    if (stage == MESH_STAGE_VISIBILITY) {
        if (!prepare_lists(self, job->device, pass, error))
            return false;
        mesh_launch_visibility(*pass, self->lists, job->device, job->overflow);
    } else if (stage == MESH_STAGE_OCCLUSION) {
        filter_pixels<MESH_STAGE_OCCLUSION><<<grid, group, 0, stream>>>(*pass);
    } else if (stage == MESH_STAGE_SMOOTHING) {
        filter_pixels<MESH_STAGE_SMOOTHING><<<grid, group, 0, stream>>>(*pass);
    } else if (stage == MESH_STAGE_SHADING) {
        (pass->merged ? shade_pixels<true> : shade_pixels<false>)<<<grid, group, 0, stream>>>(*pass, self->lists);
    } else {
        filter_pixels<MESH_STAGE_TEMPORAL><<<grid, group, 0, stream>>>(*pass);
    }
    return cuda_check(cudaGetLastError(), "drawing meshes", error);
}

/* With headroom, because how many fragments are listed depends on the order in which triangles are drawn. */
static size_t grown(size_t capacity, uint32_t needed)
{
    return needed > capacity ? (size_t)fmin(1.5 * needed, UINT32_MAX) : capacity;
}

static void grow(void *scratch, uint64_t overflow)
{
    gpu_scratch *self = (gpu_scratch *)scratch;
    self->block_capacity = grown(self->block_capacity, (uint32_t)overflow);
    self->fragment_capacity = grown(self->fragment_capacity, (uint32_t)(overflow >> 32));
}

const mesh_backend mesh_cuda_backend = {open_scratch, close_scratch, deform, run, grow};
