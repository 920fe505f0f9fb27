/* The parts of the splat PLY reader. */
#pragma once

#include "formats/ply.h"
#include "formats/splat_batch.h"

/* Where an element keeps each term's red, green and blue. */
typedef struct harmonic_columns {
    int file_degree;
    int columns[SPLAT_MAX_TERMS * 3];
} harmonic_columns;

/* Binds f_rest_*: all columns but the first three. */
bool splat_ply_bind_bands(const ply_element *element, harmonic_columns *harmonics, plait_error *error);

bool splat_ply_read_compressed(const ply_file *ply, const ply_element *vertices, const plait_threads *threads,
                               splat_cloud *cloud, plait_error *error);

/* Sets `up` and `antialias_variance` where the comments state them. Leaves the comments in lower case. */
void splat_ply_apply_comments(ply_file *ply, splat_cloud *cloud);

/* Gives all splats one size, from how close together they are. */
void splat_size_points(splat_cloud *cloud, const plait_threads *threads);
