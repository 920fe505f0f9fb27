/* Lays out each view's images, and takes its samples. */
#include "base/digest.h"
#include "renderers/raytrace/raytrace_filter.h"
#include "renderers/raytrace/raytrace_layer.h"
#include "renderers/raytrace/raytrace_random.h"

#define MOST_RASTERISED_PER_PIXEL 1.0 /* triangles; with more, tracing the first hits is quicker */

/* It follows from the whole view, because the two ways may disagree on a pixel at a triangle's very edge. The
 * rasteriser keeps blended surfaces out of its buffer. */
static bool rasterises(const raytrace_workspace *work, const plait_view *view)
{
    if (work->mesh->draws.blends || work->settings.first_hits == RAYTRACE_TRACED)
        return false;
    return work->settings.first_hits == RAYTRACE_RASTERISED ||
           (double)work->triangle_count <= MOST_RASTERISED_PER_PIXEL * view->width * view->height;
}

/* Of all that a view's picture depends on. */
static uint64_t digest_content(const raytrace_workspace *work, const plait_job *job, const plait_camera *camera)
{
    const plait_lights *lights = job->lights;
    uint64_t digest = digest_add(1, (uintptr_t)lights->environment);
    for (int axis = 0; axis < 3; axis++) {
        const float lighting[] = {lights->sun_direction[axis], lights->sun_color[axis], lights->ambient_color[axis]};
        digest = digest_floats(digest_floats(digest, lighting, COUNT_OF(lighting)), camera->to_world[axis], 4);
    }
    digest =
        digest_floats(digest_floats(digest_floats(digest, camera->focal, 2), camera->center, 2), &camera->view.near, 1);
    for (size_t index = 0; index < work->elements.count; index++)
        digest = mesh_element_digest(digest, &work->elements.items[index], job->time);
    return digest;
}

/* The sums and the rasteriser's images have one layout. */
static bool lay_out_images(raytrace_workspace *work, const plait_job *job, const plait_view *view, raytrace_pass *pass,
                           mesh_pass *raster, plait_error *error)
{
    plait_rect rect = mesh_image_rect(view, pass->rect, 0);
    pass->left = rect.x;
    pass->top = rect.y;
    pass->pitch = (int)round_up((size_t)rect.width + 2, MESH_ROW_ALIGNMENT);
    pass->plane = (size_t)pass->pitch * (size_t)rect.height + MESH_ROW_ALIGNMENT;
    pass->plane_count = job->live && pass->paths ? RAYTRACE_GUIDED_PLANES : RAYTRACE_PLANES;
    if (!scratch_reserve(&work->images, job->device, raytrace_plane_bytes(pass) + 2 * pass->plane * sizeof(float),
                         error))
        return false;
    pass->planes = (float *)work->images.memory + MESH_ROW_ALIGNMENT;
    float *after = pass->planes + (size_t)pass->plane_count * pass->plane;
    *raster = mesh_start_pass(work->mesh, job);
    raster->rect = rect;
    raster->pitch = pass->pitch;
    raster->triangles = (uint32_t *)after;
    raster->depth = after + pass->plane;
    raster->shaded = pass->rect;
    raster->color = pass->planes;
    pass->triangles = rasterises(work, view) ? raster->triangles : NULL;
    return true;
}

static bool prepare_history(raytrace_workspace *work, const plait_job *job, int view, raytrace_pass *pass,
                            mesh_pass *raster, plait_error *error)
{
    uint64_t content = digest_content(work, job, &job->cameras[view]);
    if (!mesh_prepare_history(work->mesh, job, view, RAYTRACE_HISTORY_WORDS, content, raster, error))
        return false;
    pass->history = raster->history;
    pass->next_history = raster->next_history;
    memcpy(pass->to_history, raster->to_history, sizeof pass->to_history);
    pass->still = pass->history.content == content;
    return true;
}

/* The Sobol sequence, moved so that it starts at the pixel's centre, and a little on for a balanced mean. */
static void sample_shift(uint32_t sample, int count, float shift[2])
{
    const uint32_t bits[2] = {raytrace_reverse(sample), raytrace_reverse(raytrace_pascal(sample))};
    float step = count ? exp2f(-ceilf(log2f((float)count))) : 0.0f;
    for (int axis = 0; axis < 2; axis++)
        shift[axis] = ray_fraction(bits[axis] ^ 1u << 31) - 0.5f + (count > 1 ? 0.5f * step : 0.0f);
}

static bool draw_view(raytrace_workspace *work, const plait_job *job, int view, raytrace_pass pass, plait_error *error)
{
    const plait_camera *camera = &job->cameras[view];
    mesh_pass raster;
    pass.target = job->targets[view].image;
    pass.rect = mesh_widen(pass.target.rect, job->live ? MESH_HISTORY_MARGIN : 0, &camera->view);
    pass.sample_count = max_int((int)rintf((float)work->settings.samples * job->quality), 1);
    pass.sharpness = mesh_sharpness(job->live, pass.sample_count);
    if (!lay_out_images(work, job, &camera->view, &pass, &raster, error) ||
        (job->live && !prepare_history(work, job, view, &pass, &raster, error)) ||
        !work->backend->begin(&work->scratch, &pass, job->device, error))
        return false;
    for (int sample = 0; sample < pass.sample_count; sample++) {
        float shift[2];
        /* An odd stride, so that frames at a lower quality still spread over the whole sequence. */
        pass.sample =
            (job->live ? (uint32_t)job->frame * (uint32_t)(work->settings.samples | 1) : 0) + (uint32_t)sample;
        sample_shift(pass.sample, job->live ? 0 : pass.sample_count, shift);
        raster.lens = pass.lens = mesh_make_lens(camera, shift);
        if ((pass.triangles &&
             !work->mesh->backend->run(work->mesh->scratch, job, &raster, MESH_STAGE_VISIBILITY, error)) ||
            !work->backend->sample(&work->scratch, &pass, job->device, error))
            return false;
    }
    return work->backend->end(&work->scratch, &pass, job->device, error);
}

bool raytrace_frame_draw(raytrace_workspace *work, const plait_job *job, plait_error *error)
{
    raytrace_pass pass;
    if (!raytrace_layer_prepare(work, job, &pass, error))
        return false;
    for (int view = 0; view < job->view_count; view++)
        if (!rect_is_empty(job->targets[view].image.rect) && !draw_view(work, job, view, pass, error))
            return false;
    return true;
}
