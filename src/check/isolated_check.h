/* Checking an element whose renderer runs only in a child process. The child runs the check on a copy of it. */
#pragma once

#include "remote/message.h"
#include "scene/scene.h"

/* The child's side. `asset` is the one that it loaded last. */
void answer_check(plait_scene *scene, const scene_asset *asset, message *request, message *answer);
