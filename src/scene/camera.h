#pragma once

#include "scene/scene.h"

bool camera_check(const plait_camera_desc *camera, plait_error *error);

/* Checks a view, fills in its defaults and derives the rest. */
bool camera_from_view(const plait_view *view, plait_camera *camera, plait_error *error);
