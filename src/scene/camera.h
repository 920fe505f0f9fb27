#pragma once

#include "scene/scene.h"

bool camera_check(const plait_camera_desc *camera, plait_error *error);

#define DEFAULT_NEAR 0.05f

/* From the front and a little above, as near as shows all of the box. */
plait_camera_desc camera_framing(plait_box box, float aspect);
/* For a camera that looks down -Z: moves `look_at`, where orbits turn, as far as the scene's middle if it is ahead. */
void camera_focus_ahead(const plait_scene *scene, plait_camera_desc *camera);
/* Its own, or else one that frames its elements. */
plait_camera_desc scene_camera(const plait_scene *scene, float aspect);
/* One view, or parallel eyes. */
void camera_views(plait_camera_desc camera, int width, int height, int view_count, plait_view *views);
void view_to_eyes(const plait_view *middle, float eye_distance, int view_count, plait_view *views);
/* Keeps the vertical field and the shape of a pixel. */
void view_reshape(plait_view *view, int width, int height);

/* Checks a view, fills in its defaults and derives the rest. */
bool camera_from_view(const plait_view *view, plait_camera *camera, plait_error *error);
