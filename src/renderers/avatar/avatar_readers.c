/* Picks the reader for a path, and converts. */
#include "renderers/avatar/avatar_readers.h"

#include "base/file.h"
#include "base/thread_pool.h"

#include <plait/avatar.h>

bool avatar_file_accepts(const char *path)
{
    return path_ends_with(path, ".safetensors") || avatar_lam_accepts(path);
}

bool avatar_read(const char *path, bool relit, const plait_threads *threads, avatar_model *model, plait_error *error)
{
    if (path_ends_with(path, ".safetensors"))
        return avatar_file_read(path, model, error);
    if (path_ends_with(path, ".zip"))
        return avatar_lam_read(path, relit, threads, model, error);
    if (mesh_file_accepts(path))
        return avatar_make(path, AVATAR_DEFAULT_COUNT, relit, threads, model, error);
    return fail(error,
                "avatars are read from .safetensors files and LAM's .zip, and made from glTF, OBJ and PLY models");
}

bool avatar_read_alone(const char *path, bool relit, avatar_model *model, plait_error *error)
{
    plait_threads *threads = thread_pool_create(core_count(), error);
    bool done = threads && (avatar_read(path, relit, threads, model, error) || fail_in(error, "%s", path));
    thread_pool_destroy(threads);
    return done;
}

bool avatar_check_output(const char *path, const char *input, plait_error *error)
{
    if (!path || !path_ends_with(path, ".safetensors"))
        return fail_argument(error, "name an output that ends in .safetensors");
    return !path_is_same_file(path, input) || fail_argument(error, "%s is the input; choose another name", path);
}

static bool wear_capture(const char *path, const plait_threads *threads, avatar_model *model, plait_error *error)
{
    splat_cloud cloud;
    if (!splat_file_read(path, threads, &cloud, error))
        return false;
    bool done = avatar_wear(model, &cloud, error);
    splat_cloud_free(&cloud);
    return done;
}

bool plait_avatar_make(const plait_make_desc *desc, plait_avatar_info *info, plait_error *error)
{
    if (!desc->model || desc->count < 0 || desc->count > AVATAR_MOST_GAUSSIANS)
        return fail_argument(error, "an avatar is made from a model, with up to %d Gaussians", AVATAR_MOST_GAUSSIANS);
    bool converts = avatar_file_accepts(desc->model);
    if (converts && (desc->splats || desc->count))
        return fail_argument(error, "%s: it has its Gaussians already, so it takes no capture and no count",
                             desc->model);
    plait_threads *threads =
        avatar_check_output(desc->output, desc->model, error) ? thread_pool_create(core_count(), error) : NULL;
    if (!threads)
        return false;
    avatar_model model = {0};
    size_t count = desc->count ? (size_t)desc->count : AVATAR_DEFAULT_COUNT;
    bool done =
        ((converts ? avatar_read(desc->model, true, threads, &model, error)
                   : avatar_make(desc->model, count, true, threads, &model, error)) ||
         fail_in(error, "%s", desc->model)) &&
        (!desc->splats || wear_capture(desc->splats, threads, &model, error) || fail_in(error, "%s", desc->splats)) &&
        (avatar_file_write(desc->output, &model, error) || fail_in(error, "%s", desc->output));
    *info = (plait_avatar_info){(int)model.gaussians.count, (int)model.rig.shapes.count,
                                (int)model.rig.skeleton.nodes.count, (int)model.rig.clips.count,
                                avatar_code_length(&model)};
    avatar_model_free(&model);
    thread_pool_destroy(threads);
    return done;
}
