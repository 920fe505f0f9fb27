#include "base/file.h"
#include "cli/cli.h"

static bool add_inputs(plait_scene *scene, const options *given, plait_error *error)
{
    for (int index = 0; index < given->input_count; index++)
        if (!plait_scene_add_file(scene, given->inputs[index], error))
            return false;
    return given->input_count > 0 || plait_scene_add_demo(scene, error);
}

static plait_scene *create_scene(const options *given, plait_error *error)
{
    return plait_scene_create(&(plait_scene_desc){.notes = printed_notes,
                                                  .adaptive = given->adaptive || given->given & OPTION_QUALITY,
                                                  .plugins = given->given & OPTION_PLUGINS,
                                                  .up = given->up},
                              error);
}

plait_scene *load_inputs(const options *given, plait_error *error)
{
    plait_scene *scene = create_scene(given, error);
    if (scene && add_inputs(scene, given, error))
        return scene;
    plait_scene_destroy(scene);
    return NULL;
}

bool session_open(session *self, const options *given, plait_error *error)
{
    *self = (session){.scene = create_scene(given, error), .view_count = given->given & OPTION_STEREO ? 2 : 1};
    if (!self->scene)
        return false;
    /* The engine first, so that a slip in its options does not wait for a large file. */
    plait_engine_desc desc = given->engine;
    desc.scene = self->scene;
    if (desc.format == PLAIT_FORMAT_BYTE && given->output && path_ends_with(given->output, ".exr"))
        desc.format = PLAIT_FORMAT_HALF;
    self->trace = given->trace ? plait_trace_open(given->trace, error) : NULL;
    if (given->trace && !self->trace)
        return false;
    self->engine = plait_engine_create(&desc, error);
    if (!self->engine || !add_inputs(self->scene, given, error))
        return false;
    plait_scene_views(self->scene, given->width, given->height, self->view_count, self->views);
    self->path = given->cameras ? plait_path_load(self->scene, given->cameras, error) : NULL;
    return self->path || !given->cameras;
}

bool session_render(const session *self, const options *given, plait_frame_desc desc, plait_frame *frame,
                    plait_error *error)
{
    desc.views = desc.views ? desc.views : self->views;
    desc.view_count = self->view_count;
    desc.time += given->time;
    desc.quality = (float)given->quality;
    desc.foveation = (float)given->foveation;
    if (!plait_render(self->engine, &desc, frame, error))
        return false;
    if (self->trace)
        plait_trace_add(self->trace, frame);
    return true;
}

bool session_close(session *self, bool done, plait_error *error)
{
    plait_path_destroy(self->path);
    plait_engine_destroy(self->engine);
    plait_scene_destroy(self->scene);
    return plait_trace_close(self->trace, done, error) && done;
}
