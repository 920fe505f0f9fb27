#pragma once

#include "base/error.h"
#include "base/vector.h"

/* For each query, the index of the nearest point. Allocates. */
uint32_t *avatar_find_nearest(const vector3 *points, size_t point_count, const vector3 *queries, size_t query_count,
                              plait_error *error);
