/* A thread simulates each particle. Then a thread block draws one tile at a time, a round of quads at a time.
 *
 * In a round, a thread unpacks each quad. To blend, it leaves the quad in shared memory; each thread then stands for a
 * pixel, and its warp goes through the quads that touch its 8 x 4 pixels, in order. Light that is added needs no order
 * and no sort, so a small quad's own thread adds it to the pixels. It does so in fixed point, where the order of the
 * atomics can't change a sum. Rounds are counted from the tile's own list: rounding is the same in any split. */
#include "renderers/particles/particle_cuda.h"

#include "renderers/particles/particle_parts.cuh"
#include "renderers/particles/particle_quad.h"

constexpr int SIMULATE_BLOCKS_PER_MULTIPROCESSOR = 4;
constexpr int DRAW_THREADS = TILE_PIXELS;
constexpr int ROUND = DRAW_THREADS;
constexpr int WARP_WIDTH = 8;
constexpr int WARP_HEIGHT = WARP / WARP_WIDTH;
constexpr int SMALL_QUAD_PIXELS = 128;
/* What the largest term of a round is scaled to, so that the round's sum fits in 32 bits. */
constexpr float LARGEST_TERM = 0.999f * 0x1p32f / ROUND;

constexpr tile_costs COSTS = {.tile = 400, .tile_entry = 2, .band_entry = 1};

DEVICE_INLINE const particle_instance *frame_instance(const splat_buffers &buffers)
{
    return (const particle_instance *)(buffers.frame + 1);
}

template <typename Value>
DEVICE_INLINE void copy_together(Value *to, const Value *from)
{
    for (uint32_t word = threadIdx.x; word < sizeof(Value) / sizeof(uint32_t); word += blockDim.x)
        ((uint32_t *)to)[word] = ((const uint32_t *)from)[word];
}

/* A particle's slot is its index. */
template <bool ADDS>
DEVICE_INLINE void simulate(const splat_buffers &buffers, const splat_pass *pass, const particle_instance *instance,
                            uint32_t index)
{
    particle_state state = particle_at(&instance->system, instance->clock, index);
    particle_image image = particle_project(pass, instance, index, state);
    particle_paint paint = particle_pack_paint(state.color, image.alpha, ADDS);
    if (image.bands)
        ((particle_record *)buffers.records[0])[index] = {image.right,     image.y,          image.along_x,
                                                          image.along_y,   image.half_width, image.depth,
                                                          paint.red_green, paint.blue_alpha};
    buffers.footprints[index] = splat_footprint(image.bands, image.columns[0], image.columns[1]);
    (ADDS ? buffers.pairs[SPLAT_KEY_BYTES % 2] : buffers.unsorted)[index] = make_uint2(image.key, index);
    uint32_t marks = __ballot_sync(ALL_LANES, image.bands != 0);
    if (!ADDS && lane_index() == 0)
        buffers.marks[index / WARP] = marks;
}

template <bool ADDS>
static __global__ void __launch_bounds__(SPLAT_CHUNK, SIMULATE_BLOCKS_PER_MULTIPROCESSOR)
    particle_simulate(const __grid_constant__ splat_buffers buffers)
{
    __shared__ splat_pass pass;
    __shared__ particle_instance instance;
    copy_together(&pass, &buffers.frame->pass);
    copy_together(&instance, frame_instance(buffers));
    __syncthreads();
    clear_counts(buffers, &pass);
    bool reports = blockIdx.x == 0 && threadIdx.x == 0;
    if (pass.chunk_count > buffers.chunk_capacity) {
        if (reports)
            *buffers.frame->overflow = OVERFLOW_SLOTS | pass.chunk_count;
        return;
    }
    if (ADDS && reports)
        buffers.frame->splats_shown = pass.splat_count;
    for (uint32_t chunk = blockIdx.x; chunk < pass.chunk_count; chunk += gridDim.x)
        simulate<ADDS>(buffers, &pass, &instance, chunk * SPLAT_CHUNK + threadIdx.x);
}

/* A tile, or one part of one side of it. */
typedef struct draw_task {
    tile_place tile; /* its entry_count and sides end with the task's */
    uint32_t first_entry;
    int first_side;
    int part; /* -1 if it is the whole */
} draw_task;

typedef struct draw_shared {
    particle_quad quads[ROUND];
    uint32_t masks[ROUND]; /* a bit for each warp that the quad touches */
    uint32_t entries[ROUND];
    uint32_t terms[4][TILE_PIXELS];           /* the round's small quads: red, green, blue and depth */
    uint32_t largest[2][DRAW_THREADS / WARP]; /* each warp's brightest term and deepest, as the bits of floats */
    uint32_t warp_sums[2][DRAW_THREADS / WARP];
    draw_task tasks[2];
} draw_shared;

/* The thread's pixel in the tile. */
DEVICE_INLINE int2 own_pixel()
{
    constexpr int COLUMNS = PLAIT_TILE / WARP_WIDTH;
    return make_int2(warp_index() % COLUMNS * WARP_WIDTH + lane_index() % WARP_WIDTH,
                     warp_index() / COLUMNS * WARP_HEIGHT + lane_index() / WARP_WIDTH);
}

