/* Turns a tile's sums into pixels, a strip of blocks at a time. Only blocks that were drawn on are worked out.
 *
 * Particles leave most of a layer empty, so memory bounds this. A large layer is written past the caches: it would not
 * stay in them, and ordinary stores would first read all that they replace. No fence follows, since a thread
 * tells others that it is done by a locked instruction, which is one. */
#include "renderers/particles/particle_lanes.h"
#include "renderers/particles/particle_sums.h"

enum {
    STRIP_PIXELS = BLOCK * PLAIT_TILE,
    LEAST_STREAMED_PIXELS = 1 << 17, /* two eyes of these outgrow a core's own cache */
};

/* Room for any format. */
typedef struct __attribute__((aligned(64))) strip_pixels {
    uint32_t color[4 * STRIP_PIXELS];
    uint32_t depth[STRIP_PIXELS];
} strip_pixels;

typedef struct __attribute__((aligned(64))) block_pixels {
    float channels[5][BLOCK_PIXELS];
} block_pixels;

PLAIT_INLINE void take_in_specks(tile_sums *sums, int index)
{
    const float *corner = sums->specks[index / STRIPS * BLOCK * SPECK_PITCH + index % STRIPS * BLOCK];
    uint32_t any = 0;
    KEEP_LOOP
    for (size_t word = 0; word < (size_t)BLOCK * CHANNELS; word++) {
        UNROLL
        for (size_t row = 0; row < BLOCK; row++)
            any |= plait_float_bits(corner[row * SPECK_PITCH * CHANNELS + word]);
    }
    if (!any)
        return;
    _Alignas(64) float planes[CHANNELS][BLOCK_PIXELS];
    UNROLL
    for (size_t first = 0; first < BLOCK_PIXELS; first += EIGHT) {
        const lane_word *pixels[EIGHT];
        UNROLL
        for (size_t pixel = first; pixel < first + EIGHT; pixel++)
            pixels[pixel - first] = corner + (pixel / BLOCK * SPECK_PITCH + pixel % BLOCK) * CHANNELS;
        items_to_planes(pixels, 0, &planes[0][first], BLOCK_PIXELS);
    }
    begin_blocks(sums, 1ull << index);
    block_sums *block = &sums->blocks[index];
    SIMD_LOOP
    for (int pixel = 0; pixel < BLOCK_PIXELS; pixel++) {
        block->red[pixel] += planes[0][pixel];
        block->green[pixel] += planes[1][pixel];
        block->blue[pixel] += planes[2][pixel];
        block->depth[pixel] += planes[3][pixel];
    }
}

PLAIT_INLINE void finish_block(const float depths[2], const block_sums *restrict block, bool adds,
                               block_pixels *restrict result)
{
    VECTOR_LOOP
    for (int index = 0; index < BLOCK_PIXELS; index++) {
        plait_pixel pixel =
            particle_finish(depths, vector_make(block->red[index], block->green[index], block->blue[index]),
                            block->transmittance[index], block->depth[index], adds);
        result->channels[0][index] = pixel.red;
        result->channels[1][index] = pixel.green;
        result->channels[2][index] = pixel.blue;
        result->channels[3][index] = pixel.alpha;
        result->channels[4][index] = pixel.depth;
    }
}

#ifdef SIMD_USES_AVX2
/* As plait_write_pixel, for two rows of a block. */
PLAIT_INLINE void pack_halves(const block_pixels *pixels, int first, uint64_t *color, uint16_t *depth)
{
    __m128i halves[5];
    UNROLL
    for (int channel = 0; channel < 5; channel++) {
        __m256 values = _mm256_max_ps(_mm256_load_ps(&pixels->channels[channel][first]), _mm256_setzero_ps());
        halves[channel] = nearest_halves(_mm256_min_ps(values, _mm256_set1_ps(channel == 3 ? 1.0f : PLAIT_HALF_MAX)));
    }
    __m128i any = _mm_or_si128(_mm_or_si128(halves[0], halves[1]), _mm_or_si128(halves[2], halves[3]));
    __m128i depths = _mm_andnot_si128(_mm_cmpeq_epi16(any, _mm_setzero_si128()), halves[4]);
    const __m128i red_green[2] = {_mm_unpacklo_epi16(halves[0], halves[1]), _mm_unpackhi_epi16(halves[0], halves[1])};
    const __m128i blue_alpha[2] = {_mm_unpacklo_epi16(halves[2], halves[3]), _mm_unpackhi_epi16(halves[2], halves[3])};
    UNROLL
    for (size_t row = 0; row < 2; row++) {
        __m128i *pairs = (__m128i *)(color + row * PLAIT_TILE);
        pairs[0] = _mm_unpacklo_epi32(red_green[row], blue_alpha[row]);
        pairs[1] = _mm_unpackhi_epi32(red_green[row], blue_alpha[row]);
        _mm_storeu_si64(depth + row * PLAIT_TILE, row ? _mm_unpackhi_epi64(depths, depths) : depths);
    }
}
#endif

