/* The part of a snapshot that says which encodings and networks it has. */
#pragma once

#include "formats/msgpack_values.h"
#include "formats/ngp_snapshot.h"

/* Sets the levels, the networks and parameter_count. `cascades` must be set. */
bool ngp_architecture_read(const msgpack_object *root, int latent_count, ngp_snapshot *snapshot, plait_error *error);
