/* The renderers that a scene's elements can name. */
#pragma once

#include "scene/scene.h"

bool registry_add_built_in(plait_scene *scene, plait_error *error);

/* Checks a renderer, wraps it if it declares limits, and keeps it under no name. The scene owns the result. */
scene_renderer *registry_keep(plait_scene *scene, const plait_renderer *renderer, plait_error *error);
/* Adds a renderer that has none of the limits that need an adapter, and takes its `user`, even on failure. */
bool registry_adopt(plait_scene *scene, const plait_renderer *renderer, plait_error *error);
void registry_free(scene_renderer *renderer);

/* Whether it is chosen by a file, and so can't do without one. */
bool registry_opens_files(const scene_renderer *renderer);
/* NULL if there is none. */
const scene_renderer *registry_accepting(const plait_scene *scene, const char *path);
/* The renderer or plug-in that the element names, or else the one that accepts its file. */
const scene_renderer *registry_find(plait_scene *scene, const plait_element_desc *desc, const char *path,
                                    plait_error *error);

/* Plug-ins go by their paths alone, so that the order of a scene's elements does not matter. */
const scene_renderer *registry_named(const plait_scene *scene, const char *name);
