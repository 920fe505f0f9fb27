/* A generated snapshot by brute force, in double precision and from the description of the format: every step is
 * visited and every sample shaded. It shares nothing with the reader or the renderer. */
#pragma once

#include "support/ngp_writer.h"

#include <plait/pixel.h>

/* In the dataset's axes. origin + depth * direction is the point at that depth. */
typedef struct reference_ray {
    double origin[3];
    double direction[3];
    double nearest;
    double farthest;
    const plait_box *crop; /* or NULL */
} reference_ray;

plait_pixel nerf_reference(const ngp_sample *sample, const reference_ray *ray);
