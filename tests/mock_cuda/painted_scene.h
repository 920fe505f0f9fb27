#pragma once

#include "support/every_renderer.h"

/* One layer that fills the views by copies alone, so that it has a picture even where kernels compute nothing. */
plait_scene *painted_scene(void);
void assert_painted(const plait_frame *frame, int number);
