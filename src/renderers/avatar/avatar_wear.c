/* Binds a capture's Gaussians to a made avatar, each as the nearest of its own. */
#include "renderers/avatar/avatar_readers.h"

#include "renderers/avatar/avatar_nearest.h"
#include "renderers/mesh/mesh_texture.h"

#include <stdlib.h>

avatar_gaussian avatar_gaussian_from(const splat_cloud *cloud, size_t index)
{
    const splat *item = &cloud->splats[index];
    const uint16_t *harmonics = cloud->harmonics + index * 3 * (size_t)splat_term_count(cloud->degree);
    avatar_gaussian gaussian;
    memcpy(gaussian.values + AVATAR_POSITION, item->position, sizeof item->position);
    memcpy(gaussian.values + AVATAR_ROTATION, item->rotation, sizeof item->rotation);
    memcpy(gaussian.values + AVATAR_SCALE, item->scale, sizeof item->scale);
    for (int channel = 0; channel < 3; channel++)
        gaussian.values[AVATAR_COLOR + channel] = 0.5f + SPLAT_HARMONIC_0 * plait_from_half(harmonics[channel]);
    gaussian.values[AVATAR_OPACITY] = item->opacity;
    return gaussian;
}

/* Those that the decoder moves come first. */
static bool copy_bindings(const avatar_model *model, const splat_cloud *cloud, const uint32_t *nearest,
                          avatar_model *worn, plait_error *error)
{
    for (size_t index = 0; index < cloud->count; index++)
        worn->moving_count += nearest[index] < model->moving_count;
    if (!array_resize(&worn->gaussians, cloud->count, error) || !array_resize(&worn->influences, cloud->count, error) ||
        !array_resize(&worn->materials, cloud->count, error) ||
        !avatar_matrix_create(&worn->bases[0], model->feature_count, 3 * worn->moving_count, error))
        return false;
    size_t places[2] = {worn->moving_count, 0};
    for (size_t index = 0; index < cloud->count; index++) {
        size_t twin = nearest[index];
        size_t place = places[twin < model->moving_count]++;
        worn->gaussians.items[place] = avatar_gaussian_from(cloud, index);
        worn->influences.items[place] = model->influences.items[twin];
        worn->materials.items[place] = model->materials.items[twin];
        vector_store(mesh_decode_color(vector_load(worn->gaussians.items[place].values + AVATAR_COLOR)),
                     worn->materials.items[place].values + AVATAR_ALBEDO);
        for (size_t row = 0; twin < model->moving_count && row < model->feature_count; row++)
            memcpy(avatar_matrix_row(&worn->bases[0], row) + 3 * place,
                   avatar_matrix_row(&model->bases[0], row) + 3 * twin, 3 * sizeof(float));
    }
    return true;
}

bool avatar_wear(avatar_model *model, const splat_cloud *cloud, plait_error *error)
{
    if (cloud->count == 0 || cloud->count > AVATAR_MOST_GAUSSIANS)
        return fail(error, "it has %zu Gaussians, and an avatar has from 1 to %d", cloud->count, AVATAR_MOST_GAUSSIANS);
    size_t count = model->gaussians.count;
    vector3 *points = allocate(count + cloud->count, sizeof *points, error);
    for (size_t index = 0; points && index < count + cloud->count; index++)
        points[index] =
            vector_load(index < count ? model->gaussians.items[index].values : cloud->splats[index - count].position);
    uint32_t *nearest = points ? avatar_find_nearest(points, count, points + count, cloud->count, error) : NULL;
    avatar_model worn = {
        .rig = model->rig, .feature_count = model->feature_count, .reach = model->reach, .step = model->step};
    model->rig = (avatar_rig){0};
    bool done = nearest && copy_bindings(model, cloud, nearest, &worn, error);
    avatar_model_free(model);
    *model = worn;
    free(nearest);
    free(points);
    return done;
}
