/* Culls chunks, a thread each, then projects those that are left, a block each. Memory bounds it: 32 bytes of shape and
 * up to 96 of colour come in for each splat, and 80 go out. */
#include "renderers/splat/splat_color.h"
#include "renderers/splat/splat_detail.h"
#include "renderers/splat/splat_kernels.cuh"

constexpr int CULL_THREADS = 128;
constexpr int PROJECT_BLOCKS_PER_MULTIPROCESSOR = 4;

DEVICE_INLINE const splat_instance *frame_instances(const splat_frame *frame)
{
    return (const splat_instance *)(frame + 1);
}

static __global__ void __launch_bounds__(CULL_THREADS) splat_cull(const __grid_constant__ splat_buffers buffers)
{
    const splat_pass *pass = &buffers.frame->pass;
    const splat_instance *instances = frame_instances(buffers.frame);
    clear_counts(buffers, pass);
    for (uint32_t index = blockIdx.x * CULL_THREADS + threadIdx.x; index < pass->chunk_count;
         index += gridDim.x * CULL_THREADS) {
        uint32_t owner = 0;
        for (uint32_t end = pass->instance_count; end - owner > 1;) {
            uint32_t middle = (owner + end) / 2;
            (instances[middle].first_chunk <= index ? owner : end) = middle;
        }
        uint32_t chunk = index - instances[owner].first_chunk;
        if (!splat_chunk_is_drawn(pass, &instances[owner], chunk))
            continue;
        uint32_t place = atomicAdd(&buffers.frame->chunks_kept, 1);
        if (place < buffers.chunk_capacity)
            buffers.kept_chunks[place] = make_uint2(owner, chunk);
    }
}

/* For all of a warp's lanes. Two of them store each record, which makes it one request to the cache. */
DEVICE_INLINE void store_record(splat_record *records, uint32_t slot, splat_record record, bool is_shown)
{
    bool is_odd = lane_index() % 2;
    uint32_t words[2][4];
    memcpy(words, &record, sizeof record);
#pragma unroll
    for (int word = 0; word < 4; word++) {
        uint32_t taken = __shfl_xor_sync(ALL_LANES, is_odd ? words[0][word] : words[1][word], 1);
        words[0][word] = is_odd ? taken : words[0][word];
        words[1][word] = is_odd ? words[1][word] : taken;
    }
    uint32_t shown = __ballot_sync(ALL_LANES, is_shown) >> (lane_index() & ~1);
#pragma unroll
    for (int owner = 0; owner < 2; owner++)
        if (shown >> owner & 1)
            ((uint4 *)&records[(slot & ~1u) + owner])[is_odd] = {words[owner][0], words[owner][1], words[owner][2],
                                                                 words[owner][3]};
}

DEVICE_INLINE void project_splat(const splat_buffers &buffers, const splat_pass *pass, const splat_instance *instance,
                                 const uint32_t *words, const uint32_t *chunk_details, uint32_t slot)
{
    __builtin_assume(__isGlobal(words));
    uint32_t order = instance->first_order + splat_word(words, SPLAT_PLANE_ORDER);
    splat_shape shape = splat_to_camera(pass, instance, words);
    if (chunk_details)
        shape = splat_apply_detail(pass, instance, shape, chunk_details + threadIdx.x);
    uint32_t bands = splat_bands(pass, instance, shape);
    splat_image images[2] = {splat_to_eye(&pass->eyes[0], instance, shape),
                             splat_to_eye(&pass->eyes[1], instance, shape)};
    bool is_shown = bands && (images[0].columns | images[1].columns);
    vector3 color = !is_shown               ? vector3{}
                    : instance->degree == 0 ? splat_color(instance, words, 0)
                    : instance->degree == 1 ? splat_color(instance, words, 1)
                    : instance->degree == 2 ? splat_color(instance, words, 2)
                                            : splat_color(instance, words, 3);
    uint32_t red_green = plait_to_half(color.x) | plait_to_half(color.y) << 16;
#pragma unroll
    for (int eye = 0; eye < 2; eye++) {
        splat_ellipse ellipse = images[eye].ellipse;
        uint32_t blue_peak = plait_to_half(color.z) | splat_pack_peak(ellipse.peak);
        store_record(buffers.records[eye], slot,
                     {ellipse.x, ellipse.y, ellipse.shear, ellipse.across, splat_pack_along(ellipse), shape.center.z,
                      red_green, blue_peak},
                     is_shown && images[eye].columns);
    }
    if (!is_shown)
        return;
    buffers.footprints[slot] = splat_footprint(bands, images[0].columns, images[1].columns);
    buffers.unsorted[order] = make_uint2(splat_key(pass, shape.center), slot);
    atomicOr(&buffers.marks[order / WARP], 1u << order % WARP);
}

static __global__ void __launch_bounds__(SPLAT_CHUNK, PROJECT_BLOCKS_PER_MULTIPROCESSOR)
    splat_project(const __grid_constant__ splat_buffers buffers)
{
    wait_for_earlier_kernel();
    __shared__ splat_pass pass;
    static_assert(sizeof pass <= SPLAT_CHUNK * sizeof(uint32_t), "a thread copies a word");
    if (threadIdx.x < sizeof pass / sizeof(uint32_t))
        ((uint32_t *)&pass)[threadIdx.x] = ((const uint32_t *)&buffers.frame->pass)[threadIdx.x];
    uint32_t kept = buffers.frame->chunks_kept;
    if (kept > buffers.chunk_capacity) {
        if (blockIdx.x == 0 && threadIdx.x == 0)
            *buffers.frame->overflow = OVERFLOW_SLOTS | kept;
        return;
    }
    __syncthreads();
    for (uint32_t place = blockIdx.x; place < kept; place += gridDim.x) {
        uint2 chunk = buffers.kept_chunks[place];
        const splat_instance *instance = &frame_instances(buffers.frame)[chunk.x];
        const uint32_t *words = instance->planes + (size_t)chunk.y * splat_plane_count(instance->degree) * SPLAT_CHUNK;
        project_splat(buffers, &pass, instance, words + threadIdx.x, splat_chunk_details(instance, chunk.y),
                      place * SPLAT_CHUNK + threadIdx.x);
    }
}

void splat_launch_project(const kernel_chain *chain, const splat_buffers &buffers)
{
    launch_chained(chain, splat_cull, 2 * chain->multiprocessors, CULL_THREADS, 0, buffers);
    launch_chained(chain, splat_project, chain->multiprocessors * PROJECT_BLOCKS_PER_MULTIPROCESSOR, SPLAT_CHUNK, 0,
                   buffers);
}
