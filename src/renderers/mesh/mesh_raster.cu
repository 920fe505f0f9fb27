/* Visibility in four kernels. A thread culls a cluster. A warp projects a cluster's vertices into shared memory, and
 * then each lane takes a triangle: it draws a small one itself, and queues a large one a block at a time. A warp draws
 * a queued block in stamps of 8 x 4 pixels, skipping those that the edges rule out. All of them race on one 64-bit
 * atomic maximum, which the last kernel splits into images. Small triangles are bound by their set-up, and large ones
 * by those atomics.
 *
 * A large layer takes two rounds: first the clusters that were seen in the pass before, and then those of the rest that
 * this depth does not hide. A wrong guess costs time, and never changes the picture. */
#include "renderers/mesh/mesh_kernels.cuh"
#include "renderers/mesh/mesh_spread.cuh"

constexpr int THREADS = 128;
constexpr int WARPS = THREADS / WARP;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 8;
constexpr int MOST_SMALL_PIXELS = 64; /* in its box, so neither side exceeds MESH_BLOCK */
constexpr int MOST_SPREAD_PIXELS = 512;
constexpr int STAMP_WIDTH = 8;
constexpr int STAMP_HEIGHT = WARP / STAMP_WIDTH;
constexpr int STAMP_COLUMNS = MESH_BLOCK / STAMP_WIDTH;
constexpr int MOST_TESTED_CELLS = 100;
constexpr uint32_t LEAST_CLUSTERS_FOR_TWO_ROUNDS = 16384; /* fewer are drawn sooner than they are tested */
constexpr unsigned SPECIAL = MESH_CROPPED | MESH_IS_MASKED | MESH_IS_BLENDED;

#define SHARED_PASS const __grid_constant__ mesh_pass pass, const __grid_constant__ mesh_gpu_lists lists

/* Whether all that its sphere could cover already holds something nearer. */
DEVICE_INLINE bool is_hidden(const mesh_pass &pass, const mesh_gpu_lists &lists, const mesh_draw *draw,
                             const mesh_cluster *cluster)
{
    vector3 center = vector_add(vector_turn(draw->to_world, cluster->center), mesh_from_eye(draw, &pass.lens));
    vector3 forward = vector_load(pass.lens.to_screen[2]);
    float radius = cluster->radius * draw->stretch;
    float depth = vector_dot(forward, center);
    if (draw->flags & MESH_DEFORMED || !(depth - radius > pass.lens.near))
        return false;
    int first[2];
    int last[2];
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        vector3 along = vector_scale(vector_load(pass.lens.to_screen[axis]), 1.0f / MESH_SUBPIXELS);
        float middle = vector_dot(along, center) / depth;
        float reach = radius * vector_length(vector_add_scaled(along, forward, -middle)) / (depth - radius) + 1.0f;
        float end = (axis ? pass.rect.height : pass.rect.width) - 1;
        middle -= axis ? pass.rect.y : pass.rect.x;
        first[axis] = (int)plait_clamp(middle - reach, 0.0f, end) / MESH_COARSE_PIXELS;
        last[axis] = (int)plait_clamp(middle + reach, 0.0f, end) / MESH_COARSE_PIXELS;
    }
    bool hidden = (last[0] - first[0] + 1) * (last[1] - first[1] + 1) <= MOST_TESTED_CELLS;
    for (int row = first[1]; hidden && row <= last[1]; row++)
        for (int column = first[0]; column <= last[0]; column++)
            hidden &=
                lists.coarse[row * divide_up(pass.rect.width, MESH_COARSE_PIXELS) + column] * (depth - radius) > 1.001f;
    return hidden;
}

enum cull_round {
    ALL_CLUSTERS,
    SEEN_BEFORE,
    THE_REST,
};

static __global__ void cull_clusters(SHARED_PASS, cull_round round)
{
    uint32_t number = blockIdx.x * THREADS + threadIdx.x;
    if (number >= pass.cluster_count || (round == SEEN_BEFORE && !lists.seen[number]))
        return;
    int index = mesh_find_draw(&pass, number);
    const mesh_draw *draw = &pass.draws[index];
    const mesh_cluster *cluster = &draw->clusters[number - draw->first_cluster];
    if (!mesh_cluster_may_show(&pass, draw, cluster))
        return;
    if (round == THE_REST) {
        bool drawn = lists.seen[number];
        bool hidden = is_hidden(pass, lists, draw, cluster);
        lists.seen[number] = !hidden;
        if (drawn || hidden)
            return;
    }
    pass.cluster_draws[number] = index;
    lists.clusters[atomicAdd(&lists.counters->clusters, 1)] = number;
}

