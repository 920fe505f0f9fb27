/* The avatar renderer's callbacks on the host. */
#include "renderers/avatar/avatar_renderer.h"

#include "base/box_measures.h"
#include "renderers/avatar/avatar_asset.h"
#include "renderers/avatar/avatar_decoder.h"
#include "renderers/avatar/avatar_frame.h"
#include "renderers/avatar/avatar_readers.h"

#include <stdlib.h>

/* In standard deviations, for an opaque Gaussian, with room for rounding. */
#define FARTHEST_SHOWN 3.34f
#define DEFAULT_SHADOW 0.5
/* A ball's radius is the mean distance of its Gaussians, and those lie on a surface. */
#define BALL_GROWTH 1.2f
/* Of the avatar's height: what lies lower than this is the floor, however near to a foot. */
#define SOLE_HEIGHT 0.01f

static const char *const avatar_options[] = {"drive",  "animation", "start",   "fps",    "input", "token",
                                             "listen", "key",       "relight", "shadow", NULL};

static void release_model(avatar_library *library, shared_model *shared)
{
    if (!shared || --shared->user_count > 0)
        return;
    shared_model **link = &library->models;
    while (*link != shared)
        link = &(*link)->next;
    *link = shared->next;
    avatar_takes_free(&shared->takes);
    avatar_packed_free(&shared->packed);
    avatar_model_free(&shared->model);
    free(shared->real_path);
    free(shared);
}

static bool acquire_model(avatar_asset *self, const plait_load *load, plait_error *error)
{
    bool relit = self->lighting != AVATAR_CAPTURED;
    char *real_path = realpath(load->path, NULL);
    for (shared_model *known = self->library->models; real_path && known; known = known->next)
        if (strcmp(known->real_path, real_path) == 0 && (known->relit || !relit))
            self->shared = known;
    if (self->shared || !real_path) {
        free(real_path);
        return self->shared ? ++self->shared->user_count : fail(error, "can't open it");
    }
    shared_model *shared = self->shared = allocate(1, sizeof *shared, error);
    if (!shared) {
        free(real_path);
        return false;
    }
    *shared = (shared_model){self->library->models, real_path, .user_count = 1};
    self->library->models = shared;
    bool done = avatar_read(load->path, relit, load->threads, &shared->model, error) &&
                avatar_pack(&shared->model, load->threads, &shared->packed, error);
    shared->relit = shared->model.materials.count > 0;
    return done && (shared->relit || !relit || fail(error, "it has no materials, so it can't be relit"));
}

static void unload(void *pointer)
{
    avatar_asset *self = pointer;
    avatar_source_close(&self->source);
    avatar_posing_free(&self->posing);
    release_model(self->library, self->shared);
    free(self->pose);
    free(self);
}

static bool read_shadow(const plait_load *load, float *strength, plait_error *error)
{
    bool casts = false;
    double value = 0.0;
    bool valid = load->flag(load, "shadow", &casts, NULL) || load->number(load, "shadow", 0, 1, &value, NULL);
    *strength = (float)(casts ? DEFAULT_SHADOW : value);
    return valid || fail(error, "\"shadow\" must be true, false or a strength from 0 to 1");
}

static bool fill_asset(avatar_asset *self, const plait_load *load, plait_error *error)
{
    if (!avatar_read_lighting(load, &self->lighting, error) || !read_shadow(load, &self->shadow, error) ||
        !acquire_model(self, load, error))
        return false;
    const avatar_model *model = &self->shared->model;
    self->source = (avatar_source){model, avatar_code_length(model), .notes = self->library->notes};
    self->pose = allocate((size_t)avatar_pose_count(&model->rig) + 1, sizeof(float), error);
    return self->pose && avatar_posing_create(&model->rig, &self->posing, error) &&
           avatar_source_load(&self->source, load, &self->shared->takes, error);
}

static plait_box rest_box(const avatar_packed *packed)
{
    return box_grow(packed->rest_centers, packed->largest_scale);
}

static bool load_file(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    avatar_asset *self = allocate(1, sizeof *self, error);
    if (!self)
        return false;
    self->library = user;
    if (!fill_asset(self, load, error)) {
        unload(self);
        return false;
    }
    const shared_model *shared = self->shared;
    *asset = (plait_asset){.data = self,
                           .kind = "avatar",
                           .count = shared->model.gaussians.count,
                           .up = PLAIT_UP_PLUS_Y,
                           .device_bytes = (shared->user_count == 1 ? shared->packed.bytes : 0) +
                                           shared->model.gaussians.count * AVATAR_SPLAT_PLANES * sizeof(uint32_t),
                           .state_bytes = sizeof(avatar_state) +
                                          shared->model.rig.skeleton.joints.count * sizeof(mesh_matrix) +
                                          (size_t)self->source.code_length * sizeof(float),
                           .rest = rest_box(&shared->packed)};
    return true;
}

