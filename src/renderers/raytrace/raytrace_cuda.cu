/* The GPU's waves. A kernel shades, a thread to a path, and compacts what lives on into the next queue; others trace
 * the queues. The host never learns their lengths, so those kernels take what there is. Small views put several samples
 * into one queue, and large ones go in strips. */
#include "device/warp.cuh"
#include "renderers/raytrace/raytrace_filter.h"
#include "renderers/raytrace/raytrace_shade.h"

constexpr int THREADS = 128;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 32;
constexpr size_t MOST_QUEUED = 9 << 18; /* half of a headset's eye, with its margins */
constexpr int FILTER_WIDTH = 32;
constexpr int FILTER_HEIGHT = 4;

/* For one wave. Each queue has a cursor too, which its tracing kernel moves. */
struct wave_counters {
    uint32_t paths;
    uint32_t shadows;
    uint32_t cursors[3];
    uint32_t padding[3];
};

struct queues {
    size_t capacity;
    wave_counters *counters; /* of the first wave, then of each later one */
    ray_query *rays[2];
    raytrace_path *paths[2];
    ray_query *shadow_rays;
    ray_gift *gifts;
    ray_hit *hits;
    size_t bytes;
};

static __global__ void fit_triangles(const __grid_constant__ ray_scene scene, const __grid_constant__ raytrace_fit fit)
{
    uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    if (index / WIDE < fit.rest.leaf_count)
        raytrace_fit_triangle(&scene, &fit, index / WIDE, index % WIDE);
}

static __global__ void fit_level(const __grid_constant__ raytrace_fit fit, uint32_t first, uint32_t end)
{
    uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    if (first + index / WIDE < end)
        raytrace_fit_child(&fit, first + index / WIDE, index % WIDE);
}

static __global__ void aim_rays(const __grid_constant__ raytrace_pass pass, plait_rect packets, ray_query *rays)
{
    uint32_t slot = blockIdx.x * THREADS + threadIdx.x;
    int x;
    int y;
    raytrace_packet_pixel(packets, slot, &x, &y);
    if (slot < rect_area(packets) * RAY_PACKET)
        rays[slot] = raytrace_camera_ray(&pass, x, y);
}

/* A block gathers what it queues here, so that it takes one turn at each queue's counter, and writes whole lines. */
template <bool PATHS>
struct block_queues {
    ray_query rays[PATHS ? THREADS : 2 * THREADS];
    raytrace_path paths[PATHS ? THREADS : 2 * THREADS];
    ray_query shadow_rays[2 * THREADS];
    ray_gift gifts[2 * THREADS];
    uint32_t counts[2];
    uint32_t firsts[2];
};

template <bool PATHS>
DEVICE_INLINE raytrace_wave open_queues(block_queues<PATHS> *own)
{
    if (threadIdx.x < 2)
        own->counts[threadIdx.x] = 0;
    __syncthreads();
    const raytrace_shadows shadows = {own->shadow_rays, own->gifts, &own->counts[1]};
    return {{own->rays, own->paths, &own->counts[0]}, shadows, shadows};
}

template <typename Item>
DEVICE_INLINE void copy_items(Item *to, const Item *from, uint32_t count)
{
    for (uint32_t index = threadIdx.x; index < count * (sizeof(Item) / sizeof(uint4)); index += THREADS)
        ((uint4 *)to)[index] = ((const uint4 *)from)[index];
}

template <bool PATHS>
DEVICE_INLINE void close_queues(block_queues<PATHS> *own, const raytrace_wave &wave)
{
    __syncthreads();
    const uint32_t counts[2] = {own->counts[0], own->counts[1]};
    if (threadIdx.x < 2 && own->counts[threadIdx.x])
        own->firsts[threadIdx.x] =
            atomicAdd(threadIdx.x ? wave.shadows.count : wave.next.count, own->counts[threadIdx.x]);
    __syncthreads();
    copy_items(wave.next.rays + own->firsts[0], own->rays, counts[0]);
    copy_items(wave.next.paths + own->firsts[0], own->paths, counts[0]);
    copy_items(wave.shadows.rays + own->firsts[1], own->shadow_rays, counts[1]);
    copy_items(wave.shadows.gifts + own->firsts[1], own->gifts, counts[1]);
}

