/* The fused kernel: marching, the grid and both networks, with nothing in global memory between them.
 *
 * Warps stay resident and take packets of 8 x 4 pixels from a counter, for one eye and then the other. A lane owns one
 * ray, and each round:
 *   1. the live rays share out 32 slots, so that as rays end the others take several steps at once. The lanes stay
 *      full, and their samples stay close together, which new rays in the idle lanes would not;
 *   2. each lane looks one slot up in the grid, and the warp runs the density network;
 *   3. owners blend their samples in order, and queue those that need a colour;
 *   4. whenever 32 are queued, the warp runs the colour network.
 * No sample's arithmetic depends on its slot, so a pixel is the same in any rectangle.
 *
 * The L1 cache's data path bounds it: the grid's corners and the weights both come through there. */
#include "renderers/nerf/nerf_cuda.h"

#include "renderers/nerf/nerf_networks.cuh"

constexpr int MOST_WARPS = 16; /* of the one block on each multiprocessor; more would spill registers */
constexpr int PACKET_WIDTH = 8;
constexpr int PACKET_HEIGHT = WARP / PACKET_WIDTH;
constexpr int MOST_STEPS_AHEAD = 4;

/* Work, in the time of reading one cell. */
constexpr uint32_t PACKET_WORK = 5;
constexpr uint32_t DENSITY_WORK = 12;
constexpr uint32_t COLOR_WORK = 5;

constexpr int NEXT_PACKET = NERF_ROW_GROUPS;
constexpr int FINISHED_BLOCKS = NERF_ROW_GROUPS + 1;

/* The padding of the rows holds what else is known of each. */
struct warp_memory {
    tile_row slots[WARP];     /* features, then the density network's outputs. Padding: the sample */
    tile_row queue[WARP];     /* those outputs, then the colour network's. Padding: the weight and the owner */
    tile_row harmonics[WARP]; /* of each ray */
};

struct color_queue {
    int count;
    uint32_t owned; /* a bit for each entry from this lane's ray */
};

/* ---- Marching ---- */

DEVICE_INLINE bool is_live(const nerf_ray *ray)
{
    return ray->step < ray->end_step;
}

/* Takes the ray's next step that lies in an occupied cell, if there is one: its grid coordinates and its distance. */
DEVICE_INLINE bool advance(const nerf_pass *pass, nerf_ray *ray, float4 *sample, uint32_t *probes)
{
    const nerf_field *field = &pass->field;
    while (is_live(ray)) {
        nerf_probe probe = nerf_probe_at(pass, &pass->steps, ray->direction, ray->step);
        int clearance = __ldg(&field->clearances[probe.index]);
        ++*probes;
        ray->step += 1.0f;
        if (clearance == 0) {
            *sample =
                make_float4(nerf_grid_coordinate(field, probe.point[0]), nerf_grid_coordinate(field, probe.point[1]),
                            nerf_grid_coordinate(field, probe.point[2]), probe.distance);
            return true;
        }
        ray->step = fmaxf(nerf_jump(&pass->steps, ray->direction, &probe, (float)clearance), ray->step);
    }
    return false;
}

/* ---- The grid ---- */

template <int FEATURES>
DEVICE_INLINE void encode_level(const nerf_level *level, const float position[3], uint32_t *words)
{
    float along[3];
    uint32_t x = nerf_level_cell(level, position[0], &along[0]);
    uint32_t y = nerf_level_cell(level, position[1], &along[1]);
    uint32_t z = nerf_level_cell(level, position[2], &along[2]);
    half2 along_x = __floats2half2_rn(1.0f - along[0], along[0]);
    half2 along_yz = __floats2half2_rn(along[1], along[2]);
    half2 by_y[2];
    half2 weights[4];
    by_y[1] = along_x * __low2half2(along_yz);
    by_y[0] = along_x - by_y[1];
#pragma unroll
    for (int side = 0; side < 2; side++) {
        weights[2 + side] = by_y[side] * __high2half2(along_yz);
        weights[side] = by_y[side] - weights[2 + side];
    }
    half2 sums[FEATURES / 2] = {};
#pragma unroll
    for (int corner = 0; corner < 8; corner++) {
        uint32_t entry = nerf_entry(level, x + (corner & 1), y + (corner >> 1 & 1), z + (corner >> 2));
        half2 weight = corner & 1 ? __high2half2(weights[corner / 2]) : __low2half2(weights[corner / 2]);
        if constexpr (FEATURES == 4) {
            uint2 values = __ldg(reinterpret_cast<const uint2 *>(level->entries) + entry);
            sums[0] = __hfma2(weight, as_pair(values.x), sums[0]);
            sums[1] = __hfma2(weight, as_pair(values.y), sums[1]);
        } else {
            sums[0] = __hfma2(weight, __ldg(reinterpret_cast<const half2 *>(level->entries) + entry), sums[0]);
        }
    }
#pragma unroll
    for (int pair = 0; pair < FEATURES / 2; pair++)
        words[pair] = as_word(sums[pair]);
}

