#include "formats/layer_file.h"

#include "base/memory.h"
#include "base/simd.h"

bool layer_file_allocate(layer_file *layer, long long width, long long height, bool sets_all, plait_error *error)
{
    if (width < 1 || height < 1 || width > PLAIT_MAX_VIEW_SIZE || height > PLAIT_MAX_VIEW_SIZE)
        return fail(error, "its size is %lldx%lld, and each side must be from 1 to %d", width, height,
                    PLAIT_MAX_VIEW_SIZE);
    size_t count = (size_t)(width * height);
    *layer = (layer_file){(int)width, (int)height,
                          .color = (sets_all ? allocate_bulk : allocate)(count, sizeof(plait_pixel), error)};
    layer->depth = layer->color ? layer->color + 4 * count : NULL;
    return layer->color != NULL;
}

void layer_file_set_run(layer_file layer, size_t first, float planes[5][LAYER_RUN_PIXELS], size_t count)
{
    VECTOR_LOOP
    for (size_t index = 0; index < count; index++)
        layer_file_set(
            &layer, first + index,
            (plait_pixel){planes[0][index], planes[1][index], planes[2][index], planes[3][index], planes[4][index]});
}
