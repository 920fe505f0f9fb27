/* Times the views on which instant-ngp was timed, and the same with the tables widened to the stock 2^19 entries.
 *
 *     nerf_views FOLDER [DEVICES [SIZE [FRAMES]]]
 *
 * FOLDER holds cameras.json, whose "timed" entries name a snapshot, a camera and instant-ngp's time. */
#include "base/clock.h"
#include "base/compare.h"
#include "base/file.h"
#include "base/memory.h"
#include "renderers/nerf/nerf_renderer.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define TARGET_RATIO 2.0

enum {
    WIDE_ENTRIES = 1 << 19,
    WARM_UP_FRAMES = 5,
    MOST_FRAMES = 1000,
};

typedef struct settings {
    const char *folder;
    const char *devices;
    int size;
    int frames;
} settings;

typedef struct result {
    double load_ms;
    double frame_ms;
    double checksum; /* of the last picture */
} result;

/* The entry of the narrow level that an entry of the wide one copies, so that the picture stays the same. */
static size_t narrow_entry(const ngp_level *narrow, const ngp_level *wide, uint32_t entry)
{
    uint32_t size = wide->resolution;
    if (narrow->hashed && !wide->hashed)
        entry = entry % size ^ entry / size % size * 2654435761u ^ entry / size / size * 805459861u;
    return entry % narrow->entries;
}

static bool widen(ngp_snapshot *snapshot, plait_error *error)
{
    size_t features = (size_t)snapshot->features;
    size_t count = snapshot->levels[0].first;
    uint16_t *parameters = allocate(count + (size_t)snapshot->level_count * WIDE_ENTRIES * features, 2, error);
    if (!parameters)
        return false;
    memcpy(parameters, snapshot->parameters, count * sizeof *parameters);
    for (ngp_level *level = snapshot->levels; level < snapshot->levels + snapshot->level_count; level++) {
        ngp_level narrow = *level;
        double corners = pow(level->resolution, 3.0);
        level->hashed = corners > WIDE_ENTRIES;
        level->entries = level->hashed ? WIDE_ENTRIES : (uint32_t)round_up((size_t)corners, 8);
        level->first = count;
        for (uint32_t entry = 0; entry < level->entries; entry++, count += features)
            memcpy(parameters + count,
                   snapshot->parameters + narrow.first + narrow_entry(&narrow, level, entry) * features,
                   features * sizeof *parameters);
    }
    free(snapshot->parameters);
    snapshot->parameters = parameters;
    snapshot->parameter_count = count;
    return true;
}

static bool load_widened(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    ngp_snapshot snapshot;
    bool done = ngp_snapshot_read(load->path, &snapshot, error) && widen(&snapshot, error) &&
                nerf_asset_create(load, &snapshot, asset, error);
    ngp_snapshot_free(&snapshot);
    return done;
}

/* The matrix is in the dataset's axes, with +Z up, and plait stands the dataset upright. */
static plait_camera_desc read_camera(const json_t *view)
{
    plait_camera_desc camera = {.fov_y = (float)json_number_value(json_object_get(view, "fov_degrees"))};
    for (size_t axis = 0; axis < 3; axis++) {
        const json_t *row = json_array_get(json_object_get(view, "transform_matrix"), axis ? 3 - axis : 0);
        float sign = axis == 2 ? -1.0f : 1.0f;
        camera.position[axis] = sign * (float)json_number_value(json_array_get(row, 3));
        camera.look_at[axis] = camera.position[axis] - sign * (float)json_number_value(json_array_get(row, 2));
        camera.up[axis] = sign * (float)json_number_value(json_array_get(row, 1));
    }
    return camera;
}

static bool sum_picture(const plait_frame *frame, double *sum, plait_error *error)
{
    size_t count = (size_t)frame->width * (size_t)frame->height * 5;
    float *values = allocate(count, sizeof *values, error);
    bool done = values && plait_frame_read(frame, values, error);
    for (size_t index = 0; done && index < count; index++)
        *sum += values[index];
    free(values);
    return done;
}

