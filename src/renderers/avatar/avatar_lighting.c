#include "renderers/avatar/avatar_asset.h"

bool avatar_read_lighting(const plait_load *load, avatar_lighting *lighting, plait_error *error)
{
    static const char *const choices[] = {"probe", NULL};
    bool relit = false;
    bool is_flag = load->flag(load, "relight", &relit, NULL);
    *lighting = !is_flag ? AVATAR_PROBE : relit ? AVATAR_SCENE_LIGHTS : AVATAR_CAPTURED;
    return is_flag || load->choice(load, "relight", choices, &(int){0}, NULL) ||
           fail(error, "\"relight\" must be true, false or \"probe\"");
}

avatar_lights avatar_lights_at(const plait_job *job, const plait_element *element, const plait_probe *probe)
{
    const plait_lights *scene = job->lights;
    avatar_lights lights = {.sun_direction = vector_load(scene->sun_direction),
                            .sun_color =
                                vector_scale(vector_load(scene->sun_color), probe->taken ? probe->sun_share : 1.0f),
                            .viewer = vector_load(job->viewer)};
    memcpy(lights.to_world, element->to_world, sizeof lights.to_world);
    if (probe->taken || scene->environment)
        memcpy(lights.diffuse, probe->taken ? probe->diffuse : scene->environment->diffuse, sizeof lights.diffuse);
    else
        memcpy(lights.diffuse[0], scene->ambient_color, sizeof scene->ambient_color);
    return lights;
}
