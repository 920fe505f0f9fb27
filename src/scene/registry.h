/* The renderers that a scene's elements can name. */
#pragma once

#include "scene/scene.h"

bool registry_add_built_in(plait_scene *scene, plait_error *error);

/* By name if there is one, or else the one that accepts the file. */
const scene_renderer *registry_find(const plait_scene *scene, const char *name, const char *path, plait_error *error);
