/* What all fuzzers share. Their inputs can name files, addresses and programs, so the library gets a folder of its own
 * to read, no socket and no child process. */
#pragma once

#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* For a function that CMakeLists.txt has the linker replace. */
#define REPLACES(name) __asm__("__wrap_" #name)
#define ORIGINAL(name) __asm__("__real_" #name)

#define REQUIRE(condition)                                                                                             \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Makes an empty folder the current one, and that for temporary files. */
void sandbox_reset(void);
bool sandbox_holds(const char *path);
void sandbox_write(const char *path, const void *bytes, size_t size);

/* Takes the bytes up to the next `mark`, and that, off the front. Allocates exactly them, so that ASan sees a read
 * beyond. NULL if there are no more. */
uint8_t *take_part(const uint8_t **bytes, size_t *size, const char *mark, size_t *part_size);
