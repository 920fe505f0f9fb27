#include "renderers/mesh/mesh_frame.h"

#include "renderers/mesh/mesh_screen.h"

#include <stdlib.h>

/* The sun is a camera this many radii away, which is as good as parallel, and needs no second kind of projection. */
#define SUN_DISTANCE 256.0f
#define SHADOW_BORDER 4        /* texels */
#define OCCLUSION_SHARE 0.025f /* its radius, over the view's height */
#define OCCLUSION_LEAST_QUALITY 0.5f
#define HISTORY_LONGEST_GAP 8 /* frames */
#define LIVE_SAMPLES 13
#define GOLDEN_SECTION 0.382f

static int aligned_pitch(int width)
{
    return (int)round_up((size_t)width, MESH_ROW_ALIGNMENT);
}

mesh_lens mesh_make_lens(const plait_camera *camera, const float shift[2])
{
    mesh_lens lens = {.eye = vector_load(camera->view.position),
                      .near = camera->view.near > 0.0f ? camera->view.near : 0.05f};
    vector3 forward = vector_load(camera->to_camera[2]);
    vector3 *steps[2] = {&lens.ray_x, &lens.ray_y};
    lens.ray = forward;
    vector_store(forward, lens.to_screen[2]);
    for (int axis = 0; axis < 2; axis++) {
        vector3 along = vector_load(camera->to_camera[axis]);
        float center = camera->center[axis] - 0.5f - shift[axis];
        vector_store(
            vector_scale(vector_add_scaled(vector_scale(along, camera->focal[axis]), forward, center), MESH_SUBPIXELS),
            lens.to_screen[axis]);
        *steps[axis] = vector_scale(along, 1.0f / camera->focal[axis]);
        lens.ray = vector_add_scaled(lens.ray, *steps[axis], -center);
    }
    return lens;
}

/* A lattice with one sample in each of `count` rows and columns of the pixel. With an odd count, the first is its
 * centre. */
static void sample_shift(int sample, int count, float shift[2])
{
    int stride = max_int((int)rintf(GOLDEN_SECTION * (float)count), 1);
    for (int divisor = 2; divisor <= stride; divisor++)
        if (count % divisor == 0 && stride % divisor == 0) {
            stride++;
            divisor = 1;
        }
    for (int axis = 0; axis < 2; axis++)
        shift[axis] = ((float)((sample * (axis ? stride : 1) + count / 2) % count) + 0.5f) / (float)count - 0.5f;
}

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

/* Draws the map again only if the geometry or the sun has moved. Fills `shadow` but for its translation. */
static bool draw_shadow(mesh_workspace *work, const plait_job *job, mesh_pass pass, mesh_shadow *shadow, vector3 *sun,
                        plait_error *error)
{
    int size = work->draws.settings.shadow_size;
    vector3 to_sun = vector_load(job->lights->sun_direction);
    *shadow = (mesh_shadow){.size = size, .pitch = aligned_pitch(size)};
    plait_camera camera = sun_camera(&work->draws.bounds, to_sun, size, &shadow->texel);
    pass.lens = mesh_make_lens(&camera, (float[2]){0.0f, 0.0f});
    if (!mesh_memory_reserve(&work->shadow_map, job->device, (size_t)shadow->pitch * (size_t)size * sizeof(float),
                             error))
        return false;
    shadow->map = pass.depth = (float *)work->shadow_map.bytes;
    memcpy(shadow->to_map, pass.lens.to_screen, sizeof shadow->to_map);
    *sun = pass.lens.eye;
    if (work->shadow_is_current && vector_length(vector_subtract(vector_load(work->shadow_sun), to_sun)) == 0.0f)
        return true;
    pass.from_sun = true;
    pass.blends = false;
    pass.rect = (plait_rect){0, 0, size, size};
    pass.pitch = shadow->pitch;
    vector_store(to_sun, work->shadow_sun);
    work->shadow_is_current = work->backend->run(work->scratch, job, &pass, MESH_STAGE_VISIBILITY, error);
    return work->shadow_is_current;
}

static void set_translation(float rows[3][4], vector3 translation)
{
    rows[0][3] = translation.x;
    rows[1][3] = translation.y;
    rows[2][3] = translation.z;
}

plait_rect mesh_widen(plait_rect rect, int margin, const plait_view *view)
{
    return rect_intersect(
        (plait_rect){rect.x - margin, rect.y - margin, rect.width + 2 * margin, rect.height + 2 * margin},
        (plait_rect){0, 0, view->width, view->height});
}

