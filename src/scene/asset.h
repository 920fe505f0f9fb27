/* Loads each file once for each renderer and set of options. */
#pragma once

#include "scene/scene.h"

/* The checks that cost nothing: the file is there, a renderer takes it, and that knows the options. */
bool asset_check(plait_scene *scene, const plait_element_desc *desc, plait_error *error);

/* The scene owns the result. */
const scene_asset *asset_acquire(plait_scene *scene, const plait_element_desc *desc, plait_error *error);
/* For a file whose path already has the folder in it. */
const scene_asset *asset_acquire_found(plait_scene *scene, const plait_element_desc *desc, plait_error *error);
/* The same file and options, for another renderer. */
const scene_asset *asset_acquire_again(plait_scene *scene, const scene_asset *earlier, const scene_renderer *renderer,
                                       plait_error *error);
void asset_free(scene_asset *asset);
