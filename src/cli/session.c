#include "cli/cli.h"

static bool add_inputs(plait_scene *scene, const options *given, plait_error *error)
{
    for (int index = 0; index < given->input_count; index++)
        if (!plait_scene_add_file(scene, given->inputs[index], error))
            return false;
    return given->input_count > 0 || plait_scene_add_demo(scene, error);
}

static plait_scene *create_scene(plait_error *error)
{
    return plait_scene_create(&(plait_scene_desc){.notes = printed_notes}, error);
}

plait_scene *load_inputs(const options *given, plait_error *error)
{
    plait_scene *scene = create_scene(error);
    if (scene && add_inputs(scene, given, error))
        return scene;
    plait_scene_destroy(scene);
    return NULL;
}

bool session_open(session *self, const options *given, plait_error *error)
{
    *self = (session){.scene = create_scene(error), .view_count = given->given & OPTION_STEREO ? 2 : 1};
    if (!self->scene)
        return false;
    /* The engine first, so that a slip in its options does not wait for a large file. */
    plait_engine_desc desc = given->engine;
    desc.scene = self->scene;
    self->engine = plait_engine_create(&desc, error);
    if (!self->engine || !add_inputs(self->scene, given, error))
        return false;
    plait_scene_views(self->scene, given->width, given->height, self->view_count, self->views);
    return true;
}

void session_close(session *self)
{
    plait_engine_destroy(self->engine);
    plait_scene_destroy(self->scene);
}
