#include "renderers/mesh/mesh_stages.h"

#include "base/digest.h"
#include "renderers/mesh/mesh_screen.h"

enum {
    MOST_SENT_SAMPLES = 16 /* each has its own images */
};

static const char shadow_name[] = "shadow map";
static const char visibility_name[] = "visibility";
static const char occlusion_name[] = "occlusion";

typedef struct layer_traits {
    mesh_settings settings;
    bool lit;
    bool blends;
    uint64_t shadow_digest;
} layer_traits;

/* By the materials, whether or not a part uses them: a stage is only an offer. */
static layer_traits find_traits(const plait_job *job)
{
    layer_traits traits = {.shadow_digest = digest_floats(1, job->lights->sun_direction, 3)};
    for (const plait_element *element = job->elements; element < job->elements + job->element_count; element++) {
        const mesh_asset *asset = element->asset;
        mesh_settings_include(&traits.settings, &asset->settings);
        for (size_t index = 0; index < asset->model.materials.count; index++) {
            traits.lit |= !asset->model.materials.items[index].unlit;
            traits.blends |= asset->model.materials.items[index].alpha_mode == MESH_BLENDED;
        }
        traits.shadow_digest = mesh_element_digest(traits.shadow_digest, element, job->time);
    }
    return traits;
}

int mesh_list_stages(const plait_job *job, plait_stage *stages)
{
    const layer_traits traits = find_traits(job);
    int size = traits.settings.shadow_size;
    int count = 0;
    if (size > 0 && traits.lit && mesh_has_sun(job))
        stages[count++] = (plait_stage){shadow_name,          -1,
                                        {0, 0, size, size},   (size_t)size * sizeof(float),
                                        .render_reads = true, .version = traits.shadow_digest | 1};
    /* Blended fragments are lists of any length, which only the device that shades can hold. */
    for (int view = 0; !traits.blends && view < job->view_count; view++) {
        const mesh_sampling sampling = mesh_choose_sampling(&traits.settings, traits.lit, job, view);
        if (rect_is_empty(job->targets[view].image.rect) || sampling.count > MOST_SENT_SAMPLES)
            continue;
        plait_rect rect = mesh_image_rect(&job->cameras[view].view, job->targets[view].image.rect, sampling.margin);
        /* Each has two planes for a sample. A row of cells stands for two of pixels. */
        stages[count++] = (plait_stage){visibility_name,
                                        view,
                                        rect,
                                        (size_t)rect.width * sizeof(float),
                                        2 * sampling.count,
                                        sampling.margin + MESH_SMOOTHING_MARGIN,
                                        .render_reads = true};
        if (!sampling.occludes)
            continue;
        stages[count] = (plait_stage){occlusion_name,
                                      view,
                                      rect,
                                      (size_t)divide_up(rect.width, 2) * sizeof(float) / 2,
                                      2 * sampling.count,
                                      MESH_HISTORY_MARGIN + MESH_SMOOTHING_MARGIN,
                                      1u << (count - 1),
                                      true};
        count++;
    }
    return count;
}

static const plait_stage *find_stage(const plait_job *job, const char *name, int view)
{
    for (const plait_stage *stage = job->stages; stage && stage < job->stages + job->stage_count; stage++)
        if (stage->name == name && stage->view == view && stage->memory)
            return stage;
    return NULL;
}

static mesh_given find_given(const plait_job *job)
{
    mesh_given given = {find_stage(job, shadow_name, -1)};
    for (int view = 0; view < job->view_count; view++) {
        given.visibility[view] = find_stage(job, visibility_name, view);
        given.occlusion[view] = find_stage(job, occlusion_name, view);
    }
    return given;
}

bool mesh_run_stage(const plait_job *job, int index, plait_rect rows, plait_error *error)
{
    mesh_workspace *work = job->workspace;
    const plait_stage *stage = &job->stages[index];
    if (!mesh_frame_prepare(work, job, error))
        return false;
    if (stage->name == shadow_name)
        return mesh_draw_shadow_rows(work, job, rows, mesh_stage_row(stage, 0, rows.y),
                                     (int)(stage->row_bytes / sizeof(float)), error);
    const plait_stage *visibility = find_stage(job, visibility_name, stage->view);
    const mesh_sampling sampling = mesh_choose_sampling(&work->draws.settings, true, job, stage->view);
    mesh_pass pass = mesh_start_pass(work, job);
    pass.rect = stage == visibility ? rows : stage->rect;
    pass.cells = rect_in_tiles(rows, 2);
    for (int sample = 0; sample < sampling.count; sample++) {
        mesh_aim_sample(&pass, job, stage->view, &sampling, sample);
        mesh_use_images(&pass, visibility, stage == visibility ? NULL : stage, sample);
        if (!(stage == visibility ? work->backend->run(work->scratch, job, &pass, MESH_STAGE_VISIBILITY, error)
                                  : mesh_find_occlusion(work, job, pass, error)))
            return false;
    }
    return true;
}

/* Visibility notes each cluster's draw as it goes, but here another device has done some of that. */
static bool number_clusters(mesh_workspace *work, const plait_device *device, plait_error *error)
{
    work->is_numbered = work->is_numbered || mesh_draws_number(&work->draws, device, error);
    return work->is_numbered;
}

bool mesh_finish_stages(const plait_job *job, plait_error *error)
{
    mesh_workspace *work = job->workspace;
    if (!mesh_frame_prepare(work, job, error) || (job->stage_count > 0 && !number_clusters(work, job->device, error)))
        return false;
    work->given = find_given(job);
    return mesh_frame_draw_listed(work, job, error);
}
