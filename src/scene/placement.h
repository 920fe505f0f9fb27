/* From a file's axes to the world's: standing it upright, cropping and placing it. */
#pragma once

#include "scene/scene.h"

/* The element's `up` comes first. These two take a crop of NULL for none. */
void placement_set_crop(scene_element *element, const plait_box *crop);
bool placement_check_crop(const plait_box *crop, plait_error *error);

void placement_set(scene_element *element, const plait_placement *placement);