/* A warp finds the farthest pixel of a cell. It also empties the queues for the second round. */
static __global__ void find_coarse_depth(SHARED_PASS, int cell_count)
{
    int cell = blockIdx.x * WARPS + warp_index();
    if (cell >= cell_count)
        return;
    int columns = divide_up(pass.rect.width, MESH_COARSE_PIXELS);
    int x = min(cell % columns * MESH_COARSE_PIXELS + lane_index() % MESH_COARSE_PIXELS, pass.rect.width - 1);
    uint32_t least = UINT32_MAX;
#pragma unroll
    for (int step = 0; step < MESH_COARSE_PIXELS; step += WARP / MESH_COARSE_PIXELS) {
        int y =
            min(cell / columns * MESH_COARSE_PIXELS + step + lane_index() / MESH_COARSE_PIXELS, pass.rect.height - 1);
        least = min(least, (uint32_t)(lists.keys[y * pass.pitch + x] >> 32));
    }
    lists.coarse[cell] = __uint_as_float(__reduce_min_sync(ALL_LANES, least));
    if (cell == 0 && lane_index() == 0) {
        lists.counters->most_blocks = max(lists.counters->most_blocks, lists.counters->blocks);
        lists.counters->clusters = lists.counters->blocks = 0;
    }
}

template <bool MERGED>
static __device__ __noinline__ void emit_special(const mesh_pass *pass, const mesh_gpu_lists *lists,
                                                 unsigned long long key, int x, int y)
{
    uint32_t number = ~(uint32_t)key;
    int index = mesh_pixel_index(pass, x, y);
    const mesh_draw *draw = mesh_draw_of(pass, number);
    /* Only a saving: shading tests blended fragments again, against what is nearest in the end. */
    if (mesh_key_inverse_depth(key) < 0.999f * mesh_key_inverse_depth(lists->keys[index]))
        return;
    const mesh_draw *finish = mesh_finish_in(draw, number, MERGED);
    if (mesh_tests_fragments(pass, finish->flags)) {
        mesh_facet facet = mesh_facet_in(&pass->lens, draw, number, MERGED);
        if (!mesh_fragment_stays(pass, finish, &facet, x, y))
            return;
    }
    if (!mesh_blends_fragments(pass, finish->flags)) {
        atomicMax(&lists->keys[index], key);
        return;
    }
    uint32_t place = atomicAdd(&lists->counters->fragments, 1);
    if (place < lists->fragment_capacity)
        lists->fragments[place] = {key, atomicExch(&lists->heads[index], place + 1)};
}

template <bool MERGED = false>
DEVICE_INLINE void emit(const mesh_pass &pass, const mesh_gpu_lists &lists, bool special, uint32_t number,
                        mesh_slope slope, int x, int y)
{
    unsigned long long key = (unsigned long long)__float_as_uint(mesh_inverse_depth(slope, x, y)) << 32 | ~number;
    if (special)
        emit_special<MERGED>(&pass, &lists, key, x, y);
    else
        atomicMax(&lists.keys[mesh_pixel_index(&pass, x, y)], key);
}

DEVICE_INLINE void queue_blocks(const mesh_gpu_lists &lists, const mesh_triangle &triangle, plait_rect box)
{
    uint32_t count = divide_up(box.width, MESH_BLOCK) * divide_up(box.height, MESH_BLOCK);
    uint32_t place = atomicAdd(&lists.counters->blocks, count);
    for (int y = box.y; y < box.y + box.height; y += MESH_BLOCK)
        for (int x = box.x; x < box.x + box.width && place < lists.block_capacity; x += MESH_BLOCK)
            lists.blocks[place++] = {triangle, x, y};
}

static __device__ __noinline__ void queue_clipped(const mesh_pass *pass, const mesh_gpu_lists *lists,
                                                  const vector3 *vertices, uint32_t word, uint32_t number,
                                                  int culled_sign)
{
    const vector3 points[3] = {vertices[word & 255u], vertices[word >> 8 & 255u], vertices[word >> 16]};
    if (fmaxf(fmaxf(points[0].z, points[1].z), points[2].z) < pass->lens.near)
        return;
    mesh_corner corners[MESH_MOST_CLIPPED];
    int count = mesh_clip_triangle(points, pass->lens.near, corners);
    for (int last = 2; last < count; last++) {
        mesh_triangle triangle;
        triangle.number = number;
        plait_rect box = rect_intersect(mesh_pixel_box(corners[0], corners[last - 1], corners[last]), pass->rect);
        if (!rect_is_empty(box) && mesh_orient(corners[0], corners[last - 1], corners[last], culled_sign, &triangle))
            queue_blocks(*lists, triangle, box);
    }
}

