#include "base/file.h"
#include "base/geometry.h"
#include "cli/cli.h"
#include "scene/up_axis.h"

#include <plait/crowd.h>

static json_t *box_json(const plait_box *box, bool known)
{
    if (!known)
        return json_null();
    return json_pack("[[fff][fff]]", box->min[0], box->min[1], box->min[2], box->max[0], box->max[1], box->max[2]);
}

static json_t *element_json(const plait_element_info *info)
{
    return json_pack("{so sI so so so so ss}", "kind", json_text(info->kind), "count", (json_int_t)info->count,
                     "bounds", box_json(&info->bounds, info->bounded), "file", json_text(info->file), "renderer",
                     json_text(info->renderer), "layer", json_text(info->layer), "up", up_word(info->up));
}

/* NULL where the kind itself says what is counted, as "splats" does. */
static const char *counted_in(const char *kind)
{
    static const char *const units[][2] = {
        {"mesh", "triangles"}, {"crowd", "triangles"}, {"avatar", "Gaussians"}, {"nerf", "parameters"}};
    for (size_t index = 0; index < sizeof units / sizeof units[0]; index++)
        if (strcmp(kind, units[index][0]) == 0)
            return units[index][1];
    return NULL;
}

static void print_element(const plait_element_info *info)
{
    print_text(stdout, info->file ? info->file : info->renderer);
    const char *unit = counted_in(info->kind);
    fputs(": ", stdout);
    if (!unit && info->count > 0)
        printf("%llu ", (unsigned long long)info->count);
    print_text(stdout, info->kind);
    if (unit)
        printf(" of %llu %s", (unsigned long long)info->count, unit);
    printf(", up %s", up_word(info->up));
    const plait_box *box = &info->bounds;
    if (info->bounded)
        printf(", from [%.3g, %.3g, %.3g] to [%.3g, %.3g, %.3g]", box->min[0], box->min[1], box->min[2], box->max[0],
               box->max[1], box->max[2]);
    putchar('\n');
}

/* Into `object`, or without one, on a line. */
static void list_names(json_t *object, const char *key, const char *const *names, int count)
{
    if (object)
        json_object_set_new(object, key, json_array());
    else
        printf("  %s: ", key);
    for (int index = 0; index < count; index++) {
        if (object) {
            json_array_append_new(json_object_get(object, key), json_text(names[index]));
            continue;
        }
        print_text(stdout, names[index]);
        fputs(index + 1 < count ? ", " : "\n", stdout);
    }
}

static bool run(const options *given, plait_error *error)
{
    plait_scene *scene = load_inputs(given, error);
    if (!scene)
        return false;
    json_t *elements = json_array();
    plait_box bounds = box_empty();
    uint64_t count = 0;
    bool is_asset = false;
    plait_element_info info;
    for (int index = 0; plait_scene_element(scene, index, &info, NULL); index++) {
        if (index == 0)
            is_asset = !path_ends_with(given->inputs[0], ".json") || path_is_same_file(given->inputs[0], info.file);
        count += info.count;
        if (info.bounded)
            box_include_box(&bounds, &info.bounds);
        if (given->given & OPTION_JSON)
            json_array_append_new(elements, element_json(&info));
        else
            print_element(&info);
        plait_crowd_info crowd;
        if (plait_crowd_describe(scene, index, &crowd, NULL)) {
            list_names(json_array_get(elements, (size_t)index), "clips", crowd.clips, crowd.clip_count);
            list_names(json_array_get(elements, (size_t)index), "names", crowd.names, crowd.name_count);
        }
    }
    if (given->given & OPTION_JSON)
        print_json(is_asset ? json_incref(json_array_get(elements, 0))
                            : json_pack("{ss sI so sO}", "kind", "scene", "count", (json_int_t)count, "bounds",
                                        box_json(&bounds, !box_is_empty(&bounds)), "elements", elements));
    json_decref(elements);
    plait_scene_destroy(scene);
    return true;
}

const command info_command = {
    .name = "info",
    .arguments = "INPUT [--json]",
    .summary = "say what a file holds: kind, count and bounds",
    .options = OPTION_JSON | OPTION_PLUGINS | OPTION_UP,
    .least_inputs = 1,
    .most_inputs = 1,
    .run = run,
};
