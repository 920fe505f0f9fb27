/* gzip, zlib and zstd, and the limit on all compressed data. */
#pragma once

#include "base/error.h"

/* Captures shrink by a factor of 2 to 10 and bombs by 1000 or more, so the limit is a ratio and no size is too large.
 * The allowance is for small regular files, which may shrink as well as a bomb but cost little to inflate. */
#define INFLATE_MAX_RATIO 64
#define INFLATE_ALLOWANCE_BYTES ((size_t)256 << 20)

/* Call it with the size that the data claims, before inflating. */
bool inflate_check_size(size_t packed_bytes, size_t inflated_bytes, plait_error *error);

bool gzip_has_signature(const void *bytes, size_t size);
/* Allocates the result. */
void *gzip_inflate(const void *packed, size_t packed_bytes, size_t *size, plait_error *error);

bool zlib_has_signature(const void *bytes, size_t size);
/* Allocates the result. */
void *zlib_inflate(const void *packed, size_t packed_bytes, size_t *size, plait_error *error);

/* Exactly `size` bytes, or an error. */
bool zstd_inflate(const void *packed, size_t packed_bytes, void *buffer, size_t size, plait_error *error);
