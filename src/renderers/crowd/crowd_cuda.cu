/* Posing: a block takes an avatar, and puts its bones in shared memory; each thread then walks from a joint to the
 * root. Skinning: a warp takes a cluster, so its joints are the same for every lane, and rows are read whole. Building:
 * a block takes an impostor, with its depth buffer in shared memory. Placing impostors: a warp takes a word
 * of every mask. Drawing them: a warp takes a stamp of a tile, its lanes sift a word of the masks each, and a thread
 * follows its pixel through what is left until it is opaque. */
#include "renderers/crowd/crowd_loops.h"
#include "renderers/mesh/mesh_spread.cuh"

#include <stdlib.h>

constexpr int THREADS = 128;
constexpr int WARPS = THREADS / WARP;
constexpr int MOST_SKINNING_BLOCKS = 8; /* for one avatar */
constexpr int BAKING_THREADS = 128;
constexpr int BAKING_WARPS = BAKING_THREADS / WARP;
constexpr int IMPOSTORS_PER_MULTIPROCESSOR = 32;
constexpr int STAMP_WIDTH = 8;
constexpr int STAMP_HEIGHT = WARP / STAMP_WIDTH;
constexpr int STAMP_COLUMNS = CROWD_TILE / STAMP_WIDTH;
constexpr int TIMED_JOBS = 16; /* in flight */

struct gpu_timer {
    cudaEvent_t events[TIMED_JOBS][CROWD_MARKS];
    uint64_t started;
    uint64_t collected;
};

static __global__ void pose_avatars(const __grid_constant__ crowd_batch batch)
{
    extern __shared__ mesh_matrix bones[];
    const crowd_rig *rig = &batch.rig;
    const crowd_play play = batch.tasks[blockIdx.x].play;
    for (int bone = threadIdx.x; bone < rig->bone_count; bone += THREADS)
        bones[bone] = crowd_pose_bone(rig, &play, bone, crowd_has_layers(&play));
    __syncthreads();
    for (int joint = threadIdx.x; joint < rig->joint_count; joint += THREADS) {
        mesh_matrix matrix = rig->joints[joint].inverse_bind;
        for (int bone = rig->joints[joint].node; bone != MESH_NONE; bone = rig->parents[bone])
            matrix = crowd_after(&bones[bone], &matrix);
        batch.palettes[(size_t)blockIdx.x * rig->joint_count + joint] = matrix;
    }
}

static __global__ void skin_clusters(const __grid_constant__ crowd_batch batch)
{
    const crowd_rig *rig = &batch.rig;
    const crowd_task *task = &batch.tasks[blockIdx.x];
    const crowd_mesh mesh = task->mesh;
    const mesh_matrix *palette = batch.palettes + (size_t)blockIdx.x * rig->joint_count;
    for (uint32_t number = blockIdx.y * WARPS + warp_index(); number < mesh.cluster_count;
         number += gridDim.y * WARPS) {
        mesh_cluster cluster = {};
        const crowd_patch patch = *crowd_merge_cluster(rig, task, number, &cluster);
        if (lane_index() == 0)
            mesh.clusters[number] = cluster;
        for (int vertex = lane_index(); vertex < patch.vertex_count; vertex += WARP) {
            const mesh_matrix skin = crowd_blend_joints(rig, &patch, palette, vertex);
            crowd_skin_vertex(&skin, rig->values + patch.first_value + vertex, crowd_pitch(patch.vertex_count),
                              mesh.packing > 0.0f, mesh.packing, crowd_vertices(mesh), cluster.first_vertex + vertex);
        }
    }
}

DEVICE_INLINE void bake_cluster(const crowd_bake *bake, const mesh_matrix &to_screen, uint32_t number,
                                unsigned long long *keys)
{
    __shared__ mesh_corner all_corners[BAKING_WARPS][MESH_CLUSTER_VERTICES];
    __shared__ mesh_spread_triangle all_spread[BAKING_WARPS][WARP];
    mesh_corner *corners = all_corners[warp_index()];
    const mesh_cluster cluster = bake->draw.clusters[number];
    float cutoff = crowd_bake_cutoff(bake, number);
    int pitch = bake->picture.width * bake->samples;
    __syncwarp();
    for (int index = lane_index(); index < cluster.vertex_count; index += WARP)
        corners[index] = crowd_bake_corner(bake, &to_screen, cluster.first_vertex + index);
    __syncwarp();
    for (int index = lane_index(); index - lane_index() < cluster.triangle_count; index += WARP) {
        mesh_triangle triangle;
        plait_rect box = {};
        if (index < cluster.triangle_count)
            box = crowd_bake_triangle(bake, corners, number << MESH_TRIANGLE_BITS | index, &triangle);
        mesh_fill_spread(triangle, box, all_spread[warp_index()], [&](uint32_t own, mesh_slope slope, int x, int y) {
            unsigned long long key = crowd_bake_key(bake, cutoff, own, slope, x, y);
            if (key > keys[y * pitch + x])
                atomicMax(&keys[y * pitch + x], key);
        });
    }
}

