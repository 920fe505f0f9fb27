/* The one place that knows the built-in renderers by name. */
#include "renderers/avatar/avatar_renderer.h"
#include "renderers/crowd/crowd_renderer.h"
#include "renderers/mesh/mesh_renderer.h"
#include "renderers/nerf/nerf_renderer.h"
#include "renderers/particles/particle_renderer.h"
#include "renderers/picture/picture_renderer.h"
#include "renderers/raytrace/raytrace_renderer.h"
#include "renderers/splat/splat_renderer.h"
#include "renderers/splat/splat_shapes.h"
#include "scene/registry.h"

bool registry_add_built_in(plait_scene *scene, plait_error *error)
{
    /* The first that accepts a file gets it. */
    const plait_renderer renderers[] = {
        splat_renderer,   splat_shape_renderer(), nerf_renderer,     mesh_renderer,
        picture_renderer, crowd_renderer(),       raytrace_renderer, particle_renderer,
    };
    for (int index = 0; index < COUNT_OF(renderers); index++)
        if (!plait_scene_add_renderer(scene, &renderers[index], error))
            return false;
    plait_renderer avatars;
    if (!avatar_renderer_create(&scene->notes, &avatars, error) || !registry_adopt(scene, &avatars, error))
        return false;
    for (size_t index = 0; index < scene->renderers.count; index++)
        scene->renderers.items[index]->is_built_in = true;
    return true;
}

bool plait_scene_add_decoder(plait_scene *scene, const plait_decoder *decoder, plait_error *error)
{
    plait_renderer adapted;
    return avatar_adapt_decoder(decoder, &scene->notes, &adapted, error) && registry_adopt(scene, &adapted, error);
}

bool plait_scene_call_report(const plait_scene *scene, int element, plait_call_report *report, plait_error *error)
{
    const scene_asset *asset =
        element >= 0 && element < plait_scene_element_count(scene) ? scene->elements.items[element].asset : NULL;
    return (asset && avatar_describe_call(&asset->renderer->callbacks, asset->loaded.data, report)) ||
           fail_argument(error, "there is no element %d with the option \"listen\"", element);
}
