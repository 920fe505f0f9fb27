/* lod-meta.json: a tree whose leaves each name, for every level of detail, a run of splats in one of many SOGs. */
#include "base/memory.h"
#include "formats/inflate.h"
#include "formats/sog.h"

#include <stdlib.h>

#define INDEX_LIMIT_BYTES ((size_t)64 << 20)

typedef struct level_file {
    const char *name;
    bool whole;
    ARRAY(splat_run) runs;
    sog_file *sog; /* only if it is used */
} level_file;

typedef struct finest_level {
    level_file *files;
    size_t file_count;
    size_t splat_count;
    int degree;
    bool antialiased;
    size_t stored_bytes;
    size_t pixel_bytes;
} finest_level;

static bool add_run(finest_level *level, level_file *file, splat_run run, plait_error *error)
{
    run.destination = level->splat_count;
    level->splat_count += run.count;
    return run.count == 0 || array_push(&file->runs, run, error);
}

/* The JSON parser limits the depth. */
static bool collect_runs(const json_t *node, finest_level *level, plait_error *error)
{
    const json_t *children = json_object_get(node, "children");
    for (size_t index = 0; index < json_array_size(children); index++)
        if (!collect_runs(json_array_get(children, index), level, error))
            return false;
    const json_t *finest = json_object_get(json_object_get(node, "lods"), "0");
    if (!json_is_object(finest) || json_array_size(children) > 0)
        return true;
    size_t file;
    splat_run run;
    return sog_whole_number(json_object_get(finest, "file"), "file", 0, level->file_count - 1, &file, error) &&
           sog_whole_number(json_object_get(finest, "offset"), "offset", 0, SPLAT_MAX_COUNT, &run.first, error) &&
           sog_whole_number(json_object_get(finest, "count"), "count", 0, SPLAT_MAX_COUNT, &run.count, error) &&
           add_run(level, &level->files[file], run, error);
}

/* A short index could otherwise have one large file loaded a million times. */
static bool check_names(const json_t *names, plait_error *error)
{
    json_t *seen = json_object();
    bool distinct = true;
    for (size_t index = 0; distinct && index < json_array_size(names); index++) {
        const char *name = json_string_value(json_array_get(names, index));
        distinct = name && !json_object_get(seen, name) && json_object_set(seen, name, json_null()) == 0;
    }
    json_decref(seen);
    return distinct || fail(error, "\"filenames\" must hold only names, and each only once");
}

static bool parse_index(const json_t *root, finest_level *level, plait_error *error)
{
    const json_t *version = json_object_get(root, "version");
    if (version && json_number_value(version) != 1.0)
        return fail(error, "only \"version\" 1 is known");
    const json_t *names = json_object_get(root, "filenames");
    const json_t *tree = json_object_get(root, "tree");
    if (json_array_size(names) == 0 || !json_is_object(tree))
        return fail(error, "it must have \"filenames\" and a \"tree\"");
    level->antialiased = sog_has_model(root, "antialiased");
    level->files = allocate(json_array_size(names) + 1, sizeof *level->files, error);
    if (!level->files || !check_names(names, error))
        return false;
    for (; level->file_count < json_array_size(names); level->file_count++)
        level->files[level->file_count].name = json_string_value(json_array_get(names, level->file_count));
    if (!collect_runs(tree, level, error))
        return false;
    const char *environment = json_string_value(json_object_get(root, "environment"));
    if (environment)
        level->files[level->file_count++] = (level_file){.name = environment, .whole = true};
    return true;
}

static bool check_runs(const level_file *file, plait_error *error)
{
    size_t total = 0;
    for (size_t index = 0; index < file->runs.count; index++) {
        splat_run run = file->runs.items[index];
        total += run.count;
        if (run.first + run.count > file->sog->count || total > file->sog->count)
            return fail(error, "%s: the tree asks for more than its %zu splats", file->name, file->sog->count);
    }
    return true;
}

/* The images stay packed, a tenth of the size of their splats, so that every count is checked before any is trusted. */
static bool open_file(const file_bundle *bundle, finest_level *level, level_file *file, plait_error *error)
{
    if (!file->whole && file->runs.count == 0)
        return true;
    sog_file *sog = file->sog = allocate(1, sizeof *sog, error);
    if (!sog || !sog_open(bundle, file->name, sog, error) || !check_runs(file, error) ||
        !sog_read_images(bundle, sog, error))
        return false;
    if (file->whole && !add_run(level, file, (splat_run){.count = sog->count}, error))
        return false;
    level->degree = sog->degree > level->degree ? sog->degree : level->degree;
    level->antialiased |= sog->antialiased;
    level->stored_bytes += sog->stored_bytes;
    level->pixel_bytes += sog_pixel_bytes(sog);
    if (bundle->zip && level->stored_bytes > bundle->zip_bytes)
        return fail(error, "its parts add up to more than the zip archive holds, so they overlap");
    return inflate_check_size(level->stored_bytes, level->pixel_bytes, error) || fail_in(error, "its WebP images");
}

static bool decode_file(const level_file *file, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    if (!file->sog)
        return true;
    bool done = sog_decode_images(file->sog, threads, error);
    for (size_t index = 0; done && index < file->runs.count; index++)
        done = splat_decode_run(cloud, file->runs.items[index], sog_decode_splats, file->sog, threads, error);
    sog_free_images(file->sog);
    return done;
}

static bool read_level(const file_bundle *bundle, finest_level *level, const plait_threads *threads, splat_cloud *cloud,
                       plait_error *error)
{
    for (size_t index = 0; index < level->file_count; index++)
        if (!open_file(bundle, level, &level->files[index], error))
            return false;
    if (!splat_cloud_begin(cloud, level->splat_count, level->degree, error))
        return false;
    for (size_t index = 0; index < level->file_count; index++)
        if (!decode_file(&level->files[index], threads, cloud, error)) {
            splat_cloud_free(cloud);
            return false;
        }
    splat_cloud_compact(cloud);
    cloud->antialias_variance = level->antialiased ? SPLAT_USUAL_VARIANCE : 0.0f;
    return true;
}

bool sog_read_levels(const file_bundle *bundle, const char *name, const plait_threads *threads, splat_cloud *cloud,
                     plait_error *error)
{
    json_t *root = sog_load_json(bundle, name, INDEX_LIMIT_BYTES, error);
    if (!root)
        return false;
    finest_level level = {0};
    bool done = parse_index(root, &level, error) ? read_level(bundle, &level, threads, cloud, error)
                                                 : fail_in(error, "%s", name);
    for (size_t index = 0; index < level.file_count; index++) {
        if (level.files[index].sog)
            sog_close(level.files[index].sog);
        free(level.files[index].sog);
        free(level.files[index].runs.items);
    }
    free(level.files);
    json_decref(root);
    return done;
}
