/* The scene file's "post". */
#pragma once

#include "scene/scene.h"

bool post_settings_read(const json_t *object, plait_post_desc *post, plait_error *error);
json_t *post_settings_json(const plait_post_desc *post);