template <bool PATHS>
DEVICE_INLINE void finish_vertex(const raytrace_pass &pass, const raytrace_wave &wave, raytrace_vertex *at)
{
    raytrace_choose_light(&pass, at,
                          raytrace_random_pair(raytrace_seed(&at->path, RAYTRACE_FOR_LIGHT), at->path.sample), PATHS);
    raytrace_response response = {};
    if (pass.sunny)
        response.sun = raytrace_reflectance(&at->shading, vector_load(pass.lights.given.sun_direction));
    if (raytrace_samples_lights(&pass))
        response.light = raytrace_respond_to_light(&at->shading, PATHS);
    response.onward = raytrace_respond_onward(&at->shading, PATHS);
    if (PATHS)
        raytrace_leave_path(&pass, &wave, at, &response);
    else
        raytrace_leave_directly(&pass, &wave, at, &response);
}

template <bool PATHS>
static __global__ void __launch_bounds__(THREADS, 5)
    shade_first(const __grid_constant__ raytrace_pass pass, const __grid_constant__ raytrace_wave wave,
                plait_rect packets, const ray_hit *hits)
{
    uint32_t slot = blockIdx.x * THREADS + threadIdx.x;
    __shared__ block_queues<PATHS> own;
    raytrace_wave local = open_queues(&own);
    local.sunlight = wave.sunlight;
    raytrace_vertex at;
    if (slot < rect_area(packets) * RAY_PACKET && raytrace_arrive_first(&pass, &at, &local, packets, slot, hits, PATHS))
        finish_vertex<PATHS>(pass, local, &at);
    close_queues(&own, wave);
}

template <bool PATHS>
static __global__ void __launch_bounds__(THREADS, 5)
    shade_later(const __grid_constant__ raytrace_pass pass, const __grid_constant__ raytrace_wave wave,
                const __grid_constant__ raytrace_paths queue, const ray_hit *hits)
{
    const uint32_t count = *queue.count;
    for (uint32_t first = blockIdx.x * THREADS; first < count; first += gridDim.x * THREADS) {
        __shared__ block_queues<PATHS> own;
        const raytrace_wave local = open_queues(&own);
        uint32_t slot = first + threadIdx.x;
        raytrace_vertex at;
        if (slot < count && raytrace_arrive_later(&pass, &at, &queue, slot, hits, PATHS))
            finish_vertex<PATHS>(pass, local, &at);
        close_queues(&own, wave);
    }
}

template <raytrace_filter FILTER>
static __global__ void resolve_pixels(const __grid_constant__ raytrace_pass pass)
{
    int x = pass.rect.x + blockIdx.x * FILTER_WIDTH + threadIdx.x;
    int y = pass.rect.y + blockIdx.y * FILTER_HEIGHT + threadIdx.y;
    if (!rect_contains(pass.rect, x, y))
        return;
    plait_pixel pixel = raytrace_resolve(&pass, x, y, FILTER);
    if (rect_contains(pass.target.rect, x, y))
        plait_store(&pass.target, x, y, pixel);
}

static cudaStream_t stream_of(const plait_device *device)
{
    return (cudaStream_t)device->stream;
}

static bool check(plait_error *error)
{
    return cuda_check(cudaGetLastError(), "tracing a mesh", error);
}

