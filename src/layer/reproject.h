/* Shows a picture of one view from another, by its depths. */
#pragma once

#include "device/device.h"

/* Both images are whole views in one format. Enqueues on the owner of `scratch`, which must be entered. */
bool reproject(device_buffer *scratch, const plait_image *old, const plait_camera *old_camera,
               const plait_image *output, const plait_camera *camera, plait_error *error);