static __global__ void __launch_bounds__(BAKING_THREADS, 4) bake_sprites(const crowd_bake *bakes)
{
    __shared__ unsigned long long keys[CROWD_MOST_SAMPLES];
    const crowd_bake *bake = &bakes[blockIdx.x];
    const mesh_matrix to_screen = mesh_draw_to_screen(&bake->draw, &bake->lens);
    int texel_count = bake->picture.width * bake->picture.height;
    for (int sample = threadIdx.x; sample < texel_count * bake->samples * bake->samples; sample += BAKING_THREADS)
        keys[sample] = 0;
    __syncthreads();
    for (uint32_t number = warp_index(); number < bake->cluster_count; number += BAKING_WARPS)
        bake_cluster(bake, to_screen, number, keys);
    __syncthreads();
    for (int texel = threadIdx.x; texel < texel_count; texel += BAKING_THREADS)
        crowd_bake_texel(bake, keys, texel);
}

static __global__ void place_sprites(const __grid_constant__ crowd_sprite_pass pass)
{
    int index = blockIdx.x * THREADS + threadIdx.x;
    const plait_rect touched = index < pass.count ? crowd_place_sprite(&pass, index) : plait_rect{};
    for (int line = 0; line < pass.tiles.width + pass.tiles.height; line++) {
        int row = line - pass.tiles.width;
        unsigned bits = __ballot_sync(ALL_LANES, row < 0 ? (unsigned)(line - touched.x) < (unsigned)touched.width
                                                         : (unsigned)(row - touched.y) < (unsigned)touched.height);
        if (lane_index() == 0)
            crowd_column_mask(&pass, line)[index / WARP] = bits;
    }
}

static __global__ void find_ranges(const __grid_constant__ crowd_sprite_pass pass)
{
    int range[2];
    crowd_find_range(&pass, blockIdx.x, lane_index(), WARP, range);
    pass.ranges[blockIdx.x][0] = __reduce_min_sync(ALL_LANES, range[0]);
    pass.ranges[blockIdx.x][1] = __reduce_max_sync(ALL_LANES, range[1]);
}

/* A word of the block's tile, less the sprites that miss this stamp of it. */
DEVICE_INLINE uint32_t sift_word(const crowd_sprite_pass &pass, int word, plait_rect stamp)
{
    uint32_t bits = crowd_tile_word(&pass, blockIdx.x, blockIdx.y, word);
    for (uint32_t left = bits; left; left &= left - 1)
        if (rect_is_empty(rect_intersect(pass.rects[word * CROWD_MASK_BITS + lowest_bit(left)], stamp)))
            bits ^= left & -left;
    return bits;
}

struct pixel_sum {
    plait_pixel sum;
    plait_pixel meshes;
    float waiting;
    bool touched;
};

DEVICE_INLINE void add_sprite(const crowd_sprite_pass &pass, const crowd_sprite *sprite, int x, int y, pixel_sum *own)
{
    const crowd_touch touch = crowd_touch_sprite(sprite, &pass.lens, x, y);
    if (!(touch.masks[0] | touch.masks[1] | touch.masks[2] | touch.masks[3]) ||
        crowd_filter(sprite, &touch, CROWD_TEXEL_COLOR).alpha == 0.0f)
        return;
    if (!own->touched)
        own->meshes = plait_fetch(&pass.target, x, y);
    own->touched = true;
    plait_pixel pixel = crowd_shade_sprite(&pass, sprite, &touch, sprite->opacity, pass.lights.environment != NULL,
                                           pass.target.format != PLAIT_FORMAT_BYTE);
    own->sum = crowd_add_sprite(own->sum, own->meshes, &own->waiting, pixel, sprite->lead);
}

