/* Picks the reader for a path. */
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

/* A file that can't be read is no mesh, so that reading it as splats reports why. */
static bool is_ply_mesh(const char *path)
{
    input_file file;
    if (!file_open(path, &file, NULL))
        return false;
    ply_file ply;
    bool mesh = ply_open(bytes_of_file(&file), &ply, NULL) && ply_face_count(&ply) > 0;
    ply_close(&ply);
    file_close(&file);
    return mesh;
}

bool splat_file_accepts(const char *path)
{
    if (names_sog(path) || path_ends_with(path, ".splat") || path_ends_with(path, ".spz"))
        return true;
    if (path_ends_with(path, ".ply"))
        return !is_ply_mesh(path);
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
    bool ply = path_ends_with(path, ".ply");
    if (!ply && !path_ends_with(path, ".splat"))
        return fail(error, "splats are read from .ply, .splat, .spz and .sog files, and from SOG folders");
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    bool done = (ply ? splat_ply_read : splat_records_read)(bytes_of_file(&file), threads, cloud, error);
    file_close(&file);
    return done;
}