static bool lay_out_images(mesh_workspace *work, const plait_job *job, const plait_view *view, bool occludes,
                           bool accumulates, mesh_pass *pass, plait_error *error)
{
    pass->occlusion_radius = plait_max(OCCLUSION_SHARE * (float)view->height, 4.0f);
    plait_rect rect =
        mesh_widen(pass->shaded, occludes ? (int)pass->occlusion_radius + MESH_SMOOTHING_MARGIN : 0, view);
    pass->rect = rect = rect_from_edges(rect.x & ~1, rect.y & ~1, rect.x + rect.width, rect.y + rect.height);
    pass->cells = rect_in_tiles(rect, 2);
    pass->pitch = aligned_pitch(rect.width);
    pass->cell_pitch = aligned_pitch(pass->cells.width);
    pass->plane = (size_t)pass->pitch * (size_t)rect.height + MESH_ROW_ALIGNMENT;
    size_t cell_plane = occludes ? (size_t)pass->cell_pitch * (size_t)pass->cells.height + MESH_ROW_ALIGNMENT : 0;
    size_t words = 2 * MESH_ROW_ALIGNMENT + (accumulates ? 7 : 2) * pass->plane + 3 * cell_plane;
    if (!mesh_memory_reserve(&work->images, job->device, words * sizeof(float), error))
        return false;
    pass->triangles = (uint32_t *)work->images.bytes + MESH_ROW_ALIGNMENT;
    pass->depth = (float *)pass->triangles + pass->plane;
    pass->cell_depth = pass->depth + pass->plane;
    pass->noisy_occlusion = pass->cell_depth + cell_plane;
    pass->occlusion = occludes ? pass->noisy_occlusion + cell_plane : NULL;
    pass->color = pass->noisy_occlusion + 2 * cell_plane;
    return true;
}

/* Of the last frame before this one that drew here, the band that overlaps `rect` most. */
static mesh_kept_band band_before(const mesh_workspace *work, const plait_job *job, int view, plait_rect rect)
{
    mesh_kept_band best = {0};
    for (size_t index = 0; index < work->bands.count; index++) {
        const mesh_kept_band *band = &work->bands.items[index];
        if (band->layer == job->layer && band->view == view && band->stamp <= job->frame &&
            (band->stamp > best.stamp ||
             (band->stamp == best.stamp &&
              rect_area(rect_intersect(band->image.rect, rect)) > rect_area(rect_intersect(best.image.rect, rect)))))
            best = *band;
    }
    return best;
}

/* One that neither this frame nor the one before needs; or its own, for a job that runs again. */
static mesh_kept_band *free_band(mesh_workspace *work, const plait_job *job, int view, plait_rect rect,
                                 uint64_t stamp_before, plait_error *error)
{
    for (size_t index = 0; index < work->bands.count; index++) {
        mesh_kept_band *band = &work->bands.items[index];
        if (band->layer == job->layer && band->view == view &&
            (band->stamp == job->frame + 1 ? rect_equals(band->image.rect, rect)
                                           : band->stamp != stamp_before || band->stamp == 0))
            return band;
    }
    mesh_kept_band fresh = {job->layer, view};
    return array_push(&work->bands, fresh, error) ? &work->bands.items[work->bands.count - 1] : NULL;
}

bool mesh_prepare_history(mesh_workspace *work, const plait_job *job, int view, int pixel_words, uint64_t content,
                          mesh_pass *pass, plait_error *error)
{
    const mesh_kept_band last = band_before(work, job, view, pass->shaded);
    mesh_kept_band *next = free_band(work, job, view, pass->shaded, last.stamp, error);
    if (!next)
        return false;
    int pitch = aligned_pitch(pass->shaded.width);
    next->stamp = 0;
    if (!mesh_memory_reserve(&next->memory, job->device,
                             (size_t)pitch * (size_t)pass->shaded.height * (size_t)pixel_words * sizeof(uint32_t),
                             error))
        return false;
    pass->next_history = next->image = (mesh_history){(uint32_t *)next->memory.bytes, pass->shaded, pitch, content};
    next->camera = job->cameras[view];
    next->stamp = job->frame + 1;
    /* Without history, the stage still reads a pixel, and gives it no weight. */
    pass->history = (mesh_history){(uint32_t *)pass->color};
    if (last.stamp == 0 || next->stamp - last.stamp > HISTORY_LONGEST_GAP ||
        min_int(last.image.rect.width, last.image.rect.height) < 2)
        return true;
    pass->history = last.image;
    const float centered[2] = {0.0f, 0.0f};
    const mesh_lens before = mesh_make_lens(&last.camera, centered);
    const mesh_lens now = mesh_make_lens(&next->camera, centered);
    const vector3 columns[4] = {now.ray_x, now.ray_y, now.ray, vector_subtract(now.eye, before.eye)};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            pass->to_history[row][column] =
                vector_dot(vector_load(before.to_screen[row]), columns[column]) / (row < 2 ? MESH_SUBPIXELS : 1);
    return true;
}