/* ---- A round ---- */

DEVICE_INLINE float4 &padding_of(tile_row &row)
{
    return reinterpret_cast<float4 &>(row.padding);
}

/* Leaves the network's outputs in each slot. INPUTS is 0 unless the network has the usual shape, for which the loops
 * are unrolled. */
template <int FEATURES, int INPUTS>
DEVICE_INLINE void find_densities(const nerf_pass *pass, const uint4 *weights, tile_row *slots, float4 sample)
{
    constexpr int LEVELS_IN_TILE = NERF_TILE / FEATURES;
    const nerf_networks *networks = &pass->field.networks;
    const float position[3] = {sample.x, sample.y, sample.z};
    tile_row *own = &slots[lane_index()];
    tile hidden[HIDDEN_TILES] = {};
    constexpr int KNOWN_PARTS = INPUTS ? INPUTS / NERF_TILE : 1;
#pragma unroll KNOWN_PARTS
    for (int part = 0; part < (INPUTS ? INPUTS : networks->inputs) / NERF_TILE; part++) {
        uint32_t words[NERF_TILE / 2];
#pragma unroll
        for (int level = 0; level < LEVELS_IN_TILE; level++)
            encode_level<FEATURES>(&pass->field.levels[part * LEVELS_IN_TILE + level], position,
                                   &words[level * FEATURES / 2]);
        write_row(own, words);
        __syncwarp();
        accumulate<HIDDEN_TILES>(load_tile([=](int slot) { return &slots[slot]; }), weights, hidden);
        __syncwarp();
    }
    store_tile<2>(finish_network<2>(hidden, weights, INPUTS ? 0 : networks->density_inner_layers), slots);
    __syncwarp();
}

DEVICE_INLINE void shade_queue(const nerf_pass *pass, const uint4 *weights, warp_memory *memory, color_queue *queue,
                               nerf_blend *blend)
{
    const nerf_networks *networks = &pass->field.networks;
    tile_row *rows = memory->queue;
    tile hidden[HIDDEN_TILES] = {};
    weights += nerf_weight_count(networks->inputs, networks->density_inner_layers) / FRAGMENT_WEIGHTS * WARP;
    __syncwarp();
    accumulate<HIDDEN_TILES>(load_tile([=](int entry) { return &rows[entry]; }), weights, hidden);
    accumulate<HIDDEN_TILES>(load_tile([=](int entry) { return &memory->harmonics[rows[entry].padding.y % WARP]; }),
                             weights, hidden);
    __syncwarp();
    store_tile<1>(finish_network<1>(hidden, weights, networks->color_inner_layers), rows);
    __syncwarp();

    tile_row *own = &rows[lane_index()];
    uint4 logits = own->halves[0];
    float weight = padding_of(*own).x;
    padding_of(*own) = make_float4(weight * nerf_color(&pass->field, __low2float(as_pair(logits.x))),
                                   weight * nerf_color(&pass->field, __high2float(as_pair(logits.x))),
                                   weight * nerf_color(&pass->field, __low2float(as_pair(logits.y))), 0.0f);
    __syncwarp();
    for (; queue->owned; queue->owned &= queue->owned - 1) {
        float4 color = padding_of(rows[__ffs(queue->owned) - 1]);
        blend->color[0] += color.x;
        blend->color[1] += color.y;
        blend->color[2] += color.z;
    }
    __syncwarp();
    queue->count = 0;
}

DEVICE_INLINE void write_harmonics(const nerf_ray *ray, tile_row *row)
{
    float terms[NERF_TILE];
    uint32_t words[NERF_TILE / 2];
    nerf_harmonics(ray->direction, terms);
#pragma unroll
    for (int pair = 0; pair < NERF_TILE / 2; pair++)
        words[pair] = as_word(__floats2half2_rn(terms[2 * pair], terms[2 * pair + 1]));
    write_row(row, words);
}

