/* The CPU's loops. A row is taken in runs that stay in the first cache, and through several short loops, whose
 * iterations overlap where those of one long loop would wait on each other. */
#include "post/post.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

enum {
    RUN = 256,
    CHUNK = 32,
    RUN_CELLS = RUN / POST_CELL,
    MOST_COLUMNS = PLAIT_MAX_VIEW_SIZE / POST_CELL,
};

typedef float run_planes[4][RUN];

/* As post_clean: as unsigned bits, all that is negative or not finite lies above the largest half float. */
#define LARGEST_HALF_BITS 0x7bff

#ifdef __AVX512BW__
#define HALF_LANES 16
PLAIT_INLINE void load_halves(const uint64_t *pixels, run_planes planes, int x)
{
    /* Each channel's words, among those of 16 pixels. */
    const __m512i red_green = _mm512_set_epi16(61, 57, 53, 49, 45, 41, 37, 33, 29, 25, 21, 17, 13, 9, 5, 1, 60, 56, 52,
                                               48, 44, 40, 36, 32, 28, 24, 20, 16, 12, 8, 4, 0);
    UNROLL
    for (int twin = 0; twin < 2; twin++) {
        __m512i wanted = _mm512_add_epi16(red_green, _mm512_set1_epi16((short)(2 * twin)));
        __m512i halves = _mm512_permutex2var_epi16(_mm512_loadu_si512(pixels), wanted, _mm512_loadu_si512(pixels + 8));
        halves = _mm512_maskz_mov_epi16(_mm512_cmple_epu16_mask(halves, _mm512_set1_epi16(LARGEST_HALF_BITS)), halves);
        _mm512_store_ps(&planes[2 * twin][x], _mm512_cvtph_ps(_mm512_castsi512_si256(halves)));
        _mm512_store_ps(&planes[2 * twin + 1][x], _mm512_cvtph_ps(_mm512_extracti64x4_epi64(halves, 1)));
    }
}
#elif defined(__F16C__)
#define HALF_LANES 8
PLAIT_INLINE void load_halves(const uint64_t *pixels, run_planes planes, int x)
{
    const __m128i *pairs = (const __m128i *)pixels;
    __m256i even = _mm256_loadu2_m128i(pairs + 2, pairs);
    __m256i odd = _mm256_loadu2_m128i(pairs + 3, pairs + 1);
    __m256i low = _mm256_unpacklo_epi16(even, odd);
    __m256i high = _mm256_unpackhi_epi16(even, odd);
    const __m256i twins[2] = {_mm256_unpacklo_epi16(low, high), _mm256_unpackhi_epi16(low, high)};
    UNROLL
    for (int twin = 0; twin < 2; twin++) {
        __m256i halves = _mm256_permute4x64_epi64(twins[twin], 0xd8);
        halves = _mm256_and_si256(
            halves, _mm256_cmpeq_epi16(halves, _mm256_min_epu16(halves, _mm256_set1_epi16(LARGEST_HALF_BITS))));
        _mm256_store_ps(&planes[2 * twin][x], _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
        _mm256_store_ps(&planes[2 * twin + 1][x], _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
    }
}
#endif

/* `format` must be a constant. */
PLAIT_INLINE void load_colors(const void *color, plait_format format, size_t first, int count, run_planes planes)
{
    int done = 0;
#ifdef HALF_LANES
    for (; format == PLAIT_FORMAT_HALF && done + HALF_LANES <= count; done += HALF_LANES) {
        const uint64_t *pixels = (const uint64_t *)color + first + (size_t)done;
        __builtin_prefetch(pixels + RUN);
        __builtin_prefetch(pixels + RUN + HALF_LANES / 2);
        load_halves(pixels, planes, done);
    }
#endif
    VECTOR_LOOP
    for (int x = done; x < count; x++) {
        plait_pixel pixel = plait_decode_pixel((const uint32_t *)color + ((first + (size_t)x) << format), 0, format);
        planes[0][x] = post_clean(pixel.red);
        planes[1][x] = post_clean(pixel.green);
        planes[2][x] = post_clean(pixel.blue);
        planes[3][x] = pixel.alpha;
    }
}

/* Linear light and alpha. `spreads` must be a constant. */
PLAIT_INLINE void load_light(const plait_image *from, plait_rect run, bool spreads, run_planes planes)
{
    size_t first = plait_pixel_index(from, run.x, run.y);
    if (from->format == PLAIT_FORMAT_HALF)
        load_colors(from->color, PLAIT_FORMAT_HALF, first, run.width, planes);
    else
        load_colors(from->color, PLAIT_FORMAT_FLOAT, first, run.width, planes);
    for (int x = run.width; x % CHUNK; x++)
        for (int plane = 0; plane < 4; plane++)
            planes[plane][x] = planes[plane][run.width - 1];
    for (int left = 0; left < run.width; left += CHUNK) {
        /* Clean values order as their bits do, so this is negative if any is above white. */
        int room = 0;
        VECTOR_LOOP
        for (int x = left; x < left + CHUNK; x++)
            room |= (int)(plait_float_bits(1.0f) -
                          plait_float_bits(post_peak(vector_make(planes[0][x], planes[1][x], planes[2][x]))));
        for (int plane = 0; plane < 3; plane++) {
            float *values = &planes[plane][left];
            if (room < 0)
                for (int x = 0; x < CHUNK; x++)
                    values[x] = post_linear(values[x], spreads);
            else
                for (int x = 0; x < CHUNK; x++)
                    values[x] = fast_srgb_decode_to_white(values[x]);
        }
    }
}

static void add_light(const plait_image *from, plait_rect run, run_planes sums)
{
    _Alignas(64) run_planes planes;
    load_light(from, run, true, planes);
    VECTOR_LOOP
    for (int x = 0; x < (run.width + CHUNK - 1) / CHUNK * CHUNK; x++) {
        sums[0][x] += planes[0][x];
        sums[1][x] += planes[1][x];
        sums[2][x] += planes[2][x];
        sums[3][x] += post_cover(planes[3][x], vector_make(planes[0][x], planes[1][x], planes[2][x]));
    }
}

void SIMD_NAME(post_reduce_row)(const post_task *task, const post_view *view, int row)
{
    const plait_rect rect = view->from.rect;
    post_sums total = {0};
    for (int left = 0; left < rect.width; left += RUN) {
        _Alignas(64) run_planes sums = {{0}};
        int count = min_int(rect.width - left, RUN);
        for (int y = row * POST_CELL; y < (row + 1) * POST_CELL; y++)
            add_light(&view->from, (plait_rect){left, min_int(y, rect.height - 1), count, 1}, sums);
        float means[4][RUN_CELLS];
        for (int plane = 0; plane < 4; plane++) {
            for (size_t cell = 0; cell < RUN_CELLS; cell++) {
                const float *four = &sums[plane][POST_CELL * cell];
                means[plane][cell] = ((four[0] + four[1]) + (four[2] + four[3])) * (1.0f / (POST_CELL * POST_CELL));
            }
        }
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

/* `before` and `after` are the same distance from the middle. */
static void add_taps(float *restrict sums, const float *before, const float *after, float weight, int count)
{
    for (int index = 0; index < count; index++)
        sums[index] += weight * (before[index] + after[index]);
}

void SIMD_NAME(post_across_row)(const post_task *task, const post_view *shared, int row)
{
    const post_view view = *shared;
    const float exposure = post_exposure(task);
    float padded[3][MOST_COLUMNS + 2 * POST_MOST_RADIUS];
    int any = 0;
    VECTOR_LOOP
    for (int column = 0; column < view.columns; column++) {
        vector3 bright =
            post_bright(vector_scale(post_load_cell(&view, view.cells, row * view.columns + column), exposure));
        padded[0][POST_MOST_RADIUS + column] = bright.x;
        padded[1][POST_MOST_RADIUS + column] = bright.y;
        padded[2][POST_MOST_RADIUS + column] = bright.z;
        any |= post_peak(bright) > 0.0f;
    }
    for (int plane = 0; plane < 3; plane++) {
        float *middle = padded[plane] + POST_MOST_RADIUS;
        float *sums = view.across + ((size_t)plane * (size_t)view.rows + (size_t)row) * (size_t)view.columns;
        memset(sums, 0, (size_t)view.columns * sizeof *sums);
        for (int step = 0; any && step <= task->radius; step++) {
            middle[-step] = middle[0];
            middle[view.columns - 1 + step] = middle[view.columns - 1];
            add_taps(sums, middle - step, middle + step, task->weights[step] * (step ? 1.0f : 0.5f), view.columns);
        }
    }
}

void SIMD_NAME(post_down_row)(const post_task *task, const post_view *view, int row)
{
    size_t columns = (size_t)view->columns;
    for (size_t plane = 0; plane < 3; plane++) {
        const float *from = view->across + plane * (size_t)view->rows * columns;
        float *sums = view->cells + (plane * (size_t)view->rows + (size_t)row) * columns;
        memset(sums, 0, columns * sizeof *sums);
        for (int step = 0; step <= task->radius; step++)
            add_taps(sums, from + (size_t)max_int(row - step, 0) * columns,
                     from + (size_t)min_int(row + step, view->rows - 1) * columns,
                     task->settings.bloom * task->weights[step] * (step ? 1.0f : 0.5f), view->columns);
    }
}

/* Bilinearly, for a run that starts at a cell. */
static void enlarge_glow(const post_view *view, int left, int y, run_planes glow)
{
    const post_between down = post_cells_around(y, view->rows);
    const int first = left / POST_CELL;
    const int count = min_int(view->columns - first, RUN_CELLS);
    for (size_t plane = 0; plane < 3; plane++) {
        const float *cells = view->cells + plane * (size_t)view->rows * (size_t)view->columns + first;
        const float *above = cells + (size_t)down.first * (size_t)view->columns;
        const float *below = cells + (size_t)down.second * (size_t)view->columns;
        float mixed[RUN_CELLS + 2];
        for (int cell = 0; cell < count; cell++)
            mixed[cell + 1] = above[cell] + down.share * (below[cell] - above[cell]);
        const int outer[2] = {first > 0 ? -1 : 0, first + count < view->columns ? count : count - 1};
        for (int side = 0; side < 2; side++)
            mixed[side ? count + 1 : 0] = above[outer[side]] + down.share * (below[outer[side]] - above[outer[side]]);
        for (int cell = 0; cell < count; cell++) {
            UNROLL
            for (int x = 0; x < POST_CELL; x++) {
                const post_between across = post_cells_around(POST_CELL + x, 3);
                glow[plane][POST_CELL * cell + x] =
                    mixed[cell + across.first] +
                    across.share * (mixed[cell + across.second] - mixed[cell + across.first]);
            }
        }
    }
}

/* `tone_map` must be a constant. */
PLAIT_INLINE void expose(run_planes planes, run_planes glow, int count, float exposure, plait_tone_map tone_map)
{
    VECTOR_LOOP
    for (int x = 0; x < count; x++) {
        vector3 light = post_tone(vector_add_scaled(vector_make(glow[0][x], glow[1][x], glow[2][x]),
                                                    vector_make(planes[0][x], planes[1][x], planes[2][x]), exposure),
                                  tone_map);
        planes[0][x] = light.x;
        planes[1][x] = light.y;
        planes[2][x] = light.z;
    }
}

/* `format` must be a constant. */
PLAIT_INLINE void store_colors(const plait_image *to, plait_format format, plait_rect run, run_planes planes)
{
    void *color = to->color;
    size_t first = plait_pixel_index(to, run.x, run.y);
    VECTOR_LOOP
    for (int x = 0; x < run.width; x++)
        post_store(vector_make(planes[0][x], planes[1][x], planes[2][x]), planes[3][x], format, color,
                   first + (size_t)x, post_dither(run.x + x, run.y));
}

static void finish_run(const post_task *task, const post_view *view, plait_rect run, run_planes glow)
{
    const plait_tone_map tone_map = task->settings.tone_map;
    const float exposure = post_exposure(task);
    _Alignas(64) run_planes planes;
    load_light(&view->from, run, false, planes);
    if (tone_map == PLAIT_TONE_NEUTRAL)
        expose(planes, glow, run.width, exposure, PLAIT_TONE_NEUTRAL);
    else if (tone_map == PLAIT_TONE_ACES)
        expose(planes, glow, run.width, exposure, PLAIT_TONE_ACES);
    else if (tone_map == PLAIT_TONE_REINHARD)
        expose(planes, glow, run.width, exposure, PLAIT_TONE_REINHARD);
    else
        expose(planes, glow, run.width, exposure, PLAIT_TONE_NONE);
    if (view->to.format == PLAIT_FORMAT_BYTE)
        store_colors(&view->to, PLAIT_FORMAT_BYTE, run, planes);
    else if (view->to.format == PLAIT_FORMAT_HALF)
        store_colors(&view->to, PLAIT_FORMAT_HALF, run, planes);
    else
        store_colors(&view->to, PLAIT_FORMAT_FLOAT, run, planes);
}

void SIMD_NAME(post_finish_row)(const post_task *task, const post_view *view, int row)
{
    const plait_rect rect = view->from.rect;
    _Alignas(64) run_planes glow = {{0}};
    for (int y = row * POST_CELL; y < min_int((row + 1) * POST_CELL, rect.height); y++)
        for (int left = 0; left < rect.width; left += RUN) {
            if (task->settings.bloom > 0.0f)
                enlarge_glow(view, left, y, glow);
            finish_run(task, view, (plait_rect){left, y, min_int(rect.width - left, RUN), 1}, glow);
        }
}