DEVICE_INLINE void draw_triangle(const mesh_pass &pass, const mesh_gpu_lists &lists, bool special,
                                 const mesh_triangle &triangle, plait_rect whole, plait_rect box)
{
    /* Judged by the whole box, so that the same code draws it under any split. */
    if (whole.width * whole.height > MOST_SMALL_PIXELS || special) {
        queue_blocks(lists, triangle, box);
        return;
    }
    const mesh_edges edges = mesh_edges_at(&triangle, box.x, box.y);
    const mesh_slope slope = mesh_slope_of(&triangle);
    for (int x = 0, y = 0; y < box.height;) {
        if (mesh_edges_touch(&edges, x, y, 1, 1))
            emit(pass, lists, false, triangle.number, slope, box.x + x, box.y + y);
        if (++x == box.width) {
            x = 0;
            y++;
        }
    }
}

template <bool MERGED>
static __global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR) draw_clusters(SHARED_PASS)
{
    __shared__ vector3 all_points[WARPS][MESH_CLUSTER_VERTICES];
    __shared__ mesh_corner all_corners[WARPS][MESH_CLUSTER_VERTICES];
    vector3 *points = all_points[warp_index()];
    mesh_corner *corners = all_corners[warp_index()];
    uint32_t count = lists.counters->clusters;
    for (uint32_t item = blockIdx.x * WARPS + warp_index(); item < count; item += gridDim.x * WARPS) {
        uint32_t cluster_number = lists.clusters[item];
        const mesh_draw *draw = &pass.draws[pass.cluster_draws[cluster_number]];
        const mesh_cluster *cluster = &draw->clusters[cluster_number - draw->first_cluster];
        const mesh_matrix to_screen = mesh_draw_to_screen(draw, &pass.lens);
        uint32_t first_vertex = cluster->first_vertex;
        const uint32_t *words = draw->cluster_triangles + cluster->first_triangle;
        int triangle_count = cluster->triangle_count;
        unsigned flags = mesh_finish_in(draw, cluster_number << MESH_TRIANGLE_BITS, MERGED)->flags;
        __syncwarp();
#pragma unroll 1
        for (int index = lane_index(); index < cluster->vertex_count; index += WARP) {
            vector3 point = vector_move(to_screen.rows, mesh_position_in(draw, first_vertex + index, MERGED));
            points[index] = point;
            corners[index] = mesh_project(point, pass.lens.near);
        }
        __syncwarp();
        int culled_sign = mesh_culled_sign(&pass, flags);
        /* The lanes of a merged draw stay together, to share their pixels. */
        for (int index = lane_index(); index - (MERGED ? lane_index() : 0) < triangle_count; index += WARP) {
            uint32_t word = !MERGED || index < triangle_count ? words[index] : 0;
            mesh_corner a = corners[word & 255u];
            mesh_corner b = corners[word >> 8 & 255u];
            mesh_corner c = corners[word >> 16];
            mesh_triangle triangle;
            triangle.number = cluster_number << MESH_TRIANGLE_BITS | index;
            plait_rect whole = mesh_pixel_box(a, b, c);
            plait_rect box = rect_intersect(whole, pass.rect);
            plait_rect spread = {};
            if (fminf(fminf(a.inverse_depth, b.inverse_depth), c.inverse_depth) == 0.0f) {
                queue_clipped(&pass, &lists, points, word, triangle.number, culled_sign);
            } else if (!rect_is_empty(box) && mesh_orient(a, b, c, culled_sign, &triangle)) {
                if (!MERGED)
                    draw_triangle(pass, lists, flags & SPECIAL, triangle, whole, box);
                else if (flags & SPECIAL || max(whole.width, whole.height) > MESH_BLOCK ||
                         whole.width * whole.height > MOST_SPREAD_PIXELS)
                    queue_blocks(lists, triangle, box);
                else
                    spread = box;
            }
            if constexpr (MERGED) {
                __shared__ mesh_spread_triangle all_spread[WARPS][WARP];
                mesh_fill_spread(triangle, spread, all_spread[warp_index()],
                                 [&](uint32_t number, mesh_slope slope, int x, int y) {
                                     emit(pass, lists, false, number, slope, x, y);
                                 });
            }
        }
    }
}

