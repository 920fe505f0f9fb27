/* A placement, baked into a cloud: its positions, shapes and harmonics. */
#pragma once

#include "formats/mesh_model.h"
#include "formats/splat_cloud.h"

/* The matrix may move, turn, mirror and evenly scale it. */
bool splat_cloud_move(splat_cloud *cloud, const mesh_matrix *matrix, plait_error *error);
