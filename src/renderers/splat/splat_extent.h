/* Tight bounds, so that an element's cost follows the pixels that it covers. */
#pragma once

#include "formats/splat_cloud.h"

/* A box around each splat's ellipsoid, out to where it fades below 1/255. */
bool splat_cloud_extent(const splat_cloud *cloud, const plait_threads *threads, plait_box *extent, plait_error *error);

/* The renderer's `view_bounds`, for an asset that is a splat_model. */
void splat_view_bounds(const plait_element *element, const plait_camera *camera, plait_box *box);
