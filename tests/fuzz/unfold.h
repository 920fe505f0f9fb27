/* From one input to several files, which are compressed only now, so that mutations reach the bytes inside.
 *
 * Each file is FILE_MARK, a letter, its name, a line end and its bytes. The letter says what is made of them:
 *   g, d  gzip, zlib
 *   w     WebP, from two bytes of width and then RGBA
 *   b     GLB, from JSON, a NUL and the binary chunk
 *   s     a snapshot, in which "@RUN" and 64 bytes stand for those repeated up to the length before them
 *   z     a zip of all the files before it
 * With any other they stay as they are. */
#pragma once

#include "sandbox.h"

#define FILE_MARK "\n@@"

/* Writes them in the sandbox, and returns the last one's name, to be freed. NULL if there is none. */
char *unfold_files(const uint8_t *bytes, size_t size);
