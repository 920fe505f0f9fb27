/* Lossless WebP in which every byte takes eight bits. libwebp's encoder would take most of a SOG's run. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* From RGBA. Allocates, and is NULL if the size is impossible. */
uint8_t *plain_webp(const uint8_t *pixels, size_t width, size_t height, size_t *size);
