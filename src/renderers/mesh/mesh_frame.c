#include "renderers/mesh/mesh_frame.h"

#include "base/digest.h"
#include "renderers/mesh/mesh_screen.h"

#include <stdlib.h>

#define OCCLUSION_SHARE 0.025f /* its radius, over the view's height */
#define OCCLUSION_LEAST_QUALITY 0.5f
#define LIVE_SAMPLES 13
#define GOLDEN_SECTION 0.382f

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

mesh_pass mesh_start_pass(const mesh_workspace *work, const plait_job *job)
{
    const mesh_draws *draws = &work->draws;
    return (mesh_pass){.draws = (const mesh_draw *)draws->device_list.memory,
                       .draw_count = (int)draws->list.count,
                       .cluster_count = draws->cluster_count,
                       .cluster_draws = (uint32_t *)draws->cluster_draws.memory,
                       .blends = draws->blends,
                       .merged = draws->merged,
                       .lights = *job->lights};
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

mesh_sampling mesh_choose_sampling(const mesh_settings *settings, bool lit, const plait_job *job, int view)
{
    mesh_sampling chosen = {job->live && settings->samples > 1 && !settings->all_moves,
                            settings->occlusion && lit && job->quality >= OCCLUSION_LEAST_QUALITY};
    chosen.count = chosen.temporal ? 1 : max_int((int)rintf((float)settings->samples * job->quality), 1);
    chosen.occlusion_radius = plait_max(OCCLUSION_SHARE * (float)job->cameras[view].view.height, 4.0f);
    chosen.margin = (chosen.temporal ? MESH_HISTORY_MARGIN : 0) +
                    (chosen.occludes ? (int)chosen.occlusion_radius + MESH_SMOOTHING_MARGIN : 0);
    return chosen;
}

plait_rect mesh_image_rect(const plait_view *view, plait_rect target, int margin)
{
    plait_rect rect = mesh_widen(target, margin, view);
    return rect_from_edges(rect.x & ~1, rect.y & ~1, rect.x + rect.width, rect.y + rect.height);
}

void mesh_aim_sample(mesh_pass *pass, const plait_job *job, int view, const mesh_sampling *sampling, int sample)
{
    float shift[2];
    /* With this step, frames that follow each other sample far apart along both axes. */
    pass->sample = sampling->temporal ? (int)(job->frame * 4 % LIVE_SAMPLES) : sample;
    sample_shift(pass->sample, sampling->temporal ? LIVE_SAMPLES : sampling->count, shift);
    pass->lens = mesh_make_lens(&job->cameras[view], shift);
    pass->occlusion_radius = sampling->occlusion_radius;
}

void mesh_use_images(mesh_pass *pass, const plait_stage *visibility, const plait_stage *occlusion, int sample)
{
    pass->pitch = (int)(visibility->row_bytes / sizeof(float));
    pass->triangles = (uint32_t *)mesh_stage_row(visibility, 2 * sample, pass->rect.y);
    pass->depth = mesh_stage_row(visibility, 2 * sample + 1, pass->rect.y);
    if (!occlusion)
        return;
    pass->cell_pitch = (int)(2 * occlusion->row_bytes / sizeof(float));
    pass->cell_depth = mesh_stage_row(occlusion, 2 * sample, 2 * pass->cells.y);
    pass->noisy_occlusion = mesh_stage_row(occlusion, 2 * sample + 1, 2 * pass->cells.y);
}

bool mesh_find_occlusion(mesh_workspace *work, const plait_job *job, mesh_pass pass, plait_error *error)
{
    int rounds = max_int(divide_up(work->draws.settings.occlusion_samples, MESH_OCCLUSION_TAPS), 1);
    for (int round = 0; round < rounds; round++) {
        pass.occlusion_shift = (float)round / (float)rounds;
        pass.occlusion_weight = 1.0f / (float)(round + 1);
        if (!work->backend->run(work->scratch, job, &pass, MESH_STAGE_OCCLUSION, error))
            return false;
    }
    return true;
}

static bool lay_out_images(mesh_workspace *work, const plait_job *job, int view, const mesh_sampling *sampling,
                           mesh_pass *pass, plait_error *error)
{
    const plait_stage *visibility = work->given.visibility[view];
    const plait_stage *occlusion = work->given.occlusion[view];
    bool occludes = sampling->occludes;
    bool accumulates = sampling->temporal || sampling->count > 1;
    plait_rect rect = mesh_image_rect(&job->cameras[view].view, pass->target.rect, sampling->margin);
    pass->pitch = mesh_aligned_pitch(rect.width);
    pass->cell_pitch = mesh_aligned_pitch(divide_up(rect.width, 2));
    if (visibility) {
        rect = mesh_image_rect(&job->cameras[view].view, pass->shaded, occludes ? MESH_SMOOTHING_MARGIN : 0);
        rect = (plait_rect){visibility->rect.x, rect.y, visibility->rect.width, rect.height};
    }
    pass->rect = rect;
    pass->cells = rect_in_tiles(rect, 2);
    /* For their pitches. */
    if (visibility)
        mesh_use_images(pass, visibility, occlusion, 0);
    pass->plane = (size_t)pass->pitch * (size_t)rect.height + MESH_ROW_ALIGNMENT;
    size_t cell_plane = occludes ? (size_t)pass->cell_pitch * (size_t)pass->cells.height + MESH_ROW_ALIGNMENT : 0;
    size_t words = 2 * MESH_ROW_ALIGNMENT + (accumulates ? 7 : 2) * pass->plane + 3 * cell_plane;
    if (!scratch_reserve(&work->images, job->device, words * sizeof(float), error))
        return false;
    pass->triangles = (uint32_t *)work->images.memory + MESH_ROW_ALIGNMENT;
    pass->depth = (float *)pass->triangles + pass->plane;
    pass->cell_depth = pass->depth + pass->plane;
    pass->noisy_occlusion = pass->cell_depth + cell_plane;
    pass->occlusion = occludes ? pass->noisy_occlusion + cell_plane : NULL;
    pass->color = pass->noisy_occlusion + 2 * cell_plane;
    return true;
}

static bool draw_view(mesh_workspace *work, const plait_job *job, int view, mesh_pass pass, plait_error *error)
{
    const mesh_backend *backend = work->backend;
    const plait_stage *visibility = work->given.visibility[view];
    const mesh_sampling sampling = mesh_choose_sampling(&work->draws.settings, work->draws.lit, job, view);
    pass.target = job->targets[view].image;
    pass.shaded = mesh_widen(pass.target.rect, sampling.temporal ? MESH_HISTORY_MARGIN : 0, &job->cameras[view].view);
    pass.only_shades = !visibility && !sampling.occludes;
    pass.weight = 1.0f / (float)sampling.count;
    pass.sharpness = mesh_sharpness(sampling.temporal, sampling.count);
    if (!lay_out_images(work, job, view, &sampling, &pass, error) ||
        (sampling.temporal && !mesh_prepare_history(work, job, view, 2, 0, &pass, error)))
        return false;
    for (int sample = 0; sample < sampling.count; sample++) {
        mesh_aim_sample(&pass, job, view, &sampling, sample);
        pass.adds = sample > 0;
        pass.stores = !sampling.temporal && sample == sampling.count - 1;
        if (visibility)
            mesh_use_images(&pass, visibility, work->given.occlusion[view], sample);
        else if (!backend->run(work->scratch, job, &pass, MESH_STAGE_VISIBILITY, error) ||
                 (sampling.occludes && !mesh_find_occlusion(work, job, pass, error)))
            return false;
        if ((sampling.occludes && !backend->run(work->scratch, job, &pass, MESH_STAGE_SMOOTHING, error)) ||
            !backend->run(work->scratch, job, &pass, MESH_STAGE_SHADING, error) ||
            (sampling.temporal && !backend->run(work->scratch, job, &pass, MESH_STAGE_TEMPORAL, error)))
            return false;
    }
    return true;
}

bool mesh_upload_environment(mesh_workspace *work, const plait_device *device, plait_lights *lights, plait_error *error)
{
    if (!lights->environment || device->kind == PLAIT_DEVICE_CPU)
        return true;
    if (work->uploaded != lights->environment &&
        !scratch_upload(&work->environment, device, lights->environment, sizeof(plait_environment), error))
        return false;
    work->uploaded = lights->environment;
    lights->environment = (const plait_environment *)work->environment.memory;
    return true;
}

bool mesh_frame_draw_listed(mesh_workspace *work, const plait_job *job, plait_error *error)
{
    mesh_pass pass = mesh_start_pass(work, job);
    vector3 sun = {0};
    if (!mesh_upload_environment(work, job->device, &pass.lights, error) ||
        !mesh_find_shadow(work, job, &pass.shadow, &sun, error))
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

bool mesh_frame_prepare(mesh_workspace *work, const plait_job *job, plait_error *error)
{
    const mesh_draws *draws = &work->draws;
    if (work->listed_stamp == job->frame + 1 && work->listed_layer == job->layer)
        return true;
    bool prepared = mesh_draws_prepare(&work->draws, job, work->backend, error);
    uint64_t numbering = draws->cluster_count;
    for (size_t index = 0; index < draws->list.count; index++)
        numbering = digest_add(numbering, draws->list.items[index].first_cluster + 1u);
    work->is_numbered &= prepared && numbering == work->numbering;
    work->numbering = numbering;
    work->shadow_is_current &= prepared && !draws->changed;
    work->listed_stamp = prepared ? job->frame + 1 : 0;
    work->listed_layer = job->layer;
    return prepared;
}

void mesh_workspace_free(mesh_workspace *work, const plait_device *device)
{
    for (size_t index = 0; index < work->bands.count; index++)
        device->release(device, work->bands.items[index].pixels.memory);
    free(work->bands.items);
    device->release(device, work->images.memory);
    device->release(device, work->shadow_map.memory);
    device->release(device, work->environment.memory);
    mesh_draws_free(&work->draws, device);
    work->backend->close(work->scratch, device);
}
