#include "formats/layer_file.h"

#include "base/memory.h"

bool layer_file_allocate(layer_file *layer, long long width, long long height, plait_error *error)
{
    if (width < 1 || height < 1 || width > PLAIT_MAX_VIEW_SIZE || height > PLAIT_MAX_VIEW_SIZE)
        return fail(error, "its size is %lldx%lld, and each side must be from 1 to %d", width, height,
                    PLAIT_MAX_VIEW_SIZE);
    size_t count = (size_t)(width * height);
    *layer = (layer_file){(int)width, (int)height, .color = allocate(count, sizeof(plait_pixel), error)};
    layer->depth = layer->color ? layer->color + 4 * count : NULL;
    return layer->color != NULL;
}
