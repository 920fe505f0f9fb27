/* The soft shadows that elements cast on the composited frame. */
#pragma once

#include "device/list_upload.h"
#include "engine/frame_layout.h"
#include "layer/shadow_pass.h"

typedef struct shadow_lists {
    ARRAY(shadow_caster) casters;
    ARRAY(plait_ball) balls;
    list_upload upload;
} shadow_lists;

/* Enqueues on the display device, which must be entered. There is an image for each view. */
bool shadows_cast(shadow_lists *self, const plait_scene *scene, const frame_setup *setup, const device *display,
                  const plait_image *images, plait_error *error);
void shadows_free(shadow_lists *self);
