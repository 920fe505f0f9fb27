/* The sun's shadow map. */
#include "base/box_measures.h"
#include "renderers/mesh/mesh_frame.h"

/* The sun is a camera this many radii away, which is as good as parallel, and needs no second kind of projection. */
#define SUN_DISTANCE 256.0f
#define SHADOW_BORDER 4 /* texels */

/* Fits the layer's box, whatever the views, so every device draws the same map. */
static plait_camera sun_camera(const plait_box *bounds, vector3 to_sun, int size, float *texel)
{
    vector3 half = vector_scale(vector_subtract(vector_load(bounds->max), vector_load(bounds->min)), 0.5f);
    float distance = SUN_DISTANCE * vector_length(half);
    vector3 axes[3] = {[2] = vector_scale(to_sun, -1.0f)};
    axes[0] = vector_normalize(
        vector_cross(fabsf(to_sun.y) < 0.99f ? vector_make(0.0f, 1.0f, 0.0f) : vector_make(0.0f, 0.0f, 1.0f), to_sun));
    axes[1] = vector_cross(axes[2], axes[0]);
    plait_camera camera = {.view.near = 0.5f * distance};
    vector_store(vector_add_scaled(vector_add(vector_load(bounds->min), half), to_sun, distance), camera.view.position);
    for (int axis = 0; axis < 3; axis++)
        vector_store(axes[axis], camera.to_camera[axis]);
    /* A texel is never much finer than the depths can be told apart. */
    *texel = 1e-6f * distance;
    for (int axis = 0; axis < 2; axis++) {
        float reach = fabsf(axes[axis].x) * half.x + fabsf(axes[axis].y) * half.y + fabsf(axes[axis].z) * half.z;
        float step = plait_max(2.01f * reach / (float)(size - 2 * SHADOW_BORDER), 1e-7f * distance);
        camera.focal[axis] = distance / step;
        camera.center[axis] = 0.5f * (float)size;
        *texel = plait_max(*texel, step);
    }
    return camera;
}

static bool has_shadows(const mesh_draws *draws, const plait_job *job)
{
    return draws->settings.shadow_size > 0 && draws->lit && mesh_has_sun(job) && box_is_finite(&draws->bounds) &&
           box_diagonal(&draws->bounds) > 0.0f;
}

static mesh_lens sun_lens(const mesh_draws *draws, const plait_job *job, float *texel)
{
    plait_camera camera =
        sun_camera(&draws->bounds, vector_load(job->lights->sun_direction), draws->settings.shadow_size, texel);
    return mesh_make_lens(&camera, (float[2]){0.0f, 0.0f});
}

bool mesh_draw_shadow_rows(mesh_workspace *work, const plait_job *job, plait_rect rows, float *map, int pitch,
                           plait_error *error)
{
    if (!has_shadows(&work->draws, job))
        return true;
    float texel;
    mesh_pass pass = mesh_start_pass(work, job);
    pass.lens = sun_lens(&work->draws, job, &texel);
    pass.from_sun = true;
    pass.blends = false;
    pass.rect = rows;
    pass.pitch = pitch;
    pass.depth = map;
    return work->backend->run(work->scratch, job, &pass, MESH_STAGE_VISIBILITY, error);
}

bool mesh_find_shadow(mesh_workspace *work, const plait_job *job, mesh_shadow *shadow, vector3 *sun, plait_error *error)
{
    if (!has_shadows(&work->draws, job))
        return true;
    int size = work->draws.settings.shadow_size;
    vector3 to_sun = vector_load(job->lights->sun_direction);
    *shadow = (mesh_shadow){.size = size, .pitch = mesh_aligned_pitch(size)};
    const mesh_lens lens = sun_lens(&work->draws, job, &shadow->texel);
    memcpy(shadow->to_map, lens.to_screen, sizeof shadow->to_map);
    *sun = lens.eye;
    if (work->given.shadow) {
        shadow->map = work->given.shadow->memory;
        shadow->pitch = (int)(work->given.shadow->row_bytes / sizeof(float));
        return true;
    }
    if (!scratch_reserve(&work->shadow_map, job->device, (size_t)shadow->pitch * (size_t)size * sizeof(float), error))
        return false;
    shadow->map = (float *)work->shadow_map.memory;
    if (work->shadow_is_current && vector_length(vector_subtract(vector_load(work->shadow_sun), to_sun)) == 0.0f)
        return true;
    vector_store(to_sun, work->shadow_sun);
    work->shadow_is_current = mesh_draw_shadow_rows(work, job, (plait_rect){0, 0, size, size},
                                                    (float *)work->shadow_map.memory, shadow->pitch, error);
    return work->shadow_is_current;
}