static bool fit_tree(const ray_scene *scene, const raytrace_fit *fit, const plait_device *device, plait_error *error)
{
    fit_triangles<<<divide_up(fit->rest.leaf_count, THREADS / WIDE), THREADS, 0, stream_of(device)>>>(*scene, *fit);
    for (int level = fit->rest.level_count - 1; level >= 0; level--) {
        uint32_t first = level ? fit->rest.level_ends[level - 1] : 0;
        uint32_t end = fit->rest.level_ends[level];
        fit_level<<<divide_up(end - first, THREADS / WIDE), THREADS, 0, stream_of(device)>>>(*fit, first, end);
    }
    return check(error);
}

/* How many paths one first hit can leave in a queue. */
static size_t branching(const raytrace_pass *pass)
{
    return pass->paths || pass->bounces == 0 ? 1 : 2;
}

template <typename Item>
static Item *carve(char *memory, size_t *used, size_t count)
{
    Item *items = (Item *)((uintptr_t)memory + *used);
    *used += round_up(count * sizeof(Item), 256);
    return items;
}

static queues lay_out(char *memory, const raytrace_pass *pass)
{
    size_t wanted = rect_area(raytrace_packets_over(pass->rect)) * RAY_PACKET * pass->sample_count * branching(pass);
    queues self = {wanted < MOST_QUEUED ? wanted : MOST_QUEUED};
    self.counters = carve<wave_counters>(memory, &self.bytes, RAYTRACE_MOST_BOUNCES + 3);
    for (int side = 0; side < 2; side++) {
        self.rays[side] = carve<ray_query>(memory, &self.bytes, self.capacity);
        self.paths[side] = carve<raytrace_path>(memory, &self.bytes, raytrace_later_waves(pass) ? self.capacity : 0);
    }
    self.shadow_rays = carve<ray_query>(memory, &self.bytes, 2 * self.capacity);
    self.gifts = carve<ray_gift>(memory, &self.bytes, 2 * self.capacity);
    self.hits = carve<ray_hit>(memory, &self.bytes, self.capacity);
    return self;
}

static bool trace_shadows(const raytrace_pass *pass, const raytrace_shadows &queue, size_t most, uint32_t *cursor,
                          const plait_device *device, plait_error *error)
{
    const ray_batch batch = {queue.rays, nullptr, (uint32_t)most, queue.count ? RAYS_SCATTERED : pass->coherent, true};
    const ray_launch launch = {cursor, queue.count, queue.gifts, pass->planes, pass->plane};
    return ray_batch_launch(&pass->scene, &batch, &launch, device, error);
}

static void clear_counters(wave_counters *counters, int count, const plait_device *device)
{
    cudaMemsetAsync(counters, 0, count * sizeof *counters, stream_of(device));
}

/* Takes the queued paths through all their waves. */
static bool end_paths(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device,
                      plait_error *error)
{
    const queues all = lay_out(scratch->queues.memory, pass);
    const uint32_t most = (uint32_t)scratch->waiting;
    const int waves = most ? raytrace_later_waves(pass) : 0;
    const int blocks = min_int(divide_up(most, THREADS), BLOCKS_PER_MULTIPROCESSOR * device->multiprocessors);
    for (int number = 1; number <= waves; number++) {
        wave_counters *counters = &all.counters[number];
        const raytrace_paths queue = {all.rays[~number & 1], all.paths[~number & 1], &counters->paths};
        const raytrace_shadows shadows = {all.shadow_rays, all.gifts, &counters->shadows};
        const raytrace_wave wave = {
            {all.rays[number & 1], all.paths[number & 1], &counters[1].paths}, shadows, shadows};
        const ray_batch batch = {queue.rays, all.hits, most};
        const ray_launch launch = {&counters->cursors[0], queue.count};
        if (!ray_batch_launch(&pass->scene, &batch, &launch, device, error))
            return false;
        (pass->paths ? shade_later<true>
                     : shade_later<false>)<<<blocks, THREADS, 0, stream_of(device)>>>(*pass, wave, queue, all.hits);
        if (number <= pass->bounces && (pass->sunny || raytrace_samples_lights(pass)) &&
            !trace_shadows(pass, shadows, 2 * most, &counters->cursors[1], device, error))
            return false;
    }
    if (waves)
        clear_counters(all.counters + 1, waves + 1, device);
    scratch->waiting = 0;
    return check(error);
}

