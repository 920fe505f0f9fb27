/* Splats by brute force in double precision, from the published model: every splat at every pixel, in one sort. It
 * shares no maths with the renderer. */
#pragma once

#include "support/test_scenes.h"

typedef struct reference_element {
    const splat_cloud *cloud;  /* with +Y up */
    plait_placement placement; /* with every member set */
    const plait_box *crop;
    double antialias_variance;
} reference_element;

/* The views side by side. Harmonics, and the sort by distance, are from the views' midpoint. */
test_picture splat_reference(const reference_element *elements, int element_count, const plait_view *views,
                             int view_count, bool by_distance);
