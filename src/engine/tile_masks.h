#pragma once

#include "engine/frame_layout.h"

/* Gives a mask of tiles, and the same as rectangles, to each layer whose elements leave much of its rectangle empty. */
bool mask_sparse_layers(frame_layout *layout, const frame_setup *setup, plait_error *error);

typedef ARRAY(uint16_t) layer_count_list;

/* For each tile of each view: how many images touch it, the far part of a cut layer being one more. */
bool count_layers(const frame_layout *layout, const frame_setup *setup, layer_count_list *counts, plait_error *error);
