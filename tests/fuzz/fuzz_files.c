/* Every kind of file, through the public loaders and into a tiny frame. The first byte says what the last of the files
 * (unfold.h) is used as. */
#include "unfold.h"

#include "base/file.h"
#include "base/json_values.h"

#include <plait/avatar.h>

enum {
    SIDE = 8
};

bool read_any_number(const json_t *object, const char *name, double low, double high, double *value, plait_error *error)
    ORIGINAL(read_number);
bool read_cheap_number(const json_t *object, const char *name, double low, double high, double *value,
                       plait_error *error) REPLACES(read_number);

/* A few bytes of options may rightly ask for hours of work, which would hide the inputs that are slow by mistake. */
bool read_cheap_number(const json_t *object, const char *name, double low, double high, double *value,
                       plait_error *error)
{
    static const struct {
        const char *name;
        double most;
    } costly[] = {{"count", 8}, {"samples", 1}, {"bounces", 3}, {"shadow_size", 64}, {"impostor_megabytes", 1}};
    bool done = read_any_number(object, name, low, high, value, error);
    for (int index = 0; index < COUNT_OF(costly); index++)
        if (strcmp(name, costly[index].name) == 0 && *value > costly[index].most)
            *value = costly[index].most;
    return done;
}

static void draw(plait_scene *scene, const plait_path *path)
{
    plait_element_info first = {0};
    plait_scene_element(scene, 0, &first, NULL);
    const int *own = first.picture_size;
    bool fits = own[0] > 0 && own[0] * own[1] <= 1 << 16;
    plait_view view;
    if (path)
        plait_path_views(path, 0.4, SIDE, SIDE, 1, &view);
    else
        plait_scene_views(scene, fits ? own[0] : SIDE, fits ? own[1] : SIDE, 1, &view);
    plait_error error;
    plait_engine *engine = plait_engine_create(&(plait_engine_desc){.scene = scene, .devices = "cpu"}, &error);
    if (engine)
        plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1, .time = 0.3}, &(plait_frame){0},
                     &error);
    plait_engine_destroy(engine);
}

static bool load(plait_scene *scene, char use, const char *name, plait_path **path, plait_error *error)
{
    switch (use) {
    case 'p':
        return (*path = plait_path_load(scene, name, error)) != NULL;
    case 'm':
        return plait_avatar_make(&(plait_make_desc){.model = name, .output = "made.safetensors", .count = 8},
                                 &(plait_avatar_info){0}, error) &&
               plait_scene_add_file(scene, "made.safetensors", error);
    case 'r':
    case 'c':
        return plait_scene_add(scene, &(plait_element_desc){name, use == 'r' ? "raytrace" : "crowd"}, error) >= 0;
    default:
        return plait_scene_add_file(scene, name, error);
    }
}

/* Far quicker than a frame, and what plait writes it must read. */
static void write_and_load(const plait_scene *scene)
{
    plait_error error;
    if (!plait_scene_write(scene, "written by plait.json", &error))
        return;
    plait_scene *again = plait_scene_load("written by plait.json", &error);
    if (!again)
        fprintf(stderr, "%s\n", error.message);
    REQUIRE(again);
    plait_scene_destroy(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    sandbox_reset();
    char *name = size > 0 ? unfold_files(bytes + 1, size - 1) : NULL;
    if (!name)
        return 0;
    plait_error error = {0};
    plait_path *path = NULL;
    plait_scene *scene = plait_scene_create(&(plait_scene_desc){.adaptive = bytes[0] == 'a'}, &error);
    if (!load(scene, (char)bytes[0], name, &path, &error))
        REQUIRE(error.message[0]);
    else if (bytes[0] == 'w' && path_ends_with(name, ".json"))
        write_and_load(scene);
    else
        draw(scene, path);
    plait_path_destroy(path);
    plait_scene_destroy(scene);
    free(name);
    return 0;
}
