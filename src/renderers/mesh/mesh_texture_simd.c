/* Texture filtering for a batch. Gathers are slow, so where a pixel's two texels of a row are neighbours, one plain
 * load takes both, and the mixing is done in 16-bit lanes. The result is that of mesh_sample_at to the bit. */
#include "renderers/mesh/mesh_gather_loops.h"

#include "renderers/mesh/mesh_batch.h"

typedef uint32_t word_array[MESH_BATCH_ROOM];

/* As many texels as fit, each as two channels to a lane. */
typedef uint32_t texel_words __attribute__((vector_size(4 * MESH_LANES)));
typedef uint16_t texel_halves __attribute__((vector_size(4 * MESH_LANES)));

PLAIT_INLINE mesh_footprint get_footprint(const mesh_lane_array *arrays, int index)
{
    return (mesh_footprint){arrays[0][index], arrays[1][index], arrays[2][index],
                            arrays[3][index], arrays[4][index], arrays[5][index]};
}

PLAIT_INLINE void put_texel(mesh_lane_array *texels, int index, mesh_color texel)
{
    mesh_put_vector(texels, index, texel.rgb);
    texels[3][index] = texel.alpha;
}

/* A macro, because passing a wide vector has no fixed convention without AVX. */
#define MIX(a, b, share) (((a) * (256 - (share)) + (b) * (share) + 128) >> 8)
#define LOAD(type, words)                                                                                              \
    ({                                                                                                                 \
        type loaded;                                                                                                   \
        memcpy(&loaded, words, sizeof loaded);                                                                         \
        loaded;                                                                                                        \
    })

/* Where a batch's texels lie in one level. Each share stands in both halves of its word. */
typedef struct texel_places {
    _Alignas(64) word_array tops;
    word_array bottoms;
    word_array across;
    word_array down;
} texel_places;

/* Returns false if a pixel's two texels of a row are not neighbours. */
static bool locate_anywhere(mesh_sampler sampler, const mesh_lane_array *places, const int *levels, int coarser,
                            int count, texel_places *restrict found)
{
    int apart = 0;
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        int level = (levels[index] >> 8) + coarser;
        int width = max_int(sampler.width >> level, 1);
        mesh_texel_pair x = mesh_pair_at(places[0][index], width, sampler.wrap_u, false);
        mesh_texel_pair y = mesh_pair_at(places[1][index], max_int(sampler.height >> level, 1), sampler.wrap_v, false);
        int first = sampler.offsets[level] + x.first;
        apart |= x.second - x.first - 1;
        found->tops[index] = (uint32_t)(first + y.first * width);
        found->bottoms[index] = (uint32_t)(first + y.second * width);
        found->across[index] = x.share << 16 | x.share;
        found->down[index] = y.share << 16 | y.share;
    }
    return !apart;
}

/* The same for one level. Returns false if a pixel touches its edge. */
static bool locate_inside(mesh_sampler sampler, const mesh_lane_array *places, int level, int count,
                          texel_places *restrict found)
{
    const int width = max_int(sampler.width >> level, 1);
    const int height = max_int(sampler.height >> level, 1);
    const int corner = sampler.offsets[level] - width - 1;
    int outside = 0;
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        int x = mesh_pair_place(places[0][index], width);
        int y = mesh_pair_place(places[1][index], height);
        outside |= (x - 256) | (y - 256) | (256 * width - 1 - x) | (256 * height - 1 - y);
        found->tops[index] = (uint32_t)(corner + (y >> 8) * width + (x >> 8));
        found->bottoms[index] = found->tops[index] + (uint32_t)width;
        found->across[index] = (uint32_t)(x & 255) << 16 | (uint32_t)(x & 255);
        found->down[index] = (uint32_t)(y & 255) << 16 | (uint32_t)(y & 255);
    }
    return outside >= 0;
}

/* Puts each pixel's bilinear sample in `mixed`; or, given `levels`, mixes it with the finer one that is there. */
PLAIT_INLINE void mix_level(const uint32_t *texels, const texel_places *found, const int *levels, int count,
                            word_array mixed[2])
{
    for (int first = 0; first < count; first += MESH_LANES) {
        texel_words lefts[2];
        texel_words rights[2];
        UNROLL
        for (int row = 0; row < 2; row++) {
            typedef uint64_t texel_pairs __attribute__((vector_size(4 * MESH_LANES)));
            const uint32_t *at = (row ? found->bottoms : found->tops) + first;
#define PAIR(lane) LOAD(uint64_t, texels + at[lane])
            texel_words low = (texel_words)(texel_pairs){PAIR(0), PAIR(1), PAIR(4), PAIR(5)};
            texel_words high = (texel_words)(texel_pairs){PAIR(2), PAIR(3), PAIR(6), PAIR(7)};
            lefts[row] = __builtin_shufflevector(low, high, 0, 2, 8, 10, 4, 6, 12, 14);
            rights[row] = __builtin_shufflevector(low, high, 1, 3, 9, 11, 5, 7, 13, 15);
        }
        texel_halves across = LOAD(texel_halves, found->across + first);
        texel_halves down = LOAD(texel_halves, found->down + first);
        texel_words deeper = levels ? LOAD(texel_words, levels + first) & 255 : (texel_words){0};
        UNROLL
        for (int half = 0; half < 2; half++) {
#define CHANNELS(words) ((texel_halves)(words) >> 8 * half & 255)
            texel_halves top = MIX(CHANNELS(lefts[0]), CHANNELS(rights[0]), across);
            texel_halves bottom = MIX(CHANNELS(lefts[1]), CHANNELS(rights[1]), across);
            texel_halves sample = MIX(top, bottom, down);
            if (levels)
                sample = MIX(LOAD(texel_halves, mixed[half] + first), sample, (texel_halves)(deeper << 16 | deeper));
            memcpy(mixed[half] + first, &sample, sizeof sample);
        }
    }
}