static bool draw_view(mesh_workspace *work, const plait_job *job, int view, mesh_pass pass, plait_error *error)
{
    const plait_camera *camera = &job->cameras[view];
    const mesh_settings *settings = &work->draws.settings;
    bool temporal = job->live && settings->samples > 1;
    bool occludes = settings->occlusion && work->draws.lit && job->quality >= OCCLUSION_LEAST_QUALITY;
    int count = temporal ? 1 : max_int((int)rintf((float)settings->samples * job->quality), 1);
    pass.target = job->targets[view].image;
    pass.shaded = mesh_widen(pass.target.rect, temporal ? MESH_HISTORY_MARGIN : 0, &camera->view);
    pass.weight = 1.0f / (float)count;
    /* Several samples filter a texture too, so each can be sharper. */
    pass.sharpness = temporal ? 0.5f : plait_max(powf((float)count, -0.8f), 1.0f / 16.0f);
    if (!lay_out_images(work, job, &camera->view, occludes, temporal || count > 1, &pass, error) ||
        (temporal && !mesh_prepare_history(work, job, view, 2, 0, &pass, error)))
        return false;
    for (int sample = 0; sample < count; sample++) {
        float shift[2];
        /* With this step, frames that follow each other sample far apart along both axes. */
        pass.sample = temporal ? (int)(job->frame * 4 % LIVE_SAMPLES) : sample;
        sample_shift(pass.sample, temporal ? LIVE_SAMPLES : count, shift);
        pass.lens = mesh_make_lens(camera, shift);
        pass.adds = sample > 0;
        pass.stores = !temporal && sample == count - 1;
        const bool wanted[] = {true, occludes, occludes, true, temporal};
        for (int stage = 0; stage < COUNT_OF(wanted); stage++)
            if (wanted[stage] && !work->backend->run(work->scratch, job, &pass, (mesh_stage)stage, error))
                return false;
    }
    return true;
}

bool mesh_upload_environment(mesh_workspace *work, const plait_device *device, plait_lights *lights, plait_error *error)
{
    if (!lights->environment || device->kind == PLAIT_DEVICE_CPU)
        return true;
    if (work->uploaded != lights->environment &&
        !(mesh_memory_reserve(&work->environment, device, sizeof(plait_environment), error) &&
          device->upload(device, work->environment.bytes, lights->environment, sizeof(plait_environment), error)))
        return false;
    work->uploaded = lights->environment;
    lights->environment = (const plait_environment *)work->environment.bytes;
    return true;
}

bool mesh_frame_draw_listed(mesh_workspace *work, const plait_job *job, plait_error *error)
{
    const mesh_draws *draws = &work->draws;
    mesh_pass pass = {.draws = (const mesh_draw *)draws->device_list.bytes,
                      .draw_count = (int)draws->list.count,
                      .cluster_count = draws->cluster_count,
                      .cluster_draws = (uint32_t *)draws->cluster_draws.bytes,
                      .blends = draws->blends,
                      .merged = draws->merged,
                      .lights = *job->lights};
    vector3 sun = {0};
    bool shadows =
        draws->settings.shadow_size > 0 && draws->lit && vector_length(vector_load(job->lights->sun_color)) > 0.0f &&
        box_is_finite(&draws->bounds) &&
        vector_length(vector_subtract(vector_load(draws->bounds.max), vector_load(draws->bounds.min))) > 0.0f;
    if (!mesh_upload_environment(work, job->device, &pass.lights, error) ||
        (shadows && !draw_shadow(work, job, pass, &pass.shadow, &sun, error)))
        return false;
    for (int view = 0; view < job->view_count; view++) {
        set_translation(
            pass.shadow.to_map,
            vector_turn(pass.shadow.to_map, vector_subtract(vector_load(job->cameras[view].view.position), sun)));
        if (!rect_is_empty(job->targets[view].image.rect) && !draw_view(work, job, view, pass, error))
            return false;
    }
    return true;
}

bool mesh_frame_draw(mesh_workspace *work, const plait_job *job, plait_error *error)
{
    bool prepared = mesh_draws_prepare(&work->draws, job, work->backend, error);
    work->shadow_is_current &= prepared && !work->draws.changed;
    return prepared && mesh_frame_draw_listed(work, job, error);
}

void mesh_workspace_free(mesh_workspace *work, const plait_device *device)
{
    for (size_t index = 0; index < work->bands.count; index++)
        device->release(device, work->bands.items[index].memory.bytes);
    free(work->bands.items);
    device->release(device, work->images.bytes);
    device->release(device, work->shadow_map.bytes);
    device->release(device, work->environment.bytes);
    mesh_draws_free(&work->draws, device);
    work->backend->close(work->scratch, device);
}
