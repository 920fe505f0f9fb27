/* What the particles of one tile add up to, on the CPU. */
#pragma once

#include "renderers/particles/particle_cpu.h"
#include "renderers/splat/splat_blocks.h"

enum {
    SPECK = 3,
    SPECK_PITCH = PLAIT_TILE + SPECK - 1,
    CHANNELS = 4, /* red, green, blue and depth */
};

/* Most tiles are nearly empty, so nothing is cleared until it is drawn on. */
typedef struct __attribute__((aligned(64))) tile_sums {
    block_sums blocks[BLOCKS];
    float specks[SPECK_PITCH * SPECK_PITCH][CHANNELS];
    uint64_t drawn; /* a bit for each block that has been cleared */
    bool has_specks;
} tile_sums;

PLAIT_INLINE void begin_blocks(tile_sums *sums, uint64_t blocks)
{
    for (uint64_t fresh = blocks & ~sums->drawn; fresh; fresh &= fresh - 1)
        clear_block(sums->blocks, __builtin_ctzll(fresh));
    sums->drawn |= blocks;
}

/* Writes all of the tile's area, and uses the sums up. */
SIMD_DECLARE(void, particle_store_tile, const particle_instance *instance, const splat_tile *tile, tile_sums *sums);
