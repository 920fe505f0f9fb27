/* Lays out a job's images, and runs its stages in order. */
#pragma once

#include "renderers/mesh/mesh_draws.h"

#define MESH_HISTORY_MARGIN 16 /* pixels, so that a band that moves a little finds its history */

/* What one job left of one view. A device may draw several bands of a view in a frame, so each has its own. */
typedef struct mesh_kept_band {
    uint64_t layer;
    int view;
    uint64_t stamp; /* the frame's number, and one; 0 if it holds nothing */
    plait_camera camera;
    device_scratch pixels;
    mesh_history image;
} mesh_kept_band;

/* Images that plait has had made already. Each may be NULL. */
typedef struct mesh_given {
    const plait_stage *shadow;
    const plait_stage *visibility[PLAIT_MAX_VIEWS];
    const plait_stage *occlusion[PLAIT_MAX_VIEWS];
} mesh_given;

typedef struct mesh_sampling {
    bool temporal;
    bool occludes;
    int count;
    float occlusion_radius;
    int margin; /* of the images, around the target */
} mesh_sampling;

typedef struct mesh_workspace {
    const mesh_backend *backend;
    void *scratch;
    mesh_draws draws;
    uint64_t listed_layer; /* what `draws` holds */
    uint64_t listed_stamp;
    uint64_t numbering; /* a digest of which clusters each draw has */
    bool is_numbered;   /* draws.cluster_draws is filled for them all */
    mesh_given given;
    device_scratch images;
    device_scratch shadow_map;
    bool shadow_is_current;
    float shadow_sun[3];
    device_scratch environment;
    const plait_environment *uploaded;
    ARRAY(mesh_kept_band) bands;
} mesh_workspace;

/* Fills work->draws, once for all of a frame's jobs and stages. */
bool mesh_frame_prepare(mesh_workspace *work, const plait_job *job, plait_error *error);
/* After that, or for a renderer that fills work->draws itself. */
bool mesh_frame_draw_listed(mesh_workspace *work, const plait_job *job, plait_error *error);
/* Only the camera's rotation, focal lengths and centre count. `shift` moves the sample from the pixel's centre. */
mesh_lens mesh_make_lens(const plait_camera *camera, const float shift[2]);
/* Points `lights` at the device's copy. */
bool mesh_upload_environment(mesh_workspace *work, const plait_device *device, plait_lights *lights,
                             plait_error *error);
/* Leaves the struct itself. */
void mesh_workspace_free(mesh_workspace *work, const plait_device *device);

/* Several samples filter a texture too, so each can be sharper. */
static inline float mesh_sharpness(bool temporal, int sample_count)
{
    return temporal ? 0.5f : plait_max(powf((float)sample_count, -0.8f), 1.0f / 16.0f);
}

plait_rect mesh_widen(plait_rect rect, int margin, const plait_view *view);
/* Fills `shadow` but for its translation, and where the sun's camera is, if there are shadows. Draws the map only if it
 * isn't given, and the geometry or the sun has moved. */
bool mesh_find_shadow(mesh_workspace *work, const plait_job *job, mesh_shadow *shadow, vector3 *sun,
                      plait_error *error);
/* Fills the pass's history, next_history and to_history for its `shaded` rectangle. */
bool mesh_prepare_history(mesh_workspace *work, const plait_job *job, int view, int pixel_words, uint64_t content,
                          mesh_pass *pass, plait_error *error);

/* The steps that a stage takes on its own. */

static inline int mesh_aligned_pitch(int width)
{
    return (int)round_up((size_t)width, MESH_ROW_ALIGNMENT);
}

static inline bool mesh_has_sun(const plait_job *job)
{
    return vector_length(vector_load(job->lights->sun_color)) > 0.0f;
}

static inline float *mesh_stage_row(const plait_stage *stage, int plane, int y)
{
    return (float *)((char *)stage->memory + (size_t)plane * stage->plane_bytes +
                     (size_t)(y - stage->rect.y) * stage->row_bytes);
}

mesh_pass mesh_start_pass(const mesh_workspace *work, const plait_job *job);
/* `map` is at the first of those rows. Without shadows, it does nothing. */
bool mesh_draw_shadow_rows(mesh_workspace *work, const plait_job *job, plait_rect rows, float *map, int pitch,
                           plait_error *error);
mesh_sampling mesh_choose_sampling(const mesh_settings *settings, bool lit, const plait_job *job, int view);
plait_rect mesh_image_rect(const plait_view *view, plait_rect target, int margin);
void mesh_aim_sample(mesh_pass *pass, const plait_job *job, int view, const mesh_sampling *sampling, int sample);
/* Points the pass's `rect` and `cells` into that sample's planes. `occlusion` may be NULL. */
void mesh_use_images(mesh_pass *pass, const plait_stage *visibility, const plait_stage *occlusion, int sample);
bool mesh_find_occlusion(mesh_workspace *work, const plait_job *job, mesh_pass pass, plait_error *error);
