/* The reader of each splat format. All behave like splat_file_read. */
#pragma once

#include "formats/byte_source.h"
#include "formats/splat_cloud.h"

/* Plain or compressed. For one in memory, pass bytes_in_memory(...). */
bool splat_ply_read(byte_source source, const plait_threads *threads, splat_cloud *cloud, plait_error *error);

/* The headerless records of a .splat file. */
bool splat_records_read(byte_source source, const plait_threads *threads, splat_cloud *cloud, plait_error *error);

bool splat_spz_read(const void *bytes, size_t size, const plait_threads *threads, splat_cloud *cloud,
                    plait_error *error);

/* Every splat primitive that the scene shows, moved by its node. */
bool splat_gltf_read(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error);

/* A zip, a folder, or the path of a meta.json or lod-meta.json. */
bool splat_sog_read(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error);

/* Whether the path is that of a zip with a SOG in it. */
bool splat_sog_is_in_zip(const char *path);
