/* Small generated scenes that hold every kind of element. */
#pragma once

#include "support/ngp_writer.h"
#include "support/test_scenes.h"

#include <plait/tensors.h>

enum {
    VIEW_SIZE = 128
};

void add_element(plait_scene *scene, plait_element_desc desc);
test_path field_file(const char *name, ngp_recipe recipe);
/* A ball that swells. */
test_path moving_model(void);

/* Every built-in renderer, in each form that has memory of its own, and post effects. For views up to VIEW_SIZE. */
plait_scene *scene_of_every_renderer(int width, int height);
/* Renderers and decoders whose results are tensors on the host, and whose work is on the default stream. */
plait_scene *scene_of_foreign_code(void);

/* A few splats, whose tensors all lie in the same 4 KB. `gpu` is -1 for the host. It lasts until the next call. */
plait_splat_tensors splats_in(void *memory, int gpu);
