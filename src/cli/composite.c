#include "cli/cli.h"

#include <limits.h>

/* The layers are the elements of a scene, seen in one view of their size. */
static bool add_layers(plait_scene *scene, const options *given, plait_view *view, plait_error *error)
{
    for (int index = 0; index < given->input_count; index++) {
        const char *path = given->inputs[index];
        plait_element_info info;
        if (plait_scene_add(scene, &(plait_element_desc){.file = path, .renderer = "picture"}, error) < 0 ||
            !plait_scene_element(scene, index, &info, error))
            return false;
        if (index == 0)
            plait_scene_views(scene, info.picture_size[0], info.picture_size[1], 1, view);
        if (info.picture_size[0] != view->width || info.picture_size[1] != view->height)
            return fail(error, "%s: it is %dx%d, but %s is %dx%d; layers must have one size", path,
                        info.picture_size[0], info.picture_size[1], given->inputs[0], view->width, view->height);
    }
    return true;
}

static bool run(const options *given, plait_error *error)
{
    if (!given->output)
        return fail_argument(error, "say where the picture goes: -o out.png");
    if (!plait_check_output(given->output, error))
        return false;
    session work = {.scene = plait_scene_create(NULL, error), .view_count = 1};
    /* Files come as floats and cross no link, so nothing is gained by rounding them or by starting a GPU. */
    plait_engine_desc desc = {work.scene, given->engine.devices ? given->engine.devices : "cpu",
                              .format = PLAIT_FORMAT_FLOAT, .notes = printed_notes};
    work.engine = work.scene ? plait_engine_create(&desc, error) : NULL;
    plait_frame frame;
    bool done = work.engine && add_layers(work.scene, given, work.views, error) &&
                session_render(&work, given, (plait_frame_desc){0}, &frame, error) &&
                plait_frame_write(&frame, given->output, error);
    return session_close(&work, done, error);
}

const command composite_command = {
    .name = "composite",
    .arguments = "LAYER... -o OUT",
    .summary = "composite .npy or .exr layers from other programs by depth",
    .options = OPTION_OUTPUT | OPTION_DEVICES,
    .least_inputs = 1,
    .most_inputs = INT_MAX,
    .run = run,
};
