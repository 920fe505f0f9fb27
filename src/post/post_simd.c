/* The CPU's loops. A row is taken in runs that stay in the first cache, and through several short loops, whose
 * iterations overlap where those of one long loop would wait on each other. */
#include "post/post_cpu.h"

#include "post/post_lanes.h"

#include <string.h>

enum {
    RUN = 256,
    CHUNK = 16,
    RUN_CELLS = RUN / POST_CELL,
};

typedef float run_planes[4][RUN];

/* From 0 to 1, as the straight part and what the curve adds to it. A high exposure brings any grey near white, so the
 * error is small relative to the value: 0.05%. */
PLAIT_INLINE float decode_to_white(float encoded)
{
    float over = at_least(encoded - 0.0396f, 0.0f);
    float curve = 0.58864739f + over * (0.65090755f + over * (-0.33734060f + over * 0.11020558f));
    return encoded * (1.0f / 12.92f) + over * over * curve;
}

/* `plain` says that all of the chunk lies from 0 to 1. `spreads` must be a constant. */
PLAIT_INLINE void decode_chunk(run_planes planes, int left, bool plain, bool spreads)
{
    if (__builtin_expect(plain, true)) {
        VECTOR_LOOP
        for (int x = 0; x < CHUNK; x++) {
            UNROLL
            for (int plane = 0; plane < 3; plane++)
                planes[plane][left + x] = decode_to_white(planes[plane][left + x]);
        }
        return;
    }
    VECTOR_LOOP
    for (int x = left; x < left + CHUNK; x++) {
        UNROLL
        for (int plane = 0; plane < 3; plane++)
            planes[plane][x] = post_linear(post_clean(planes[plane][x]), spreads);
        planes[3][x] = at_most(post_clean(planes[3][x]), 1.0f);
    }
}

/* `format` must be a constant. */
PLAIT_INLINE void load_colors(const void *color, plait_format format, size_t first, int done, int count,
                              run_planes planes)
{
    VECTOR_LOOP
    for (int x = done; x < count; x++) {
        plait_pixel pixel = plait_decode_pixel((const uint32_t *)color + ((first + (size_t)x) << format), 0, format);
        planes[0][x] = pixel.red;
        planes[1][x] = pixel.green;
        planes[2][x] = pixel.blue;
        planes[3][x] = pixel.alpha;
    }
}

/* Linear light, and alpha from 0 to 1. The last pixel fills its chunk. `spreads` must be a constant. */
PLAIT_INLINE void load_light(const plait_image *from, plait_rect run, bool spreads, run_planes planes)
{
    size_t first = plait_pixel_index(from, run.x, run.y);
    int left = 0;
#ifdef WIDE
    const uint64_t *pixels = (const uint64_t *)from->color + first;
    for (int end = from->format == PLAIT_FORMAT_HALF ? run.width : 0; left + CHUNK <= end; left += CHUNK) {
        /* The next row of cells, to the second cache. */
        __builtin_prefetch(pixels + (ptrdiff_t)POST_CELL * from->pitch + left, 0, 2);
        __builtin_prefetch(pixels + (ptrdiff_t)POST_CELL * from->pitch + left + CHUNK / 2, 0, 2);
        bool plain = true;
        UNROLL
        for (int x = 0; x < CHUNK; x += POST_LANES)
            plain &= load_halves(pixels + left + x, &planes[0][left + x], RUN);
        decode_chunk(planes, left, plain, spreads);
    }
#endif
    if (from->format == PLAIT_FORMAT_HALF)
        load_colors(from->color, PLAIT_FORMAT_HALF, first, left, run.width, planes);
    else
        load_colors(from->color, PLAIT_FORMAT_FLOAT, first, left, run.width, planes);
    for (int x = run.width; x % CHUNK; x++)
        for (int plane = 0; plane < 4; plane++)
            planes[plane][x] = planes[plane][run.width - 1];
    for (; left < run.width; left += CHUNK) {
        /* Values from 0 up order as their bits do. */
        uint32_t signs = 0;
        VECTOR_LOOP
        for (int x = left; x < left + CHUNK; x++) {
            UNROLL
            for (int plane = 0; plane < 4; plane++)
                signs |=
                    plait_float_bits(planes[plane][x]) | (plait_float_bits(1.0f) - plait_float_bits(planes[plane][x]));
        }
        decode_chunk(planes, left, !(signs >> 31), spreads);
    }
}