static bool begin(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error)
{
    if (!scratch_reserve(&scratch->queues, device, lay_out(nullptr, pass).bytes, error))
        return false;
    scratch->waiting = 0;
    clear_counters(lay_out(scratch->queues.memory, pass).counters, raytrace_later_waves(pass) + 2, device);
    cudaMemsetAsync(pass->planes - MESH_ROW_ALIGNMENT, 0, raytrace_plane_bytes(pass), stream_of(device));
    return check(error);
}

static bool sample_strip(const queues &all, const raytrace_pass *pass, plait_rect packets, const plait_device *device,
                         plait_error *error)
{
    const uint32_t count = (uint32_t)rect_area(packets) * RAY_PACKET;
    const int blocks = divide_up(count, THREADS);
    wave_counters *counters = all.counters;
    clear_counters(counters, 1, device);
    if (!pass->triangles) {
        const ray_batch batch = {all.rays[1], all.hits, count, pass->coherent};
        const ray_launch launch = {&counters->cursors[0]};
        aim_rays<<<blocks, THREADS, 0, stream_of(device)>>>(*pass, packets, all.rays[1]);
        if (!ray_batch_launch(&pass->scene, &batch, &launch, device, error))
            return false;
    }
    const raytrace_wave wave = {{all.rays[0], all.paths[0], &counters[1].paths},
                                {all.shadow_rays, all.gifts, &counters->shadows},
                                {all.shadow_rays + all.capacity, all.gifts + all.capacity, nullptr}};
    (pass->paths ? shade_first<true>
                 : shade_first<false>)<<<blocks, THREADS, 0, stream_of(device)>>>(*pass, wave, packets, all.hits);
    return (!pass->sunny || trace_shadows(pass, wave.sunlight, count, &counters->cursors[1], device, error)) &&
           (!raytrace_samples_lights(pass) ||
            trace_shadows(pass, wave.shadows, count, &counters->cursors[2], device, error));
}

static bool sample(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error)
{
    const queues all = lay_out(scratch->queues.memory, pass);
    const plait_rect packets = raytrace_packets_over(pass->rect);
    const size_t per_row = packets.width * RAY_PACKET * branching(pass);
    const int rows = divide_up(packets.height, divide_up(packets.height, (int)(all.capacity / per_row)));
    for (int first = 0; first < packets.height; first += rows) {
        const plait_rect strip = {packets.x, packets.y + first, packets.width, min_int(rows, packets.height - first)};
        if ((scratch->waiting + strip.height * per_row > all.capacity && !end_paths(scratch, pass, device, error)) ||
            !sample_strip(all, pass, strip, device, error))
            return false;
        scratch->waiting += strip.height * per_row;
    }
    return check(error);
}

static bool end(raytrace_scratch *scratch, const raytrace_pass *pass, const plait_device *device, plait_error *error)
{
    void (*const kernels[])(raytrace_pass) = {resolve_pixels<RAYTRACE_UNFILTERED>, resolve_pixels<RAYTRACE_ACCUMULATED>,
                                              resolve_pixels<RAYTRACE_MOVING_DIRECT>,
                                              resolve_pixels<RAYTRACE_MOVING_PATHS>};
    if (!end_paths(scratch, pass, device, error))
        return false;
    const dim3 grid(divide_up(pass->rect.width, FILTER_WIDTH), divide_up(pass->rect.height, FILTER_HEIGHT));
    kernels[raytrace_filter_of(pass)]<<<grid, dim3(FILTER_WIDTH, FILTER_HEIGHT), 0, stream_of(device)>>>(*pass);
    return check(error);
}

const raytrace_backend raytrace_cuda_backend = {fit_tree, begin, sample, end};
