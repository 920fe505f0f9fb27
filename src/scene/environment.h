#pragma once

#include "base/error.h"

/* From an equirectangular Radiance .hdr file, whose top is +Y and whose middle is -Z. Free the result. */
plait_environment *environment_load(const char *path, float strength, plait_error *error);
