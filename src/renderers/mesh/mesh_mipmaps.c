/* Each mip level is the mean of the one before, in linear light where the image holds colours. */
#include "renderers/mesh/mesh_asset.h"

#include <stdlib.h>

#define LINEAR_STEPS 4096

typedef struct building {
    mesh_asset *asset;
    bool *holds_color;
    uint16_t to_linear[256];
    uint8_t to_encoded[LINEAR_STEPS];
} building;

static int level_size(int size, int level)
{
    return max_int(size >> level, 1);
}

static uint32_t mean_texel(const building *work, const uint32_t texels[4], bool holds_color)
{
    uint32_t mean = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        bool curved = holds_color && shift < 24;
        uint32_t sum = 2;
        for (int index = 0; index < 4; index++)
            sum += curved ? work->to_linear[texels[index] >> shift & 255u] : texels[index] >> shift & 255u;
        mean |= (curved ? work->to_encoded[sum / 4] : sum / 4) << shift;
    }
    return mean;
}

static void build_levels(void *context, int index, int thread)
{
    (void)thread;
    const building *work = context;
    const mesh_texture *texture = &work->asset->textures.items[index];
    mesh_image *image = &work->asset->model.images.items[index];
    if (!image->texels)
        return;
    memcpy(work->asset->texels + texture->offsets[0], image->texels,
           (size_t)image->width * (size_t)image->height * sizeof(uint32_t));
    free(image->texels);
    image->texels = NULL;
    for (int level = 0; level < texture->last_level; level++) {
        const uint32_t *from = work->asset->texels + texture->offsets[level];
        uint32_t *to = work->asset->texels + texture->offsets[level + 1];
        int width = level_size(texture->width, level);
        int height = level_size(texture->height, level);
        int columns = level_size(width, 1);
        int rows = level_size(height, 1);
        for (int y = 0; y < rows; y++) {
            /* Of an odd size, the middle texel is the one left out, so that the image does not drift. */
            const uint32_t *top = from + (2 * y + (height & 1 && 2 * y >= rows)) * width;
            const uint32_t *bottom = height > 1 ? top + width : top;
            for (int x = 0; x < columns; x++) {
                int left = 2 * x + (width & 1 && 2 * x >= columns);
                int right = left + (width > 1);
                *to++ = mean_texel(work, (uint32_t[]){top[left], top[right], bottom[left], bottom[right]},
                                   work->holds_color[index]);
            }
        }
    }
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
        work.to_linear[byte] = (uint16_t)rintf(plait_srgb_decode(plait_from_byte(byte)) * (LINEAR_STEPS - 1));
    for (int step = 0; step < LINEAR_STEPS; step++)
        work.to_encoded[step] = (uint8_t)plait_to_byte(plait_srgb_encode((float)step / (LINEAR_STEPS - 1)));
    plait_parallel_for(threads, (int)model->images.count, build_levels, &work);
    free(work.holds_color);
    return true;
}
