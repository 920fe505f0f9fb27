/* The GPU's loops. A thread that reads the frame takes a column of one cell, so that its four loads are in flight
 * together and a warp's are neighbours. */
#include "post/post_kernels.h"

#include "device/warp.cuh"

constexpr int TILE_ROWS = POST_TILE_HEIGHT / POST_CELL;
constexpr int TILE_THREADS = POST_TILE_WIDTH * TILE_ROWS;
constexpr int BLUR_THREADS = 128;

#define SHARED_TASK const __grid_constant__ post_task task

template <plait_format FORMAT>
DEVICE_INLINE plait_pixel read_color(const plait_image &from, int x, int y)
{
    size_t index = plait_pixel_index(&from, min(x, from.rect.width - 1), min(y, from.rect.height - 1));
    uint32_t words[4];
    if (FORMAT == PLAIT_FORMAT_HALF)
        *(uint2 *)words = ((const uint2 *)from.color)[index];
    else
        *(uint4 *)words = ((const uint4 *)from.color)[index];
    return plait_decode_pixel(words, 0, FORMAT);
}

DEVICE_INLINE float add_lanes(float value, int count)
{
    for (int step = 1; step < count; step *= 2)
        value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

/* In a fixed order, so that the exposure is the same in every run. The first warp gets the sums. */
DEVICE_INLINE post_sums add_block(post_sums own)
{
    __shared__ post_sums warps[TILE_THREADS / WARP];
    own = {add_lanes(own.luminance, WARP), add_lanes(own.cover, WARP)};
    if (lane_index() == 0)
        warps[warp_index()] = own;
    __syncthreads();
    own = lane_index() < TILE_THREADS / WARP ? warps[lane_index()] : post_sums{};
    return warp_index() ? own : post_sums{add_lanes(own.luminance, WARP), add_lanes(own.cover, WARP)};
}

template <plait_format FORMAT>
static __global__ void __launch_bounds__(TILE_THREADS) reduce(SHARED_TASK)
{
    const post_view &view = task.views[blockIdx.z];
    int tile_columns = divide_up(view.from.rect.width, POST_TILE_WIDTH);
    if (blockIdx.x >= tile_columns || blockIdx.y * TILE_ROWS >= view.rows)
        return;
    int x = blockIdx.x * POST_TILE_WIDTH + threadIdx.x % POST_TILE_WIDTH;
    int row = blockIdx.y * TILE_ROWS + threadIdx.x / POST_TILE_WIDTH;
    plait_pixel pixels[POST_CELL];
    for (int step = 0; step < POST_CELL; step++)
        pixels[step] = read_color<FORMAT>(view.from, x, row * POST_CELL + step);
    vector3 light = {};
    float cover = 0.0f;
    for (const plait_pixel &pixel : pixels) {
        vector3 own = post_light(pixel, true);
        light = vector_add(light, own);
        cover += post_cover(pixel.alpha, own);
    }
    bool counts = x / POST_CELL < view.columns && row < view.rows;
    float share = counts ? 1.0f / (POST_CELL * POST_CELL) : 0.0f;
    light = vector_scale(light, share);
    vector3 mean = {add_lanes(light.x, POST_CELL), add_lanes(light.y, POST_CELL), add_lanes(light.z, POST_CELL)};
    if (counts && x % POST_CELL == 0)
        post_store_cell(&view, view.cells, row * view.columns + x / POST_CELL, mean);
    post_sums sums = add_block({post_luminance(light), share * cover});
    if (threadIdx.x == 0)
        task.sums[view.first_sums + blockIdx.y * tile_columns + blockIdx.x] = sums;
}

static __global__ void __launch_bounds__(TILE_THREADS) meter(SHARED_TASK)
{
    post_sums own = {};
    for (int index = threadIdx.x; index < task.sums_count; index += TILE_THREADS)
        own = {own.luminance + task.sums[index].luminance, own.cover + task.sums[index].cover};
    own = add_block(own);
    if (threadIdx.x == 0)
        *task.exposure = post_adapt(&task, own);
}

static __global__ void __launch_bounds__(BLUR_THREADS) blur_across(SHARED_TASK)
{
    __shared__ vector3 bright[BLUR_THREADS + 2 * POST_MOST_RADIUS];
    const post_view &view = task.views[blockIdx.z];
    int left = blockIdx.x * BLUR_THREADS;
    int first = blockIdx.y * view.columns;
    if (left >= view.columns || blockIdx.y >= view.rows)
        return;
    float exposure = post_exposure(&task);
    bool any = false;
    for (int index = threadIdx.x; index < BLUR_THREADS + 2 * task.radius; index += BLUR_THREADS) {
        int column = min(max(left + index - task.radius, 0), view.columns - 1);
        bright[index] = post_bright(vector_scale(post_load_cell(&view, view.cells, first + column), exposure));
        any |= post_peak(bright[index]) > 0.0f;
    }
    vector3 sum = {};
    if (__syncthreads_or(any))
        for (int step = 0; step <= 2 * task.radius; step++)
            sum = vector_add_scaled(sum, bright[threadIdx.x + step], task.weights[abs(step - task.radius)]);
    if (left + threadIdx.x < view.columns)
        post_store_cell(&view, view.across, first + left + threadIdx.x, sum);
}

/* A thread makes a few rows, which share most of their taps. */
static __global__ void __launch_bounds__(BLUR_THREADS) blur_down(SHARED_TASK)
{
    const post_view &view = task.views[blockIdx.z];
    int column = blockIdx.x * BLUR_THREADS + threadIdx.x;
    int top = blockIdx.y * TILE_ROWS;
    if (column >= view.columns || top >= view.rows)
        return;
    vector3 sums[TILE_ROWS] = {};
    for (int step = -task.radius; step < TILE_ROWS + task.radius; step++) {
        int row = min(max(top + step, 0), view.rows - 1);
        vector3 tap = post_load_cell(&view, view.across, row * view.columns + column);
#pragma unroll
        for (int own = 0; own < TILE_ROWS; own++)
            if (abs(step - own) <= task.radius)
                sums[own] = vector_add_scaled(sums[own], tap, task.weights[abs(step - own)]);
    }
#pragma unroll
    for (int own = 0; own < TILE_ROWS; own++)
        if (top + own < view.rows)
            post_store_cell(&view, view.cells, (top + own) * view.columns + column,
                            vector_scale(sums[own], task.settings.bloom));
}

DEVICE_INLINE vector3 mix(vector3 first, vector3 second, float share)
{
    return vector_add_scaled(first, vector_subtract(second, first), share);
}

template <plait_format FROM, plait_format TO, plait_tone_map TONE_MAP>
static __global__ void __launch_bounds__(POST_TILE_WIDTH) finish(SHARED_TASK)
{
    const post_view &view = task.views[blockIdx.z];
    int x = blockIdx.x * POST_TILE_WIDTH + threadIdx.x;
    int row = blockIdx.y;
    if (x >= view.from.rect.width || row >= view.rows)
        return;
    plait_pixel pixels[POST_CELL];
    for (int step = 0; step < POST_CELL; step++)
        pixels[step] = read_color<FROM>(view.from, x, row * POST_CELL + step);
    vector3 glows[3] = {};
    const post_between across = post_cells_around(x, view.columns);
#pragma unroll
    for (int step = 0; step < 3; step++) {
        int first = min(max(row + step - 1, 0), view.rows - 1) * view.columns;
        if (task.settings.bloom > 0.0f)
            glows[step] = mix(post_load_cell(&view, view.cells, first + across.first),
                              post_load_cell(&view, view.cells, first + across.second), across.share);
    }
    float exposure = post_exposure(&task);
#pragma unroll
    for (int step = 0; step < POST_CELL; step++) {
        const post_between down = post_cells_around(POST_CELL + step, 3);
        int y = row * POST_CELL + step;
        vector3 light = vector_add_scaled(mix(glows[down.first], glows[down.second], down.share),
                                          post_light(pixels[step], false), exposure);
        if (y < view.from.rect.height)
            post_store(post_tone_covered(light, post_clean(pixels[step].alpha), TONE_MAP), pixels[step].alpha, TO,
                       view.to.color, plait_pixel_index(&view.to, x, y), post_dither(x, y));
    }
}

template <plait_format FROM, plait_format TO>
static auto finish_kernel(plait_tone_map tone_map)
{
    return tone_map == PLAIT_TONE_NEUTRAL    ? finish<FROM, TO, PLAIT_TONE_NEUTRAL>
           : tone_map == PLAIT_TONE_ACES     ? finish<FROM, TO, PLAIT_TONE_ACES>
           : tone_map == PLAIT_TONE_REINHARD ? finish<FROM, TO, PLAIT_TONE_REINHARD>
                                             : finish<FROM, TO, PLAIT_TONE_NONE>;
}

void launch_post(const post_task *task, void *queue)
{
    cudaStream_t stream = (cudaStream_t)queue;
    const plait_post_desc &settings = task->settings;
    plait_format format = task->views[0].to.format;
    int columns = 0;
    int rows = 0;
    for (int view = 0; view < task->view_count; view++) {
        columns = max_int(columns, task->views[view].columns);
        rows = max_int(rows, task->views[view].rows);
    }
    dim3 tiles(divide_up(columns * POST_CELL, POST_TILE_WIDTH), divide_up(rows, TILE_ROWS), task->view_count);
    int blur_columns = divide_up(columns, BLUR_THREADS);
    auto reduce_kernel = format == PLAIT_FORMAT_FLOAT ? reduce<PLAIT_FORMAT_FLOAT> : reduce<PLAIT_FORMAT_HALF>;
    if (settings.auto_exposure || settings.bloom > 0.0f)
        reduce_kernel<<<tiles, TILE_THREADS, 0, stream>>>(*task);
    if (settings.auto_exposure)
        meter<<<1, TILE_THREADS, 0, stream>>>(*task);
    if (settings.bloom > 0.0f) {
        blur_across<<<dim3(blur_columns, rows, tiles.z), BLUR_THREADS, 0, stream>>>(*task);
        blur_down<<<dim3(blur_columns, tiles.y, tiles.z), BLUR_THREADS, 0, stream>>>(*task);
    }
    auto kernel = format == PLAIT_FORMAT_BYTE ? finish_kernel<PLAIT_FORMAT_HALF, PLAIT_FORMAT_BYTE>(settings.tone_map)
                  : format == PLAIT_FORMAT_HALF
                      ? finish_kernel<PLAIT_FORMAT_HALF, PLAIT_FORMAT_HALF>(settings.tone_map)
                      : finish_kernel<PLAIT_FORMAT_FLOAT, PLAIT_FORMAT_FLOAT>(settings.tone_map);
    kernel<<<dim3(tiles.x, rows, tiles.z), POST_TILE_WIDTH, 0, stream>>>(*task);
}
