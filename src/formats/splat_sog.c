/* Finds the description of a SOG, whether it was given as a zip, a folder or that file itself. */
#include "formats/sog.h"
#include "formats/splat_readers.h"

#include <stdlib.h>

#define META_NAME "meta.json"
#define LEVELS_NAME "lod-meta.json"

static bool read_single(const file_bundle *bundle, const char *name, const plait_threads *threads, splat_cloud *cloud,
                        plait_error *error)
{
    sog_file sog;
    bool done = sog_open(bundle, name, &sog, error) && sog_read_images(bundle, &sog, error) &&
                sog_decode_images(&sog, threads, error) &&
                splat_decode_all(cloud, sog.count, sog.degree, sog_decode_splats, &sog, threads, error);
    if (done && sog.antialiased)
        cloud->antialias_variance = SPLAT_USUAL_VARIANCE;
    sog_close(&sog);
    return done;
}

/* Levels come first, because each of their parts has a meta.json too. */
static const char *find_description(file_bundle *bundle)
{
    return bundle_find(bundle, LEVELS_NAME) ? LEVELS_NAME : bundle_find(bundle, META_NAME) ? META_NAME : NULL;
}

static bool open_bundle(const char *path, file_bundle *bundle, const char **name, plait_error *error)
{
    bool is_folder = path_is_folder(path);
    if (!is_folder && path_ends_with(path, ".json")) {
        *name = path_base_name(path);
        char *folder = path_folder(path, error);
        bool done = folder && bundle_open_folder(folder, bundle, error);
        free(folder);
        return done;
    }
    if (!(is_folder ? bundle_open_folder : bundle_open_zip)(path, bundle, error))
        return false;
    *name = find_description(bundle);
    return *name || fail(error, "the %s holds no " META_NAME " or " LEVELS_NAME ", so it is no SOG%s",
                         is_folder ? "folder" : "zip archive", is_folder ? "; name a file in it instead" : "");
}

bool splat_sog_read(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    file_bundle bundle = {0};
    const char *name = NULL;
    bool done =
        open_bundle(path, &bundle, &name, error) &&
        (path_ends_with(name, LEVELS_NAME) ? sog_read_levels : read_single)(&bundle, name, threads, cloud, error);
    bundle_close(&bundle);
    return done;
}

bool splat_sog_is_in_zip(const char *path)
{
    file_bundle bundle;
    bool found = bundle_open_zip(path, &bundle, NULL) && find_description(&bundle);
    bundle_close(&bundle);
    return found;
}
