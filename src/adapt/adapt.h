/* Renderers that keep the contracts, made from ones that can't. Their `user` is allocated: free it after them. */
#pragma once

#include "base/error.h"

#include <plait/tensors.h>

bool renderer_is_limited(const plait_renderer *renderer);
bool adapt_limited_renderer(const plait_renderer *limited, plait_renderer *adapted, plait_error *error);

bool adapt_tensor_renderer(const plait_tensor_renderer *foreign, plait_renderer *adapted, plait_error *error);