/* `format` must be a constant. */
PLAIT_INLINE void pack_block(const block_pixels *pixels, size_t left, plait_format format, strip_pixels *strip)
{
#ifdef SIMD_USES_AVX2
    if (format == PLAIT_FORMAT_HALF) {
        UNROLL
        for (int row = 0; row < BLOCK; row += 2) {
            size_t first = (size_t)row * PLAIT_TILE + left;
            pack_halves(pixels, row * BLOCK, (uint64_t *)strip->color + first, (uint16_t *)strip->depth + first);
        }
        return;
    }
#endif
    const float(*channels)[BLOCK_PIXELS] = pixels->channels;
    _Alignas(64) char color[BLOCK_PIXELS * 16];
    _Alignas(64) char depth[BLOCK_PIXELS * 4];
    VECTOR_LOOP
    for (size_t index = 0; index < BLOCK_PIXELS; index++)
        plait_write_pixel(color, depth, format, index,
                          (plait_pixel){channels[0][index], channels[1][index], channels[2][index], channels[3][index],
                                        channels[4][index]});
    const size_t sizes[2] = {plait_color_bytes(format), plait_depth_bytes(format)};
    UNROLL
    for (size_t row = 0; row < BLOCK; row++) {
        memcpy((char *)strip->color + (row * PLAIT_TILE + left) * sizes[0], color + row * BLOCK * sizes[0],
               BLOCK * sizes[0]);
        memcpy((char *)strip->depth + (row * PLAIT_TILE + left) * sizes[1], depth + row * BLOCK * sizes[1],
               BLOCK * sizes[1]);
    }
}

/* Whether its rows are whole cache lines of a large layer. */
static bool is_streamed(const splat_tile *tile)
{
    plait_image part = image_part(*tile->image, tile->area);
    return rect_area(tile->image->rect) >= LEAST_STREAMED_PIXELS && tile->area.width == PLAIT_TILE &&
           part.pitch % PLAIT_TILE == 0 && ((uintptr_t)part.color | (uintptr_t)part.depth) % 64 == 0;
}

#ifdef SIMD_USES_AVX2
/* A tile's rows of one plane, from rows that have no gaps between them, or from nothing. */
PLAIT_INLINE void stream_rows(void *to, size_t pitch, const __m256i *from, size_t bytes, int rows)
{
    for (size_t row = 0; row < (size_t)rows; row++) {
        __m256i *line = (__m256i *)((char *)to + row * pitch * bytes);
        UNROLL
        for (size_t index = 0; index < PLAIT_TILE * bytes / sizeof *line; index++)
            _mm256_stream_si256(line + index, from ? *from++ : _mm256_setzero_si256());
    }
}
#endif

/* As image_copy_rect. */
PLAIT_INLINE void write_rect(const plait_image *to, const plait_image *from, plait_rect rect, bool streams)
{
#ifdef SIMD_USES_AVX2
    if (streams) {
        plait_image target = image_part(*to, rect);
        plait_image source = from ? image_part(*from, rect) : (plait_image){0};
        stream_rows(target.color, (size_t)to->pitch, source.color, plait_color_bytes(to->format), rect.height);
        stream_rows(target.depth, (size_t)to->pitch, source.depth, plait_depth_bytes(to->format), rect.height);
        return;
    }
#endif
    (void)streams;
    image_copy_rect(to, from, rect);
}

/* `format` must be a constant. */
PLAIT_INLINE void store_strips(const particle_instance *instance, const splat_tile *tile, tile_sums *sums,
                               plait_format format)
{
    const bool streams = is_streamed(tile);
    const float depths[2] = {instance->depths[0], instance->depths[1]};
    plait_image image = *tile->image;
    image.format = format;
    if (!sums->drawn && !sums->has_specks) {
        write_rect(&image, NULL, tile->area, streams);
        return;
    }
    for (int number = 0; number < STRIPS; number++) {
        plait_rect whole = {tile->area.x & -PLAIT_TILE, (tile->area.y & -PLAIT_TILE) + number * BLOCK, PLAIT_TILE,
                            BLOCK};
        plait_rect rect = rect_intersect(whole, tile->area);
        if (rect_is_empty(rect))
            continue;
        for (int column = 0; sums->has_specks && column < STRIPS; column++)
            take_in_specks(sums, number * STRIPS + column);
        uint32_t drawn = (uint32_t)(sums->drawn >> number * STRIPS) % (1u << STRIPS);
        if (!drawn) {
            write_rect(&image, NULL, rect, streams);
            continue;
        }
        block_pixels pixels[STRIPS];
        const block_sums *blocks = &sums->blocks[(size_t)number * STRIPS];
        for (uint32_t left = drawn; left; left &= left - 1) {
            if (instance->system.adds)
                finish_block(depths, &blocks[lowest_bit(left)], true, &pixels[lowest_bit(left)]);
            else
                finish_block(depths, &blocks[lowest_bit(left)], false, &pixels[lowest_bit(left)]);
        }
        strip_pixels strip;
        const plait_image packed = {strip.color, strip.depth, PLAIT_TILE, format, whole};
        fill_rows((char *)strip.color, 0, NULL, 0, STRIP_PIXELS * plait_color_bytes(format), 1);
        fill_rows((char *)strip.depth, 0, NULL, 0, STRIP_PIXELS * plait_depth_bytes(format), 1);
        for (; drawn; drawn &= drawn - 1)
            pack_block(&pixels[lowest_bit(drawn)], (size_t)lowest_bit(drawn) * BLOCK, format, &strip);
        write_rect(&image, &packed, rect, streams);
    }
}

void SIMD_NAME(particle_store_tile)(const particle_instance *instance, const splat_tile *tile, tile_sums *sums)
{
    if (tile->image->format == PLAIT_FORMAT_BYTE)
        store_strips(instance, tile, sums, PLAIT_FORMAT_BYTE);
    else if (tile->image->format == PLAIT_FORMAT_HALF)
        store_strips(instance, tile, sums, PLAIT_FORMAT_HALF);
    else
        store_strips(instance, tile, sums, PLAIT_FORMAT_FLOAT);
}