DEVICE_INLINE bool is_open(const pixel_sums &sums)
{
    return sums.transmittance >= SPLAT_OPAQUE;
}

template <bool ADDS, bool SQUARE>
DEVICE_INLINE void gather_quads(const draw_shared *shared, int count, pixel_sums *sums)
{
    float x = (float)own_pixel().x;
    float y = (float)own_pixel().y;
    for (int first = 0; first < count && (ADDS || __any_sync(ALL_LANES, is_open(*sums))); first += WARP) {
        uint32_t touching = __ballot_sync(ALL_LANES, shared->masks[first + lane_index()] >> warp_index() & 1);
        for (; touching; touching &= touching - 1) {
            particle_quad quad = shared->quads[first + lowest_bit(touching)];
            float weight = particle_alpha(&quad, x, y, SQUARE);
            if (!ADDS) {
                weight = is_open(*sums) ? weight * sums->transmittance : 0.0f;
                sums->transmittance -= weight;
            }
            sums->color = vector_add_scaled(sums->color, quad.color, weight);
            sums->depth += weight * quad.depth;
        }
    }
}

/* Adding 2^23 rounds into the low bits, and spares the slow unit that converts. */
DEVICE_INLINE uint32_t fixed_product(float a, float b)
{
    return __float_as_uint(fmaf(a, b, 0x1p23f)) - __float_as_uint(0x1p23f);
}

/* `scales` are for colour and for depth. */
template <bool SQUARE>
DEVICE_INLINE void scatter_quad(draw_shared *shared, const particle_quad &quad, particle_box box, float2 scales)
{
    const float values[4] = {scales.x * quad.color.x, scales.x * quad.color.y, scales.x * quad.color.z,
                             scales.y * quad.depth};
    /* One loop, so that lanes with boxes of other shapes stay together. */
    for (int x = box.left, y = box.top; y < box.bottom;) {
        float weight = particle_alpha(&quad, (float)x, (float)y, SQUARE);
#pragma unroll
        for (int channel = 0; channel < 4; channel++)
            if (weight > 0.0f)
                atomicAdd(&shared->terms[channel][y * PLAIT_TILE + x], fixed_product(weight, values[channel]));
        bool wraps = ++x == box.right;
        x = wraps ? box.left : x;
        y += wraps;
    }
}

DEVICE_INLINE float take_term(draw_shared *shared, int channel)
{
    uint32_t *term = &shared->terms[channel][own_pixel().y * PLAIT_TILE + own_pixel().x];
    float value = (float)*term;
    *term = 0;
    return value;
}

DEVICE_INLINE uint32_t warp_largest(float value)
{
    return __reduce_max_sync(ALL_LANES, __float_as_uint(value));
}

DEVICE_INLINE float round_scale(const uint32_t *largest)
{
    return LARGEST_TERM / fmaxf(__uint_as_float(__reduce_max_sync(ALL_LANES, largest[lane_index()])), 1e-20f);
}

/* Draws the `count` quads in shared->entries. Returns whether any pixel is still open. */
template <bool ADDS, bool SQUARE>
DEVICE_INLINE bool draw_round(const splat_buffers &buffers, draw_shared *shared, const tile_place &tile, int side,
                              int count, pixel_sums *sums)
{
    __syncthreads();
    particle_quad quad = {};
    particle_box box = {};
    if (threadIdx.x < count) {
        const particle_record *records = (const particle_record *)buffers.records[0];
        particle_record record = records[buffers.entries[shared->entries[threadIdx.x]]];
        quad = particle_unpack(record, &buffers.frame->pass.eyes[tile.eye], tile.area, SQUARE, ADDS);
        box = particle_bound(record, quad, splat_side_depths(tile.cut_depth, side), SQUARE);
    }
    int pixels = (box.right - box.left) * (box.bottom - box.top);
    bool scatters = ADDS && pixels > 0 && pixels <= SMALL_QUAD_PIXELS;
    uint32_t mask = scatters ? 0 : particle_box_blocks(box, WARP_WIDTH, WARP_HEIGHT, 0);
    shared->masks[threadIdx.x] = mask;
    if (mask)
        shared->quads[threadIdx.x] = quad;
    if (ADDS) {
        shared->largest[0][warp_index()] = warp_largest(scatters ? quad.alpha * particle_brightness(quad.color) : 0.0f);
        shared->largest[1][warp_index()] = warp_largest(scatters ? quad.alpha * quad.depth : 0.0f);
    }
    if (__syncthreads_or(mask))
        gather_quads<ADDS, SQUARE>(shared, count, sums);
    if (!ADDS)
        return __syncthreads_or(is_open(*sums));

    float2 scales = {round_scale(shared->largest[0]), round_scale(shared->largest[1])};
    if (scatters)
        scatter_quad<SQUARE>(shared, quad, box, scales);
    __syncthreads();
    vector3 color = {take_term(shared, 0), take_term(shared, 1), take_term(shared, 2)};
    sums->color = vector_add_scaled(sums->color, color, 1.0f / scales.x);
    sums->depth += take_term(shared, 3) / scales.y;
    return true;
}

