/* What the crowd's tests share. In options, single quotes stand for double ones. */
#pragma once

#include "support/mesh_scenes.h"

#include <plait/crowd.h>

static inline int try_crowd(plait_scene *scene, const char *file, const char *options, plait_error *error)
{
    char text[1024];
    snprintf(text, sizeof text, "{%s}", options);
    for (char *next = strchr(text, '\''); next; next = strchr(next, '\''))
        *next = '"';
    const test_path folder = scratch_path("");
    return plait_scene_add(
        scene, &(plait_element_desc){.file = file, .renderer = "crowd", .options = text, .folder = folder.text}, error);
}

static inline plait_scene *crowd_scene(const char *file, const char *options)
{
    plait_error error;
    plait_scene *scene = empty_scene();
    assert_ok(try_crowd(scene, file, options, &error) == 0, error);
    return scene;
}

static inline void add_avatars(plait_scene *scene, plait_avatars avatars)
{
    plait_error error;
    assert_ok(plait_crowd_add(scene, 0, &avatars, NULL, &error), error);
}

static inline plait_crowd_info crowd_info(const plait_scene *scene)
{
    plait_error error;
    plait_crowd_info info;
    assert_ok(plait_crowd_describe(scene, 0, &info, &error), error);
    return info;
}

static inline void aim(plait_scene *scene, plait_camera_desc camera, int width, int height, int count,
                       plait_view *views)
{
    plait_error error;
    assert_ok(plait_scene_set_camera(scene, &camera, &error), error);
    plait_scene_views(scene, width, height, count, views);
}

/* Frees both. */
static inline void assert_alike(test_picture a, test_picture b, double least_psnr)
{
    double covered = 0.0;
    for (int index = 0; index < a.width * a.height; index++)
        covered += a.pixels[index].alpha;
    double psnr = picture_psnr(a, b);
    free(a.pixels);
    free(b.pixels);
    assert_true(covered > 0.01 * a.width * a.height);
    if (!(psnr >= least_psnr))
        fail_msg("%.1f dB, not %.1f", psnr, least_psnr);
}
