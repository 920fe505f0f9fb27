/* Each mip level is the mean of the one before, in linear light where the image holds colours. */
#include "base/parallel_range.h"
#include "base/thread_pool.h"
#include "renderers/mesh/mesh_asset.h"

#include <stdlib.h>

#define LINEAR_STEPS 4096
#define TASK_TEXELS (1 << 19)

typedef struct curves {
    uint16_t to_linear[256];
    uint8_t to_encoded[LINEAR_STEPS];
} curves;

typedef struct building {
    mesh_asset *asset;
    bool *holds_color;
    curves tables;
} building;

/* From one level, of this size, to the next. */
typedef struct halving {
    const curves *tables;
    bool holds_color;
    const uint32_t *from;
    uint32_t *to;
    int width;
    int height;
} halving;

static int level_size(int size, int level)
{
    return max_int(size >> level, 1);
}

PLAIT_INLINE uint32_t mean_texel(const curves *tables, const uint32_t texels[4], bool holds_color)
{
    /* Every other byte, so that sums have room. */
    const uint32_t spaced = 0x00ff00ffu;
    uint32_t even = 0x00020002u;
    uint32_t odd = even;
    for (int index = 0; index < 4; index++) {
        even += texels[index] & spaced;
        odd += texels[index] >> 8 & spaced;
    }
    uint32_t mean = (even >> 2 & spaced) | (odd >> 2 & spaced) << 8;
    mean &= holds_color ? 0xff000000u : UINT32_MAX;
    for (int channel = 0; holds_color && channel < 3; channel++) {
        uint32_t sum = 2;
        for (int index = 0; index < 4; index++)
            sum += tables->to_linear[texels[index] >> 8 * channel & 255u];
        mean |= (uint32_t)tables->to_encoded[sum / 4] << 8 * channel;
    }
    return mean;
}

PLAIT_INLINE void halve_run(const curves *tables, const uint32_t *top, const uint32_t *bottom, int step, int count,
                            bool holds_color, uint32_t *restrict to)
{
    for (int x = 0; x < count; x++)
        to[x] = mean_texel(tables, (uint32_t[]){top[2 * x], top[2 * x + step], bottom[2 * x], bottom[2 * x + step]},
                           holds_color);
}

/* Of an odd size, the middle texel is the one left out, so that the image does not drift. */
static void halve_rows(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const halving *work = context;
    int width = work->width;
    int columns = level_size(width, 1);
    int left = (columns + 1) / 2;
    for (int y = (int)first; y < (int)end; y++) {
        const uint32_t *top = work->from + (2 * y + (work->height & 1 && 2 * y >= level_size(work->height, 1))) * width;
        for (int side = 0; side < 2; side++) {
            const uint32_t *from = top + side * (2 * left + (width & 1)) * (columns > 1);
            const uint32_t *below = work->height > 1 ? from + width : from;
            uint32_t *to = work->to + y * columns + side * left;
            int count = side ? columns - left : left;
            /* Constants give each case a loop of its own. */
            if (width == 1)
                halve_run(work->tables, from, below, 0, count, work->holds_color, to);
            else if (work->holds_color)
                halve_run(work->tables, from, below, 1, count, true, to);
            else
                halve_run(work->tables, from, below, 1, count, false, to);
        }
    }
}

static void copy_texels(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const halving *work = context;
    memcpy(work->to + first, work->from + first, (end - first) * sizeof *work->to);
}

static void build_levels(const building *work, int index, const plait_threads *threads)
{
    const mesh_texture *texture = &work->asset->textures.items[index];
    mesh_image *image = &work->asset->model.images.items[index];
    if (!image->texels)
        return;
    halving step = {&work->tables, work->holds_color[index], image->texels, work->asset->texels + texture->offsets[0]};
    parallel_range(threads, (size_t)image->width * (size_t)image->height, TASK_TEXELS, copy_texels, &step);
    free(image->texels);
    image->texels = NULL;
    for (int level = 0; level < texture->last_level; level++) {
        step.from = step.to;
        step.to = work->asset->texels + texture->offsets[level + 1];
        step.width = level_size(texture->width, level);
        step.height = level_size(texture->height, level);
        parallel_range(threads, (size_t)level_size(step.height, 1), (size_t)(TASK_TEXELS / 2 / step.width), halve_rows,
                       &step);
    }
}

static bool is_large(const mesh_texture *texture)
{
    return texture->width * texture->height > 4 * TASK_TEXELS;
}

static void build_if_small(void *context, int index, int thread)
{
    (void)thread;
    const building *work = context;
    if (!is_large(&work->asset->textures.items[index]))
        build_levels(work, index, &one_thread);
}

bool mesh_build_textures(mesh_asset *asset, const plait_threads *threads, plait_error *error)
{
    const mesh_model *model = &asset->model;
    if (!array_extend(&asset->textures, model->images.count, error))
        return false;
    for (size_t index = 0; index < model->images.count; index++) {
        const mesh_image *image = &model->images.items[index];
        mesh_texture *texture = &asset->textures.items[index];
        *texture = (mesh_texture){image->width, image->height};
        for (int level = 0; max_int(image->width, image->height) >> level > 0; level++) {
            texture->last_level = level;
            texture->offsets[level] = texture->offsets[level + 1] = (int)asset->texel_count;
            asset->texel_count += (size_t)level_size(image->width, level) * (size_t)level_size(image->height, level);
            if (asset->texel_count > INT32_MAX)
                return fail(error, "its textures take more than 8 GiB; make them smaller, or split the model");
        }
    }
    asset->texels = allocate_bulk(asset->texel_count, sizeof(uint32_t), error);
    building work = {asset, asset->texels ? allocate(model->images.count, sizeof(bool), error) : NULL};
    if (!work.holds_color)
        return false;
    for (size_t index = 0; index < model->materials.count; index++)
        for (int kind = MESH_MAP_BASE; kind <= MESH_MAP_EMISSIVE; kind++)
            if (model->materials.items[index].maps[kind].image != MESH_NONE)
                work.holds_color[model->materials.items[index].maps[kind].image] = true;
    for (uint32_t byte = 0; byte < 256; byte++)
        work.tables.to_linear[byte] = (uint16_t)rintf(plait_srgb_decode(plait_from_byte(byte)) * (LINEAR_STEPS - 1));
    for (int step = 0; step < LINEAR_STEPS; step++)
        work.tables.to_encoded[step] = (uint8_t)plait_to_byte(plait_srgb_encode((float)step / (LINEAR_STEPS - 1)));
    plait_parallel_for(threads, (int)model->images.count, build_if_small, &work);
    for (int index = 0; index < (int)model->images.count; index++)
        if (is_large(&asset->textures.items[index]))
            build_levels(&work, index, threads);
    free(work.holds_color);
    return true;
}