/* Returns how many quads it read. */
template <bool ADDS>
DEVICE_INLINE uint32_t draw_side(const splat_buffers &buffers, draw_shared *shared, const draw_task &task, int side)
{
    const tile_place &tile = task.tile;
    const particle_instance *instance = frame_instance(buffers);
    const plait_target *target = &buffers.frame->pass.targets[tile.eye];
    int x = tile.column * PLAIT_TILE + own_pixel().x;
    int y = tile.row * PLAIT_TILE + own_pixel().y;
    bool inside = rect_contains(tile.area, x, y);
    pixel_sums sums = {.transmittance = inside ? 1.0f : 0.0f};
    bool square = instance->system.square;
    auto draw = [&](int count) {
        return square ? draw_round<ADDS, true>(buffers, shared, tile, side, count, &sums)
                      : draw_round<ADDS, false>(buffers, shared, tile, side, count, &sums);
    };
    uint32_t end = walk_tile<DRAW_THREADS, ROUND>(
        buffers, tile, task.first_entry, shared->entries, shared->warp_sums, [] {}, draw);
    uint32_t read = end - task.first_entry;
    if (task.part >= 0 && !join_parts(frame_plan(buffers), task.part, &sums))
        return read;
    plait_pixel pixel = particle_finish(instance->depths, sums.color, sums.transmittance, sums.depth, ADDS);
    if (inside)
        plait_store(side ? &target->far_image : &target->image, x, y, pixel);
    return read;
}

/* The parts go first. */
DEVICE_INLINE void take_task(const splat_buffers &buffers, bool *parts_left, draw_task *task)
{
    part_plan *plan = frame_plan(buffers);
    uint32_t part_entries = plan->part_entries;
    uint32_t ticket = *parts_left ? atomicAdd(&plan->next_ticket, 1) : MOST_PARTS;
    *parts_left = ticket < plan->part_count;
    if (*parts_left) {
        tile_part part = plan->parts[ticket];
        *task = {find_tile(buffers, part.tile), part.number * part_entries, (int)part.side, (int)ticket};
        task->tile.entry_count = min(task->tile.entry_count, task->first_entry + part_entries);
        task->tile.sides = task->first_side + 1;
        return;
    }
    *task = {.part = -1};
    take_tile(buffers, &task->tile);
    if (task->tile.entry_count > part_entries)
        task->tile.sides = 0;
}

template <bool ADDS>
static __global__ void __launch_bounds__(DRAW_THREADS, 1) particle_draw(const __grid_constant__ splat_buffers buffers)
{
    extern __shared__ draw_shared shared[];
    for (int channel = 0; ADDS && channel < 4; channel++)
        shared->terms[channel][threadIdx.x] = 0;
    wait_for_earlier_kernel();
    clear_empty_tiles<DRAW_THREADS>(buffers, COSTS);
    bool parts_left = true;
    for (int turn = 0;; turn ^= 1) {
        if (threadIdx.x == 0)
            take_task(buffers, &parts_left, &shared->tasks[turn]);
        __syncthreads();
        const draw_task &task = shared->tasks[turn];
        const tile_place &tile = task.tile;
        if (tile.sides < 0)
            break;
        uint32_t read = 0;
        for (int side = task.first_side; side < tile.sides; side++)
            read += draw_side<ADDS>(buffers, shared, task, side);
        if (threadIdx.x < TILE_ROW_GROUPS)
            count_work(buffers, tile, threadIdx.x, COSTS, read, 0);
    }
    report_work<DRAW_THREADS>(buffers, &buffers.frame->pass);
}

template <bool ADDS>
static void launch_particles(const kernel_chain *chain, const splat_buffers &buffers)
{
    launch_chained(chain, particle_simulate<ADDS>, chain->multiprocessors * SIMULATE_BLOCKS_PER_MULTIPROCESSOR,
                   SPLAT_CHUNK, 0, buffers);
    if (!ADDS)
        splat_launch_sort(chain, buffers);
    splat_launch_bin(chain, buffers);
    splat_launch_order_tiles(chain, buffers);
    launch_chained(chain, particle_plan, 1, PLAN_THREADS, 0, buffers);
    static_assert(sizeof(draw_shared) <= PORTABLE_SHARED_BYTES, "it runs on every card");
    cudaFuncSetAttribute(particle_draw<ADDS>, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(draw_shared));
    launch_chained(chain, particle_draw<ADDS>, chain->multiprocessors, DRAW_THREADS, sizeof(draw_shared), buffers);
}

splat_cuda *particle_cuda_open(const plait_device *device, bool adds, plait_error *error)
{
    return splat_cuda_open_with(device, adds ? launch_particles<true> : launch_particles<false>, sizeof(part_plan),
                                error);
}