/* Returns the work that it took. A ray's slots are `live` apart, from its rank among the live rays. */
template <int FEATURES, int INPUTS>
DEVICE_INLINE uint32_t trace(const nerf_pass *pass, const uint4 *weights, warp_memory *memory, nerf_ray *ray,
                             nerf_blend *blend)
{
    color_queue queue = {0, 0};
    uint32_t work = 0;
    uint32_t probes = 0;
    if (!__any_sync(ALL_LANES, is_live(ray)))
        return PACKET_WORK;
    write_harmonics(ray, &memory->harmonics[lane_index()]);
    for (;;) {
        uint32_t live_lanes = __ballot_sync(ALL_LANES, is_live(ray));
        int live = __popc(live_lanes);
        int rank = __popc(live_lanes & lanes_before());
        int end = rank;
        float4 sample;
        for (int limit = min(WARP, live * MOST_STEPS_AHEAD); end < limit && advance(pass, ray, &sample, &probes);
             end += live)
            padding_of(memory->slots[end]) = sample;
        if (!__any_sync(ALL_LANES, end > rank))
            break;
        __syncwarp();
        /* A slot that no ray filled still holds an earlier sample, so its reads are in range. */
        find_densities<FEATURES, INPUTS>(pass, weights, memory->slots, padding_of(memory->slots[lane_index()]));
        work += DENSITY_WORK;

        for (int slot = rank; __any_sync(ALL_LANES, slot < end); slot += live) {
            tile_row *row = &memory->slots[slot];
            float weight = 0.0f;
            if (slot < end) {
                float distance = padding_of(*row).w;
                float alpha = nerf_alpha(&pass->steps, __low2float(as_pair(row->halves[0].x)), distance);
                weight = nerf_blend_add(pass, blend, alpha, distance);
                ray->end_step = nerf_blend_is_opaque(pass, blend) ? 0.0f : ray->end_step;
            }
            uint32_t shading = __ballot_sync(ALL_LANES, weight > 0.0f);
            while (shading) {
                int entry = queue.count + __popc(shading & lanes_before());
                if (weight > 0.0f && entry < WARP) {
                    memory->queue[entry] = {{row->halves[0], row->halves[1]},
                                            make_uint4(__float_as_uint(weight), lane_index(), 0, 0)};
                    queue.owned |= 1u << entry;
                    weight = 0.0f;
                }
                queue.count += __popc(shading);
                if (queue.count < WARP)
                    break;
                shade_queue(pass, weights, memory, &queue, blend);
                work += COLOR_WORK;
                shading = __ballot_sync(ALL_LANES, weight > 0.0f);
            }
        }
        __syncwarp();
    }
    if (queue.count > 0)
        shade_queue(pass, weights, memory, &queue, blend);
    return PACKET_WORK + work + __reduce_max_sync(ALL_LANES, probes);
}

/* ---- The kernel ---- */

PLAIT_INLINE plait_rect packets_of(plait_rect rect)
{
    return rect_from_edges(rect.x / PACKET_WIDTH, rect.y / PACKET_HEIGHT, divide_up(rect.x + rect.width, PACKET_WIDTH),
                           divide_up(rect.y + rect.height, PACKET_HEIGHT));
}

struct view_queue {
    nerf_pass pass;
    plait_rect packets;
};

struct launch_views {
    view_queue views[NERF_CUDA_VIEWS];
};

/* The last block to get here hands the counts over and clears them for the next launch. */
DEVICE_INLINE void finish_block(const launch_views &launch, uint32_t *counts)
{
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(&counts[FINISHED_BLOCKS], gridDim.x - 1) == gridDim.x - 1))
        return;
    __threadfence();
    for (int view = 0; view < NERF_CUDA_VIEWS; view++, counts += NERF_CUDA_VIEW_COUNTS) {
        const nerf_pass *pass = &launch.views[view].pass;
        plait_rect groups = rect_in_tiles(pass->rect, PLAIT_ROW_GROUP);
        for (int group = groups.y + threadIdx.x; group < groups.y + groups.height; group += blockDim.x)
            nerf_report_work(pass, group, counts);
        counts[NEXT_PACKET] = 0;
    }
}

