/* tinyexr trusts a file's structure: where that is damaged it aborts, or reads and writes out of bounds. */
#pragma once

#include "base/error.h"

#include <tinyexr.h>

/* Before the header is parsed. */
bool exr_check_attributes(const uint8_t *bytes, size_t size, bool tiled, plait_error *error);
/* Before the pixels are read: each block of rows, or tile, must be where the table says. */
bool exr_check_chunks(const uint8_t *bytes, size_t size, const EXRHeader *header, plait_error *error);
