/* Scenes for the mock's GPUs. */
#pragma once

#include "support/test_scenes.h"

#include <plait/tensors.h>

enum {
    VIEW_SIZE = 128
};

/* Every built-in renderer, in each form that has kernels or memory of its own, and post effects. */
plait_scene *scene_of_every_renderer(void);
/* Renderers and a decoder whose results are tensors on the host, and whose work is on the default stream. */
plait_scene *scene_of_foreign_code(void);

/* One layer that fills the views by copies alone, so that it has a picture even here. */
plait_scene *painted_scene(void);
void assert_painted(const plait_frame *frame, int number);

/* A few splats, whose tensors all lie in the same 4 KB. `gpu` is -1 for the host. It lasts until the next call. */
plait_splat_tensors splats_in(void *memory, int gpu);