template <int FEATURES, int INPUTS>
DEVICE_INLINE void draw_view(const view_queue &queue, const uint4 *weights, warp_memory *memory, uint32_t *counts)
{
    const nerf_pass *pass = &queue.pass;
    const plait_rect &packets = queue.packets;
    for (;;) {
        int packet = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(&counts[NEXT_PACKET], 1) : 0, 0);
        if (packet >= packets.width * packets.height)
            break;
        int x = (packets.x + packet % packets.width) * PACKET_WIDTH + lane_index() % PACKET_WIDTH;
        int y = (packets.y + packet / packets.width) * PACKET_HEIGHT + lane_index() / PACKET_WIDTH;
        for (int side = 0; side < nerf_side_count(pass, nerf_tile(pass, x, y)); side++) {
            bool drawn = nerf_draws(pass, side, x, y);
            nerf_ray ray = nerf_ray_start(pass, side, x, y);
            nerf_blend blend = nerf_blend_start();
            ray.end_step = drawn ? ray.end_step : 0.0f;
            uint32_t work = trace<FEATURES, INPUTS>(pass, weights, memory, &ray, &blend);
            if (drawn)
                nerf_store(pass, side, x, y, nerf_blend_pixel(pass, &blend, ray.depth_per_distance));
            if (lane_index() == 0)
                atomicAdd(&counts[y / PLAIT_ROW_GROUP], work);
        }
    }
}

template <int FEATURES, int INPUTS>
static __global__ void __launch_bounds__(MOST_WARPS *WARP, 1)
    draw_field(const __grid_constant__ launch_views launch, uint32_t *counts)
{
    extern __shared__ uint4 shared[];
    const nerf_networks &networks = launch.views[0].pass.field.networks;
    uint4 *weights = shared;
    int fragment_words = networks.weight_count / FRAGMENT_WEIGHTS * WARP;
    warp_memory *memory = reinterpret_cast<warp_memory *>(shared + fragment_words) + warp_index();
    for (int index = threadIdx.x; index < fragment_words; index += blockDim.x)
        weights[index] = static_cast<const uint4 *>(networks.weights)[index];
    padding_of(memory->slots[lane_index()]) = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    __syncthreads();
    /* Unrolled, each view's settings stay constants, which take no registers. */
#pragma unroll
    for (int view = 0; view < NERF_CUDA_VIEWS; view++)
        draw_view<FEATURES, INPUTS>(launch.views[view], weights + lane_index(), memory,
                                    counts + view * NERF_CUDA_VIEW_COUNTS);
    finish_block(launch, counts);
}

void nerf_cuda_pack_weights(const nerf_networks *networks, uint16_t *fragments)
{
    const float *weights = static_cast<const float *>(networks->weights);
    int done = pack_network(weights, networks->inputs, networks->density_inner_layers, fragments);
    pack_network(weights + done, NERF_COLOR_INPUTS, networks->color_inner_layers, fragments + done);
}

bool nerf_cuda_draw(const plait_device *device, const nerf_pass *passes, int count, uint32_t *counts,
                    plait_error *error)
{
    const nerf_networks *networks = &passes->field.networks;
    bool usual = networks->inputs == 32 && networks->density_inner_layers == 0;
    auto kernel = passes->field.features == 4 ? (usual ? draw_field<4, 32> : draw_field<4, 0>)
                                              : (usual ? draw_field<2, 32> : draw_field<2, 0>);
    /* Partitions share the kernel's limit, so all must set the same one. */
    int shared_bytes = 0;
    if (!cuda_check(
            cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device->cuda_ordinal),
            "asking for the size of shared memory", error) ||
        !cuda_check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
                    "reserving shared memory", error))
        return false;
    size_t weight_bytes = networks->weight_count * sizeof(uint16_t);
    int warps = min_int((int)((shared_bytes - weight_bytes) / sizeof(warp_memory)), MOST_WARPS);
    launch_views launch = {};
    int packet_count = 0;
    for (int view = 0; view < count; view++) {
        plait_rect packets = packets_of(passes[view].rect);
        launch.views[view] = {passes[view], packets};
        packet_count += (int)rect_area(packets);
    }
    int blocks = min_int(device->multiprocessors, divide_up(packet_count, warps));
    kernel<<<blocks, warps * WARP, weight_bytes + warps * sizeof(warp_memory), (cudaStream_t)device->stream>>>(launch,
                                                                                                               counts);
    return cuda_check(cudaGetLastError(), "drawing a radiance field", error);
}