/* A skinned centre is a mean of where its joints would put it, so it stays within the box around all of those. */
static bool update(const plait_element *element, double time, plait_error *error)
{
    avatar_asset *self = (avatar_asset *)element->asset;
    const avatar_model *model = &self->shared->model;
    const avatar_packed *packed = &self->shared->packed;
    avatar_state *state = element->state;
    const mesh_matrix *joints = avatar_joints(element);
    state->posed = false;
    if (!avatar_source_code(&self->source, time, element->code, element->code_length, avatar_code(element), error))
        return false;
    avatar_decode_pose(model, avatar_code(element), self->pose);
    avatar_pose_joints(&model->rig, self->pose, self->posing, avatar_joints(element));
    state->centers = model->influences.count ? box_empty() : packed->joint_boxes[0];
    float stretch = model->influences.count ? 0.0f : 1.0f;
    for (size_t joint = 0; joint < model->rig.skeleton.joints.count; joint++) {
        plait_box moved = affine_box(joints[joint].rows, &packed->joint_boxes[joint]);
        box_include_box(&state->centers, &moved);
        stretch = plait_max(affine_stretch(joints[joint].rows), stretch);
    }
    state->reach = FARTHEST_SHOWN * packed->largest_scale * stretch;
    state->posed = box_is_finite(&state->centers) && isfinite(state->reach);
    return state->posed || fail(error, "its code takes it out of the range of floats");
}

static void bounds(const plait_element *element, plait_box *box)
{
    const avatar_packed *packed = &((const avatar_asset *)element->asset)->shared->packed;
    const avatar_state *state = element->state;
    *box = state->posed ? box_grow(box_intersect(state->centers, &element->crop), SPLAT_SCREEN_REACH * state->reach)
                        : rest_box(packed);
}

static plait_probe *probe(const plait_element *element)
{
    const avatar_asset *self = element->asset;
    const plait_box *box = &self->shared->packed.rest_centers;
    plait_probe *own = &((avatar_state *)element->state)->probe;
    vector_store(box_center(box), own->center);
    return self->lighting == AVATAR_PROBE ? own : NULL;
}

static bool shadow(const plait_element *element, plait_shadow *cast)
{
    const avatar_asset *self = element->asset;
    const avatar_model *model = &self->shared->model;
    const avatar_packed *packed = &self->shared->packed;
    if (self->shadow <= 0.0f || !((const avatar_state *)element->state)->posed)
        return false;
    cast->strength = self->shadow;
    cast->floor =
        packed->rest_centers.min[1] + SOLE_HEIGHT * (packed->rest_centers.max[1] - packed->rest_centers.min[1]);
    cast->ball_count = packed->ball_count;
    for (int index = 0; index < packed->ball_count; index++) {
        const avatar_ball *ball = &packed->balls[index];
        const mesh_matrix skin = avatar_skin(model->influences.items, avatar_joints(element), ball->middle);
        float scale = cbrtf(fabsf(affine_determinant(skin.rows)));
        cast->balls[index] = (plait_ball){.radius = BALL_GROWTH * ball->radius * scale,
                                          .extent = (ball->extent + packed->largest_scale) * scale};
        vector_store(vector_move(skin.rows, ball->center), cast->balls[index].center);
    }
    return true;
}

bool avatar_renderer_create(const plait_notes *notes, plait_renderer *renderer, plait_error *error)
{
    avatar_library *library = allocate(1, sizeof *library, error);
    if (!library)
        return false;
    library->notes = notes;
    *renderer = (plait_renderer){PLAIT_RENDERER_HEADER,
                                 .name = "avatar",
                                 .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_MERGES | PLAIT_CUTS,
                                 .options = avatar_options,
                                 .user = library,
                                 .accepts = avatar_file_accepts,
                                 .load = load_file,
                                 .unload = unload,
                                 .open = avatar_open,
                                 .close = avatar_close,
                                 .update = update,
                                 .bounds = bounds,
                                 .render = avatar_render,
                                 .grow = avatar_stand_ins_grow,
                                 .probe = probe,
                                 .shadow = shadow};
    return true;
}

bool avatar_describe_call(const plait_renderer *renderer, void *asset, plait_call_report *report)
{
    const avatar_source *source = asset;
    if ((renderer->unload != unload && renderer->unload != decoder_unload) || !source->listener)
        return false;
    call_listener_describe(source->listener, report);
    return true;
}
