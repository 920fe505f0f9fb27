/* Picks the reader for a path. */
#include "formats/gltf.h"
#include "formats/ply.h"
#include "formats/splat_readers.h"

#include <stdlib.h>
#include <strings.h>

static bool names_sog(const char *path)
{
    const char *name = path_base_name(path);
    return path_is_folder(path) || path_ends_with(path, ".sog") || strcasecmp(name, "meta.json") == 0 ||
           strcasecmp(name, "lod-meta.json") == 0;
}

bool splat_file_accepts(const char *path)
{
    if (names_sog(path) || path_ends_with(path, ".splat") || path_ends_with(path, ".spz"))
        return true;
    if (gltf_names_file(path))
        return gltf_holds_only_splats(path);
    if (path_ends_with(path, ".ply"))
        return !ply_is_mesh(path);
    return path_ends_with(path, ".zip") && splat_sog_is_in_zip(path);
}

static bool read_spz(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    size_t size;
    void *bytes = file_read_all(path, SIZE_MAX / 2, &size, error);
    bool done = bytes && splat_spz_read(bytes, size, threads, cloud, error);
    free(bytes);
    return done;
}

bool splat_file_read(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    *cloud = (splat_cloud){0};
    if (names_sog(path) || path_ends_with(path, ".zip"))
        return splat_sog_read(path, threads, cloud, error);
    if (path_ends_with(path, ".spz"))
        return read_spz(path, threads, cloud, error);
    if (gltf_names_file(path))
        return splat_gltf_read(path, threads, cloud, error);
    bool ply = path_ends_with(path, ".ply");
    if (!ply && !path_ends_with(path, ".splat"))
        return fail(error, "splats are read from .ply, .splat, .spz, .sog and glTF files, and from SOG folders");
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    bool done = (ply ? splat_ply_read : splat_records_read)(bytes_of_file(&file), threads, cloud, error);
    file_close(&file);
    return done;
}