static __global__ void __launch_bounds__(CROWD_TILE *CROWD_TILE)
    draw_tiles(const __grid_constant__ crowd_sprite_pass pass)
{
    const plait_rect stamp = {
        (int)(pass.tiles.x + blockIdx.x) * CROWD_TILE + warp_index() % STAMP_COLUMNS * STAMP_WIDTH,
        (int)(pass.tiles.y + blockIdx.y) * CROWD_TILE + warp_index() / STAMP_COLUMNS * STAMP_HEIGHT, STAMP_WIDTH,
        STAMP_HEIGHT};
    int x = stamp.x + lane_index() % STAMP_WIDTH;
    int y = stamp.y + lane_index() / STAMP_WIDTH;
    bool open = rect_contains(pass.target.rect, x, y);
    pixel_sum own = {{}, {}, 1.0f, false};
    int end = pass.ranges[blockIdx.y][1];
    for (int first = pass.ranges[blockIdx.y][0]; first < end && __any_sync(ALL_LANES, open); first += WARP) {
        uint32_t sifted = first + lane_index() < end ? sift_word(pass, first + lane_index(), stamp) : 0;
        for (unsigned lanes = __ballot_sync(ALL_LANES, sifted); lanes; lanes &= lanes - 1) {
            const crowd_sprite *sprites = pass.sprites + (first + lowest_bit(lanes)) * CROWD_MASK_BITS;
            for (uint32_t bits = __shfl_sync(ALL_LANES, sifted, lowest_bit(lanes)); bits && open; bits &= bits - 1) {
                add_sprite(pass, &sprites[lowest_bit(bits)], x, y, &own);
                open = own.sum.alpha < CROWD_NEARLY_OPAQUE;
            }
        }
    }
    if (own.touched)
        plait_store(&pass.target, x, y, crowd_finish_pixel(own.sum, own.meshes, own.waiting));
}

static void pose(const plait_device *device, const crowd_batch *batch)
{
    pose_avatars<<<batch->count, THREADS, batch->rig.bone_count * sizeof(mesh_matrix), (cudaStream_t)device->stream>>>(
        *batch);
}

static void skin(const plait_device *device, const crowd_batch *batch)
{
    dim3 grid(batch->count, min_int(divide_up(batch->most_clusters, WARPS), MOST_SKINNING_BLOCKS));
    skin_clusters<<<grid, THREADS, 0, (cudaStream_t)device->stream>>>(*batch);
}

static void bake(const plait_device *device, const crowd_bake *bakes, int count)
{
    bake_sprites<<<count, BAKING_THREADS, 0, (cudaStream_t)device->stream>>>(bakes);
}

static void draw_sprites(const plait_device *device, const crowd_sprite_pass *pass)
{
    cudaStream_t stream = (cudaStream_t)device->stream;
    place_sprites<<<pass->mask_pitch / WARPS, THREADS, 0, stream>>>(*pass);
    find_ranges<<<pass->tiles.height, WARP, 0, stream>>>(*pass);
    draw_tiles<<<dim3(pass->tiles.width, pass->tiles.height), CROWD_TILE * CROWD_TILE, 0, stream>>>(*pass);
}

static void close_timer(void *timer)
{
    for (auto &job : ((gpu_timer *)timer)->events)
        for (cudaEvent_t event : job)
            if (event)
                cudaEventDestroy(event);
    free(timer);
}

static void *open_timer(plait_error *error)
{
    gpu_timer *self = (gpu_timer *)allocate(1, sizeof *self, error);
    for (int index = 0; self && index < TIMED_JOBS * CROWD_MARKS; index++)
        if (!cuda_check(cudaEventCreate(&self->events[index / CROWD_MARKS][index % CROWD_MARKS]), "creating an event",
                        error)) {
            close_timer(self);
            return NULL;
        }
    return self;
}

static void mark(void *timer, const plait_device *device, crowd_mark which)
{
    gpu_timer *self = (gpu_timer *)timer;
    cudaEventRecord(self->events[self->started % TIMED_JOBS][which], (cudaStream_t)device->stream);
}

static bool collect(void *timer, double spent_ms[CROWD_MARKS], plait_error *error)
{
    gpu_timer *self = (gpu_timer *)timer;
    if (!cuda_check(cudaGetLastError(), "drawing a crowd", error))
        return false;
    /* With too many in flight, the oldest goes untimed. */
    self->collected += ++self->started - self->collected == TIMED_JOBS;
    for (; self->collected < self->started; self->collected++) {
        const cudaEvent_t *events = self->events[self->collected % TIMED_JOBS];
        if (cudaEventQuery(events[CROWD_MARK_END]) != cudaSuccess)
            break;
        for (int which = 0; which < CROWD_MARK_END; which++) {
            float elapsed_ms = 0.0f;
            cudaEventElapsedTime(&elapsed_ms, events[which], events[which + 1]);
            spent_ms[which] += elapsed_ms;
        }
    }
    return true;
}

const crowd_loops crowd_cuda_loops = {pose,       skin,        bake, draw_sprites, IMPOSTORS_PER_MULTIPROCESSOR,
                                      open_timer, close_timer, mark, collect};