/* mesh_sample_place for a map that is not transformed, and repeats. */
PLAIT_INLINE vector3 plain_place(mesh_sampler sampler, mesh_footprint at)
{
    float width = (float)sampler.width * (float)sampler.width * sampler.sharpness;
    float height = (float)sampler.height * (float)sampler.height * sampler.sharpness;
    return vector_make(held_within(at.u - floorf(at.u), 0.0f, 1.0f), held_within(at.v - floorf(at.v), 0.0f, 1.0f),
                       at_least(at.u_x * at.u_x * width + at.v_x * at.v_x * height,
                                at.u_y * at.u_y * width + at.v_y * at.v_y * height));
}

/* Returns whether the texture is minified anywhere. `plain` must be a constant. */
PLAIT_INLINE bool find_places(mesh_sampler sampler, const mesh_lane_array *footprints, int used, int count, bool plain,
                              mesh_lane_array *places)
{
    VECTOR_LOOP
    for (int index = 0; index < count; index++) {
        mesh_footprint at = get_footprint(footprints, index);
        mesh_put_vector(places, index, plain ? plain_place(sampler, at) : mesh_sample_place(sampler, at));
    }
    /* The stale lanes must not spoil a quick path. */
    for (int index = used; index < count; index++)
        mesh_put_vector(places, index, mesh_get_vector(places, 0));
    int minified = 0;
    VECTOR_LOOP
    for (int index = 0; index < count; index++)
        minified |= places[2][index] > 1.0f;
    return minified;
}

static bool is_plain(const mesh_map *map)
{
    const float(*rows)[3] = map->transform;
    return map->wrap[0] == MESH_REPEAT && map->wrap[1] == MESH_REPEAT && rows[0][0] == 1.0f && rows[0][1] == 0.0f &&
           rows[0][2] == 0.0f && rows[1][0] == 0.0f && rows[1][1] == 1.0f && rows[1][2] == 0.0f;
}

static bool filter_pairs(mesh_sampler sampler, const mesh_lane_array *places, bool minified, int count,
                         word_array mixed[2])
{
    _Alignas(64) int levels[MESH_BATCH_ROOM];
    texel_places found;
    int any = 0;
    int all = minified ? -1 : 0;
    if (minified) {
        VECTOR_LOOP
        for (int index = 0; index < count; index++) {
            levels[index] = mesh_level_for(sampler, places[2][index]);
            any |= levels[index];
            all &= levels[index];
        }
    }
    for (int coarser = 0; coarser <= ((any & 255) != 0); coarser++) {
        if (any >> 8 == all >> 8 ? !locate_inside(sampler, places, (all >> 8) + coarser, count, &found)
                                 : !locate_anywhere(sampler, places, levels, coarser, count, &found))
            return false;
        if (coarser)
            mix_level(sampler.texels, &found, levels, count, mixed);
        else
            mix_level(sampler.texels, &found, NULL, count, mixed);
    }
    return true;
}

void SIMD_NAME(mesh_sample_batch)(const mesh_pass *pass, const mesh_batch *batch, const mesh_map *map, int count,
                                  mesh_lane_array *texels)
{
    const mesh_sampler sampler = mesh_sampler_for(map, batch->draw->textures, batch->draw->texels, pass->sharpness);
    const mesh_lane_array *footprints = batch->footprints[map->uv_set];
    _Alignas(64) mesh_lane_array places[3];
    _Alignas(64) word_array mixed[2];
    count = max_int(count & -MESH_ROW_ALIGNMENT, MESH_ROW_ALIGNMENT);
    bool minified = is_plain(map) ? find_places(sampler, footprints, batch->count, count, true, places)
                                  : find_places(sampler, footprints, batch->count, count, false, places);
    if (!map->nearest && filter_pairs(sampler, places, minified, count, mixed)) {
        VECTOR_LOOP
        for (int index = 0; index < count; index++)
            put_texel(texels, index, mesh_texel_color((mesh_halves){mixed[0][index], mixed[1][index]}));
        return;
    }
    VECTOR_LOOP
    for (int index = 0; index < count; index++)
        put_texel(texels, index, mesh_sample_at(sampler, mesh_get_vector(places, index)));
}
