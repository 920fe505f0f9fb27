/* Picks the reader for a path. */
#include "formats/gltf.h"
#include "formats/mesh_readers.h"
#include "formats/ply.h"

bool mesh_file_accepts(const char *path)
{
    if (gltf_names_file(path))
        return !gltf_holds_only_splats(path);
    return path_ends_with(path, ".obj") || (path_ends_with(path, ".ply") && ply_is_mesh(path));
}

bool mesh_file_read(const char *path, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    *model = (mesh_model){0};
    bool done = gltf_names_file(path)          ? mesh_gltf_read(path, threads, model, error)
                : path_ends_with(path, ".obj") ? mesh_obj_read(path, threads, model, error)
                : path_ends_with(path, ".ply") ? mesh_ply_read(path, threads, model, error)
                                               : fail(error, "meshes are read from .gltf, .glb, .obj and .ply files");
    done = done && mesh_check_triangles(model->indices.count / 3, error);
    if (!done)
        mesh_model_free(model);
    return done;
}
