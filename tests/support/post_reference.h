/* The post effects in plain double precision, from their definitions. */
#pragma once

#include "support/test_scenes.h"

/* In place, for views side by side. `adapted` is the automatic exposure; where it is 0 it gets the picture's own. */
void reference_post(test_picture picture, int view_count, const plait_post_desc *settings, double *adapted);
