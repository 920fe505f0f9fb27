/* The one place that knows the built-in renderers by name. */
#include "renderers/mesh/mesh_renderer.h"
#include "renderers/nerf/nerf_renderer.h"
#include "renderers/picture/picture_renderer.h"
#include "renderers/raytrace/raytrace_renderer.h"
#include "renderers/splat/splat_renderer.h"
#include "renderers/splat/splat_shapes.h"
#include "scene/registry.h"

bool registry_add_built_in(plait_scene *scene, plait_error *error)
{
    /* The first that accepts a file gets it. */
    const plait_renderer renderers[] = {
        splat_renderer, splat_shape_renderer(), nerf_renderer, mesh_renderer, picture_renderer, raytrace_renderer,
    };
    for (int index = 0; index < COUNT_OF(renderers); index++)
        if (!plait_scene_add_renderer(scene, &renderers[index], error))
            return false;
    return true;
}
