/* The viewer's state as JSON, for the page. */
#include "viewer/viewer.h"

#include "base/file.h"
#include "base/geometry.h"
#include "base/json_text.h"
#include "base/json_values.h"
#include "scene/scene.h"

enum {
    MOST_LISTED = 1000
};

/* A folder's may end in a slash. */
static json_t *last_name(const char *path)
{
    char trimmed[PATH_MAX];
    size_t length = strlen(path);
    snprintf(trimmed, sizeof trimmed, "%.*s", (int)length - (length > 0 && path[length - 1] == '/'), path);
    return json_text(path_base_name(trimmed));
}

/* One that has no file goes by its renderer, and by its first option if that is a word. */
static json_t *element_name(const scene_element *element)
{
    const scene_asset *asset = element->asset;
    if (asset->path)
        return last_name(element->pattern ? element->pattern : asset->path);
    json_t *options = json_loads(asset->options, 0, NULL);
    const char *word = json_string_value(json_object_iter_value(json_object_iter(options)));
    char name[256];
    snprintf(name, sizeof name, "%s%s%s", asset->renderer->callbacks.name, word ? ": " : "", word ? word : "");
    json_decref(options);
    return json_text(name);
}

static json_t *describe_element(const plait_scene *scene, const scene_element *element)
{
    const scene_asset *asset = element->asset;
    const plait_placement *placement = &element->placement;
    plait_box crop = scene_upright_box(element, &element->public.crop);
    plait_box core = scene_upright_box(element, &asset->loaded.core);
    return json_pack("{sb so so so sI sb so so so so so}", "removed", element->is_removed, "name",
                     element_name(element), "kind", json_text(asset->loaded.kind), "layerName",
                     json_text(scene->layers.items[element->layer]->name), "count", (json_int_t)asset->loaded.count,
                     "visible", element->visible, "position", pack_floats(placement->position, 3), "rotation",
                     pack_floats(placement->rotation, 4), "scale", pack_floats(placement->scale, 3), "crop",
                     pack_box(&crop), "core", pack_box(&core));
}

json_t *plait_viewer_describe(const plait_viewer *self)
{
    const plait_scene *scene = self->scene;
    json_t *elements = json_array();
    json_t *layers = json_array();
    json_t *marks = json_array();
    for (size_t index = 0; index < scene->elements.count && index < MOST_LISTED; index++) {
        json_t *element = describe_element(scene, &scene->elements.items[index]);
        json_object_set_new(element, "layer", json_integer(scene->elements.items[index].layer));
        json_array_append_new(elements, element);
    }
    for (size_t index = 0; index < scene->layers.count && index < MOST_LISTED; index++)
        json_array_append_new(layers, json_text(scene->layers.items[index]->label));
    for (int index = 0; index < self->mark_count; index++)
        json_array_append_new(marks, pack_floats(self->marks[index], 3));
    const char *input = sources_first(self);
    return json_pack("{so so sI so so si si si sb sb sb sb sI}", "title", last_name(input ? input : ""), "elements",
                     elements, "total", (json_int_t)scene->elements.count, "layers", layers, "marks", marks, "mode",
                     (int)self->mode, "solo", self->solo, "onlyLayer", self->only_layer, "paused", self->paused,
                     "edited", self->edited, "stereo", self->desc.stereo, "mirror", self->fronts[FRONT_HEADSET] != NULL,
                     "serial", (json_int_t)self->serial);
}

json_t *plait_viewer_measure(const plait_viewer *self)
{
    const plait_frame *frame = &self->frame;
    if (!self->has_frame)
        return json_null();
    json_t *devices = json_array();
    json_t *layers = json_array();
    json_t *spans = json_array();
    for (int index = 0; index < frame->device_count; index++)
        json_array_append_new(devices, json_pack("{ss si sb}", "name", frame->devices[index].name, "color",
                                                 (int)device_color(index), "dropped", frame->devices[index].dropped));
    for (const plait_layer_report *layer = frame->layers;
         layer < frame->layers + min_int(frame->layer_count, MOST_LISTED); layer++)
        json_array_append_new(layers, json_pack("{sf sb sb so}", "quality", layer->quality, "stale",
                                                layer->stale && !self->picture.final, "slow", layer->slow, "failure",
                                                json_text(layer->failure)));
    for (const plait_time_span *span = self->spans.items;
         span < self->spans.items + min_int((int)self->spans.count, MOST_LISTED); span++)
        if (span->kind != PLAIT_SPAN_IDLE)
            json_array_append_new(spans, json_pack("[ii ff]", span->device, (int)span->kind,
                                                   span->start_ms - self->started_ms, span->end_ms - self->started_ms));
    return json_pack("{sf sf sf sf sf sb si sf so so so}", "time", self->time, "budgetMs", self->budget_ms, "quality",
                     frame->quality, "resolution", frame->resolution, "foveation", frame->foveation, "resting",
                     self->picture.final, "frames", self->fresh_count, "wireBytes", self->wire_bytes, "devices",
                     devices, "layers", layers, "spans", spans);
}