template <bool MERGED>
static __global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR) draw_blocks(SHARED_PASS)
{
    uint32_t count = min(lists.counters->blocks, lists.block_capacity);
    for (uint32_t item = blockIdx.x * WARPS + warp_index(); item < count; item += gridDim.x * WARPS) {
        const mesh_block_work work = lists.blocks[item];
        const mesh_triangle *triangle = &work.triangle;
        plait_rect box =
            rect_intersect(mesh_pixel_box(triangle->corners[0], triangle->corners[1], triangle->corners[2]), pass.rect);
        int width = min(box.x + box.width - work.x, MESH_BLOCK);
        int height = min(box.y + box.height - work.y, MESH_BLOCK);
        const mesh_edges edges = mesh_edges_at(triangle, work.x, work.y);
        const mesh_slope slope = mesh_slope_of(triangle);
        bool special = mesh_finish_of(&pass, triangle->number, MERGED)->flags & SPECIAL;
        for (int top = 0; top < height; top += WARP / STAMP_COLUMNS * STAMP_HEIGHT) {
            int stamp_x = lane_index() % STAMP_COLUMNS * STAMP_WIDTH;
            int stamp_y = top + lane_index() / STAMP_COLUMNS * STAMP_HEIGHT;
            unsigned stamps =
                __ballot_sync(ALL_LANES, stamp_x < width && stamp_y < height &&
                                             mesh_edges_touch(&edges, stamp_x, stamp_y, STAMP_WIDTH, STAMP_HEIGHT));
            for (; stamps; stamps &= stamps - 1) {
                int stamp = __ffs(stamps) - 1;
                int x = stamp % STAMP_COLUMNS * STAMP_WIDTH + lane_index() % STAMP_WIDTH;
                int y = top + stamp / STAMP_COLUMNS * STAMP_HEIGHT + lane_index() / STAMP_WIDTH;
                if (x < width && y < height && mesh_edges_touch(&edges, x, y, 1, 1))
                    emit<MERGED>(pass, lists, special, triangle->number, slope, work.x + x, work.y + y);
            }
        }
    }
}

/* Two pixels to a thread. It leaves the keys and the counters cleared for the next pass. */
static __global__ void split_keys(SHARED_PASS, int pair_count, uint64_t *overflow)
{
    int pair = blockIdx.x * blockDim.x + threadIdx.x;
    if (pair >= pair_count)
        return;
    ulonglong2 keys = ((ulonglong2 *)lists.keys)[pair];
    if (keys.x | keys.y)
        ((ulonglong2 *)lists.keys)[pair] = {0, 0};
    ((float2 *)pass.depth)[pair] = {mesh_linear_depth(mesh_key_inverse_depth(keys.x)),
                                    mesh_linear_depth(mesh_key_inverse_depth(keys.y))};
    if (!pass.from_sun)
        ((uint2 *)pass.triangles)[pair] = {~(uint32_t)keys.x, ~(uint32_t)keys.y};
    if (pair > 0)
        return;
    mesh_counters counts = *lists.counters;
    counts = {0, 0, 0, max(counts.blocks, counts.most_blocks), max(counts.fragments, counts.most_fragments)};
    *lists.counters = counts;
    if (counts.most_blocks > lists.block_capacity || counts.most_fragments > lists.fragment_capacity)
        *overflow = (uint64_t)counts.most_fragments << 32 | counts.most_blocks;
}

template <bool MERGED>
static void launch_round(const mesh_pass &pass, const mesh_gpu_lists &lists, const plait_device *device,
                         cull_round round)
{
    cudaStream_t stream = (cudaStream_t)device->stream;
    int resident = device->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    cull_clusters<<<divide_up(pass.cluster_count, THREADS), THREADS, 0, stream>>>(pass, lists, round);
    draw_clusters<MERGED>
        <<<min_int(4 * resident, divide_up(pass.cluster_count, WARPS)), THREADS, 0, stream>>>(pass, lists);
    draw_blocks<MERGED><<<4 * resident, THREADS, 0, stream>>>(pass, lists);
}

void mesh_launch_visibility(const mesh_pass &pass, const mesh_gpu_lists &lists, const plait_device *device,
                            uint64_t *overflow)
{
    cudaStream_t stream = (cudaStream_t)device->stream;
    int pair_count = pass.pitch * pass.rect.height / 2;
    int cell_count = mesh_coarse_count(pass.rect);
    if (pass.merged) {
        /* Its clusters have no bounds to test, and it may have none at all. */
        if (pass.cluster_count > 0)
            launch_round<true>(pass, lists, device, ALL_CLUSTERS);
    } else if (pass.from_sun || pass.cluster_count < LEAST_CLUSTERS_FOR_TWO_ROUNDS) {
        launch_round<false>(pass, lists, device, ALL_CLUSTERS);
    } else {
        launch_round<false>(pass, lists, device, SEEN_BEFORE);
        find_coarse_depth<<<divide_up(cell_count, WARPS), THREADS, 0, stream>>>(pass, lists, cell_count);
        launch_round<false>(pass, lists, device, THE_REST);
    }
    split_keys<<<divide_up(pair_count, 2 * THREADS), 2 * THREADS, 0, stream>>>(pass, lists, pair_count, overflow);
}
