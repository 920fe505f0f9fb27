#include "renderers/nerf/nerf_pass.h"

#include "base/geometry.h"

/* At full quality these three are instant-ngp's. */
#define STEP_LENGTH (1.7320508f / 1024.0f)
#define CONE (1.0f / 256.0f)
#define LEAST_TRANSPARENCY 0.01f

#define COARSEST_STEP_FACTOR 4.0f
#define COARSEST_TRANSPARENCY 0.08f
#define SHADING_WEIGHT (1.0f / 512.0f)
/* Where colour has no limit, the faintest sample can still show. */
#define HIGH_RANGE_SHADING_WEIGHT 1e-5f
#define NO_KNEE 1e12f
#define GOLDEN_FRACTION 0.618034f

static nerf_steps choose_steps(int cascades, float coarseness, float phase)
{
    float factor = powf(COARSEST_STEP_FACTOR, coarseness);
    nerf_steps steps = {.length = STEP_LENGTH * factor, .growth = 1.0f, .knee_step = NO_KNEE, .phase = phase};
    if (cascades > 1) {
        steps.cone = CONE * factor;
        steps.growth = log2f(1.0f + steps.cone);
        steps.knee_step = 1.0f / log1pf(steps.cone);
    }
    steps.knee_distance = steps.knee_step * steps.length;
    steps.inverse_length = 1.0f / steps.length;
    steps.inverse_growth = 1.0f / steps.growth;
    steps.inverse_knee_distance = 1.0f / steps.knee_distance;
    return steps;
}

/* Hammersley's points, centred on the pixel. */
static void place_sample(int sample, int samples, float offset[2])
{
    offset[0] = ((float)sample + 0.5f) / (float)samples;
    offset[1] = 0.5f / (float)samples;
    for (int bit = 0; sample >> bit; bit++)
        offset[1] += (float)(sample >> bit & 1) / (float)(2 << bit);
}

static void aim(const plait_camera *camera, const float from_world[3][4], const float offset[2], nerf_pass *pass)
{
    float from_camera[3][4];
    affine_multiply(from_world, camera->to_world, from_camera);
    for (int axis = 0; axis < 3; axis++) {
        float *row = pass->from_pixel[axis];
        row[0] = from_camera[axis][0] / camera->focal[0];
        row[1] = from_camera[axis][1] / camera->focal[1];
        row[2] =
            from_camera[axis][2] + row[0] * (offset[0] - camera->center[0]) + row[1] * (offset[1] - camera->center[1]);
        pass->origin[axis] = from_camera[axis][3];
    }
}

void nerf_pass_prepare(const plait_job *job, int view, int sample, const nerf_field *field, nerf_pass *pass)
{
    const plait_element *element = &job->elements[0];
    const plait_camera *camera = &job->cameras[view];
    const nerf_model *model = element->asset;
    float coarseness = 1.0f - plait_clamp(job->quality, 0.0f, 1.0f);
    /* The file's axes are the field's in another order, so a box stays a box. */
    plait_box kept = box_intersect(model->bounds, &element->crop);
    *pass = (nerf_pass){
        .field = *field,
        .steps = choose_steps(field->cascades, coarseness, fmodf(0.5f + GOLDEN_FRACTION * (float)sample, 1.0f)),
        .target = job->targets[view],
        .tile_columns = plait_tile_count(camera->view.width),
        .near = camera->view.near,
        .box = affine_box(model->from_file, &kept),
        .crop = model->crop,
        .least_transparency = LEAST_TRANSPARENCY * powf(COARSEST_TRANSPARENCY / LEAST_TRANSPARENCY, coarseness),
        .shading_weight = field->high_range ? HIGH_RANGE_SHADING_WEIGHT : SHADING_WEIGHT,
        .gain = model->gain,
        .linear_colors = model->linear_colors,
        .sample = sample,
        .samples = model->samples,
    };
    if (box_is_empty(&pass->box))
        pass->box = (plait_box){{0.0f}, {0.0f}};
    memcpy(pass->to_crop, model->to_crop, sizeof pass->to_crop);

    float from_world[3][4];
    float offset[2];
    affine_multiply(model->from_file, element->to_object, from_world);
    place_sample(sample, model->samples, offset);
    aim(camera, from_world, offset, pass);
}
