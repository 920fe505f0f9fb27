#pragma once

#include "scene/scene.h"

bool camera_check(const plait_camera_desc *camera, plait_error *error);

/* From the front and a little above, as near as shows all of the box. */
plait_camera_desc camera_framing(plait_box box, float aspect);
/* One view, or parallel eyes. */
void camera_views(plait_camera_desc camera, int width, int height, int view_count, plait_view *views);

/* Checks a view, fills in its defaults and derives the rest. */
bool camera_from_view(const plait_view *view, plait_camera *camera, plait_error *error);