static bool time_frames(plait_scene *scene, const settings *given, result *found, plait_error *error)
{
    plait_engine *engine = plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = given->devices}, error);
    plait_view view;
    plait_scene_views(scene, given->size, given->size, 1, &view);
    double times_ms[MOST_FRAMES] = {0.0};
    plait_frame frame = {0};
    bool done = engine != NULL;
    for (int number = given->frames > 1 ? -WARM_UP_FRAMES : 0; done && number < given->frames; number++) {
        double start_ms = clock_ms();
        done = plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &frame, error);
        times_ms[number > 0 ? number : 0] = clock_ms() - start_ms;
    }
    done = done && sum_picture(&frame, &found->checksum, error);
    plait_engine_destroy(engine);
    qsort(times_ms, (size_t)given->frames, sizeof *times_ms, compare_doubles);
    found->frame_ms = times_ms[given->frames / 2];
    return done;
}

static bool time_view(const settings *given, const json_t *view, bool wide, result *found, plait_error *error)
{
    plait_renderer widened = nerf_renderer;
    widened.name = "widened";
    widened.load = load_widened;
    plait_camera_desc camera = read_camera(view);
    plait_element_desc element = {.file = json_string_value(json_object_get(view, "snapshot")),
                                  .folder = given->folder,
                                  .renderer = wide ? "widened" : "nerf"};
    double start_ms = clock_ms();
    plait_scene *scene = plait_scene_create(&(plait_scene_desc){0}, error);
    bool done =
        scene && plait_scene_add_renderer(scene, &widened, error) && plait_scene_add(scene, &element, error) >= 0;
    found->load_ms = clock_ms() - start_ms;
    done = done && plait_scene_set_camera(scene, &camera, error) && time_frames(scene, given, found, error);
    plait_scene_destroy(scene);
    return done;
}

static bool time_views(const settings *given, const json_t *views, plait_error *error)
{
    printf("%-14s %4s %8s %9s %12s %6s %13s\n", "snapshot", "fov", "load ms", "frame ms", "instant-ngp", "ratio",
           "2^19 entries");
    for (size_t index = 0; index < json_array_size(views); index++) {
        const json_t *view = json_array_get(views, index);
        result plain = {0};
        result wide = {0};
        if (!time_view(given, view, false, &plain, error) || !time_view(given, view, true, &wide, error))
            return false;
        /* Not exactly the same: a level that has become dense wraps around in its outermost cells. */
        if (!(plain.checksum > 0.0 && fabs(wide.checksum / plain.checksum - 1.0) < 1e-3))
            return fail(error, "widening took the sum of view %zu from %g to %g", index, plain.checksum, wide.checksum);
        /* Its time says nothing about another size. */
        bool comparable = given->size == json_integer_value(json_object_get(view, "width"));
        double peer_ms = comparable ? json_number_value(json_object_get(view, "median_ms_jit")) : NAN;
        printf("%-14s %4.0f %8.0f %9.3f %12.2f %6.2f %13.3f%s\n", json_string_value(json_object_get(view, "snapshot")),
               read_camera(view).fov_y, plain.load_ms, plain.frame_ms, peer_ms, peer_ms / plain.frame_ms, wide.frame_ms,
               peer_ms / plain.frame_ms < TARGET_RATIO ? "  below the target" : "");
    }
    return true;
}

static int count_argument(int count, char **arguments, int index, int fallback)
{
    return index < count ? (int)strtol(arguments[index], NULL, 10) : fallback;
}

int main(int count, char **arguments)
{
    settings given = {arguments[count > 1], count > 2 ? arguments[2] : "cuda:0",
                      count_argument(count, arguments, 3, 2048), count_argument(count, arguments, 4, 20)};
    if (count < 2 || count > 5 || given.frames < 1 || given.frames > MOST_FRAMES) {
        fprintf(stderr, "usage: nerf_views FOLDER [DEVICES [SIZE [FRAMES]]]\n");
        return 2;
    }
    plait_error error;
    json_error_t syntax;
    char *path = path_join(given.folder, "cameras.json", &error);
    json_t *cameras = path ? json_load_file(path, 0, &syntax) : NULL;
    bool done = path && (cameras || fail(&error, "%s", syntax.text)) &&
                time_views(&given, json_object_get(cameras, "timed"), &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    json_decref(cameras);
    free(path);
    return !done;
}
