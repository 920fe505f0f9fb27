#include "scene/vacancies.h"

#include <stdlib.h>

static char *vacancy_key(const scene_asset *asset, const char *layer_name, bool is_isolated, plait_error *error)
{
    return format_text(error, "%d %d %s", asset->index, is_isolated, layer_name);
}

void element_release(scene_element *element)
{
    free(element->public.state);
    free(element->code.items);
    free(element->pattern);
    free(element->sequence.items);
}

bool vacancy_make(plait_scene *scene, int index, plait_error *error)
{
    scene_element *element = &scene->elements.items[index];
    const scene_layer *layer = scene->layers.items[element->layer];
    const scene_asset *asset = element->sequence.count ? element->sequence.items[0] : element->asset;
    char *key = vacancy_key(asset, layer->name, layer->is_isolated, error);
    void *state = key ? allocate(1, asset->loaded.state_bytes, error) : NULL;
    if (state && !json_object_get(scene->vacancies, key))
        json_object_set_new_nocheck(scene->vacancies, key, json_array());
    bool done = state && (json_array_append_new(json_object_get(scene->vacancies, key), json_integer(index)) == 0 ||
                          fail(error, "out of memory"));
    free(key);
    if (!done) {
        free(state);
        return false;
    }
    element_release(element);
    *element = (scene_element){.public = element->public,
                               .layer = element->layer,
                               .up = element->up,
                               .placement = element->placement,
                               .is_removed = true};
    element->public.state = NULL;
    element->public.code = NULL;
    element->public.code_length = 0;
    scene_element_rebind(element, asset, state);
    return true;
}

int vacancy_take(plait_scene *scene, const scene_asset *asset, const char *layer_name, bool is_isolated)
{
    char *key = json_object_size(scene->vacancies) ? vacancy_key(asset, layer_name, is_isolated, NULL) : NULL;
    json_t *indices = key ? json_object_get(scene->vacancies, key) : NULL;
    size_t count = json_array_size(indices);
    int index = count ? (int)json_integer_value(json_array_get(indices, count - 1)) : -1;
    if (count)
        json_array_remove(indices, count - 1);
    free(key);
    return index;
}