/* Light and cover, summed down each column of a row of cells. */
static void sum_columns(const plait_image *from, int left, int row, int count, run_planes sums)
{
    _Alignas(64) run_planes lines[POST_CELL];
    for (int y = 0; y < POST_CELL; y++)
        load_light(from, (plait_rect){left, min_int(row * POST_CELL + y, from->rect.height - 1), count, 1}, true,
                   lines[y]);
    const int end = divide_up(count, CHUNK) * CHUNK;
    VECTOR_LOOP
    for (int x = 0; x < end; x++) {
        vector3 sum = vector_fill(-0.0f);
        float cover = -0.0f;
        UNROLL
        for (int y = 0; y < POST_CELL; y++) {
            vector3 light = vector_make(lines[y][0][x], lines[y][1][x], lines[y][2][x]);
            sum = vector_add(sum, light);
            cover += post_clean_cover(lines[y][3][x], light);
        }
        sums[0][x] = sum.x;
        sums[1][x] = sum.y;
        sums[2][x] = sum.z;
        sums[3][x] = cover;
    }
}

void SIMD_NAME(post_reduce_row)(const post_task *task, const post_view *view, int row, post_glow *glow)
{
    (void)glow;
    const plait_rect rect = view->from.rect;
    post_sums total = {0};
    _Alignas(64) run_planes sums = {{0}};
    for (int left = 0; left < rect.width; left += RUN) {
        int count = min_int(rect.width - left, RUN);
        sum_columns(&view->from, left, row, count, sums);
        float means[4][RUN_CELLS];
        for (int plane = 0; plane < 4; plane++)
            for (size_t cell = 0; cell < RUN_CELLS; cell += POST_LANES)
                add_fours(&sums[plane][POST_CELL * cell], 1.0f / (POST_CELL * POST_CELL), &means[plane][cell]);
        const int cells = divide_up(count, POST_CELL);
        for (size_t plane = 0; plane < 3; plane++)
            memcpy(&view->cells[(plane * (size_t)view->rows + (size_t)row) * (size_t)view->columns +
                                (size_t)left / POST_CELL],
                   means[plane], (size_t)cells * sizeof(float));
        float luminances[RUN_CELLS];
        VECTOR_LOOP
        for (int cell = 0; cell < RUN_CELLS; cell++)
            luminances[cell] = post_luminance(vector_make(means[0][cell], means[1][cell], means[2][cell]));
        float luminance = 0.0f;
        float cover = 0.0f;
        _Pragma("omp simd reduction(+:luminance, cover)") for (int cell = 0; cell < cells; cell++)
        {
            luminance += luminances[cell];
            cover += means[3][cell];
        }
        total.luminance += luminance;
        total.cover += cover;
    }
    task->sums[view->first_sums + row] = total;
}

/* Along a row, for a run that starts at a cell. */
static void enlarge(const float *restrict cells, int count, float *restrict pixels)
{
    for (int cell = 0; cell < count; cell++) {
        UNROLL
        for (int x = 0; x < POST_CELL; x++) {
            const post_between across = post_cells_around(POST_CELL + x, 3);
            const float *near = cells + cell - 1;
            pixels[POST_CELL * cell + x] =
                near[across.first] + across.share * (near[across.second] - near[across.first]);
        }
    }
}

/* A run's glow at the centres of the cells above it, and what it gains down to those below. */
typedef struct run_glow {
    _Alignas(64) float above[3][RUN];
    float gain[3][RUN];
} run_glow;

static void enlarge_glow(const float *above, const float *below, ptrdiff_t pitch, int count, run_glow *glow)
{
    for (int plane = 0; plane < 3; plane++) {
        float gains[RUN_CELLS + 2];
        for (int cell = -1; cell <= count; cell++)
            gains[cell + 1] = below[plane * pitch + cell] - above[plane * pitch + cell];
        enlarge(above + plane * pitch, count, glow->above[plane]);
        enlarge(gains + 1, count, glow->gain[plane]);
    }
}

/* `tone_map` and `is_opaque` must be constants. */
PLAIT_INLINE void expose_as(run_planes planes, const run_glow *glow, plait_rect run, float exposure,
                            plait_tone_map tone_map, bool is_opaque)
{
    const float share = post_cells_around(run.y, 1).share;
    VECTOR_LOOP
    for (int x = 0; x < run.width; x++) {
        vector3 added = vector_add_scaled(vector_make(glow->above[0][x], glow->above[1][x], glow->above[2][x]),
                                          vector_make(glow->gain[0][x], glow->gain[1][x], glow->gain[2][x]), share);
        vector3 light = vector_add_scaled(added, vector_make(planes[0][x], planes[1][x], planes[2][x]), exposure);
        light = is_opaque ? post_tone(light, tone_map) : post_tone_covered(light, planes[3][x], tone_map);
        planes[0][x] = light.x;
        planes[1][x] = light.y;
        planes[2][x] = light.z;
    }
}

