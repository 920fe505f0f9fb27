#pragma once

#include "scene/scene.h"

/* Adds a scene file's text. Paths in it are relative to `folder`. If it fails, the scene is as it was. */
bool scene_add_text(plait_scene *scene, const char *text, size_t length, const char *folder, plait_error *error);
