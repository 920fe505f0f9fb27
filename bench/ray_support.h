/* What the ray tracer's benchmarks share. */
#pragma once

#include "bench_support.h"
#include "device/device.h"
#include "rays/ray_stage.h"

/* From "MODEL" or "MODEL@x,y,z,x,y,z", which also gives a camera's position and what it looks at. */
static inline plait_scene *load_for_rays(const char *argument, const char *options)
{
    plait_error error;
    char *path = copy_text(argument, &error);
    require(path, &error);
    plait_scene *scene = load_scene(NULL, false);
    char *next = strrchr(path, '@');
    if (next) {
        plait_camera_desc camera = {.fov_y = 90.0f};
        *next = '\0';
        for (int index = 0; index < 6; index++)
            (index < 3 ? camera.position : camera.look_at)[index % 3] = strtof(next + 1, &next);
        require(plait_scene_set_camera(scene, &camera, &error), &error);
    }
    require(plait_scene_add(scene, &(plait_element_desc){path, "raytrace", options}, &error) >= 0, &error);
    free(path);
    return scene;
}

static inline double millions_a_second(ray_list list, double ms)
{
    return list.count / ms * 1e-3;
}
