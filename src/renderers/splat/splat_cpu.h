/* Splats on CPU threads: cull chunks, project, sort each band, blend each tile. */
#pragma once

#include "base/radix_sort.h"
#include "base/simd.h"
#include "renderers/splat/splat_detail.h"

/* Where one chunk's splats go. Those that show are packed at the start of each array. */
typedef struct splat_projection {
    splat_record *records[2];
    uint64_t *footprints;
    uint32_t *keys;
    uint32_t *orders;
} splat_projection;

/* A tile's splats are the entries of its band whose bits are set. */
typedef struct splat_tile {
    const splat_record *records;
    const sort_pair *entries;
    const uint64_t *bits;
    size_t word_count;
    plait_rect area;
    splat_depth_range depths;
    float past_depth; /* see splat_depth_past */
    const plait_image *image;
    const splat_eye *eye;
} splat_tile;

/* Returns how many show. */
SIMD_DECLARE(int, splat_project_chunk, const splat_pass *pass, const splat_instance *instance, uint32_t chunk,
             const splat_projection *projection);
/* Returns the work done, in blocks blended. */
SIMD_DECLARE(uint32_t, splat_blend_tile, const splat_tile *tile);

/* What the sort and the bins work on. They never look inside a record, so it need not be a splat's. */
typedef struct splat_source {
    const void *context;
    size_t chunk_count;
    bool unsorted;   /* tiles get their records in the order of the chunks; keys and orders are not read */
    bool eyes_share; /* records[0] serves both */
    /* These return what the two above do. */
    int (*project)(const void *context, size_t chunk, const splat_projection *projection);
    uint32_t (*blend)(const void *context, const splat_tile *tile);
} splat_source;

typedef struct splat_cpu splat_cpu;

splat_cpu *splat_cpu_open(const plait_device *device, plait_error *error);
void splat_cpu_close(splat_cpu *cpu);
bool splat_cpu_draw(splat_cpu *cpu, const splat_pass *pass, const splat_instance *instances, plait_error *error);
bool splat_cpu_draw_source(splat_cpu *cpu, const splat_pass *pass, const splat_source *source, plait_error *error);
