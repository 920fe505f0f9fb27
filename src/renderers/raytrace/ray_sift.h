/* Drops triangles that no ray can hit first: those with two corners in one place, and copies of an earlier one, which
 * would lose every tie. Those whose corners are merely in line stay, because they may close a crack. */
#pragma once

#include "base/error.h"
#include "renderers/raytrace/ray_triangle.h"

#include <plait/renderer.h>

/* The rest keep their order, and are the same on any number of threads. */
bool ray_sift(ray_triangle *triangles, size_t *count, const plait_threads *threads, plait_error *error);