/* `tone_map` must be a constant. */
PLAIT_INLINE void expose(run_planes planes, const run_glow *glow, plait_rect run, float exposure,
                         plait_tone_map tone_map)
{
    uint32_t differences = 0;
    for (int x = 0; x < run.width; x++)
        differences |= plait_float_bits(planes[3][x]) ^ plait_float_bits(1.0f);
    if (differences)
        expose_as(planes, glow, run, exposure, tone_map, false);
    else
        expose_as(planes, glow, run, exposure, tone_map, true);
}

/* `format` must be a constant. */
PLAIT_INLINE void store_colors(const plait_image *to, plait_format format, plait_rect run, run_planes planes)
{
    void *color = to->color;
    size_t first = plait_pixel_index(to, run.x, run.y);
    int done = 0;
#ifdef WIDE
    post_words phases;
    for (int lane = 0; lane < POST_LANES; lane++)
        phases[lane] = (uint32_t)lane * POST_DITHER_ACROSS;
    phases += (uint32_t)run.x * POST_DITHER_ACROSS + (uint32_t)run.y * POST_DITHER_DOWN;
    for (; format == PLAIT_FORMAT_BYTE && done + POST_LANES <= run.width; done += POST_LANES) {
        store_bytes(&planes[0][done], RUN, phases, (uint32_t *)color + first + done);
        phases += POST_LANES * POST_DITHER_ACROSS;
    }
#endif
    VECTOR_LOOP
    for (int x = done; x < run.width; x++)
        post_store(vector_make(planes[0][x], planes[1][x], planes[2][x]), planes[3][x], format, color,
                   first + (size_t)x, post_dither(run.x + x, run.y));
}

static void finish_run(const post_task *task, const post_view *view, plait_rect run, const run_glow *glow)
{
    const plait_tone_map tone_map = task->settings.tone_map;
    const float exposure = post_exposure(task);
    _Alignas(64) run_planes planes;
    load_light(&view->from, run, false, planes);
    if (tone_map == PLAIT_TONE_NEUTRAL)
        expose(planes, glow, run, exposure, PLAIT_TONE_NEUTRAL);
    else if (tone_map == PLAIT_TONE_ACES)
        expose(planes, glow, run, exposure, PLAIT_TONE_ACES);
    else if (tone_map == PLAIT_TONE_REINHARD)
        expose(planes, glow, run, exposure, PLAIT_TONE_REINHARD);
    else
        expose(planes, glow, run, exposure, PLAIT_TONE_NONE);
    if (view->to.format == PLAIT_FORMAT_BYTE)
        store_colors(&view->to, PLAIT_FORMAT_BYTE, run, planes);
    else if (view->to.format == PLAIT_FORMAT_HALF)
        store_colors(&view->to, PLAIT_FORMAT_HALF, run, planes);
    else
        store_colors(&view->to, PLAIT_FORMAT_FLOAT, run, planes);
}

void SIMD_NAME(post_finish_row)(const post_task *task, const post_view *view, int row, post_glow *glow)
{
    const plait_rect rect = view->from.rect;
    const int top = max_int(row * POST_CELL - POST_CELL / 2, 0);
    const int end = min_int(row * POST_CELL + POST_CELL / 2, rect.height);
    const post_between down = post_cells_around(top, view->rows);
    const bool blooms = task->settings.bloom > 0.0f;
    const float *above = blooms ? SIMD_NAME(post_glow_row)(task, view, down.first, glow) : NULL;
    const float *below = blooms ? SIMD_NAME(post_glow_row)(task, view, down.second, glow) : NULL;
    run_glow enlarged;
    if (!blooms)
        memset(&enlarged, 0, sizeof enlarged);
    for (int left = 0; left < rect.width; left += RUN) {
        const int count = min_int(rect.width - left, RUN);
        if (blooms)
            enlarge_glow(above + left / POST_CELL, below + left / POST_CELL, glow->pitch, divide_up(count, POST_CELL),
                         &enlarged);
        for (int y = top; y < end; y++)
            finish_run(task, view, (plait_rect){left, y, count, 1}, &enlarged);
    }
}
