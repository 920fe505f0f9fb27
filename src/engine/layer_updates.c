/* What each frame does to its layers before any is planned: updates their elements, and lays them out. */
#include "engine/engine.h"

#include "engine/cuts.h"
#include "scene/sequence.h"

static bool update_layer(plait_engine *engine, size_t index, plait_error *error)
{
    const scene_layer *layer = engine->scene->layers.items[index];
    const plait_renderer *renderer = &layer->renderer->callbacks;
    layer_state *state = &engine->layers.items[index];
    state->shown = false;
    state->locked_quality = 0.0f;
    bool is_vacant = true;
    for (size_t member = 0; member < layer->elements.count; member++) {
        scene_element *element = &engine->scene->elements.items[layer->elements.items[member]];
        is_vacant &= element->is_removed;
        if (!element->visible)
            continue;
        sequence_seek(element, engine->setup.time);
        state->shown = true;
        state->locked_quality = fmaxf(state->locked_quality, element->locked_quality);
        if (renderer->update && !renderer->update(&element->public, engine->setup.time, error))
            return fail_in(error, "%s", layer->label);
    }
    if (is_vacant)
        slow_layer_forget(state);
    return true;
}

bool engine_update_layers(plait_engine *engine, plait_error *error)
{
    size_t count = engine->scene->layers.count;
    if (!array_extend(&engine->layers, count, error) || !array_extend(&engine->layer_sets, count, error) ||
        !array_extend(&engine->layer_reports, count, error))
        return false;
    if (!engine_add_children(engine, error))
        return false;
    if (isfinite(engine->setup.time))
        engine->scene->time = engine->setup.time;
    for (size_t index = 0; index < count; index++) {
        plait_error cause;
        cause.message[0] = '\0';
        if (update_layer(engine, index, &cause))
            continue;
        if (!engine->setup.live)
            return fail(error, "%s", cause.message);
        if (!slow_layer_fail(engine, (int)index, cause.message, error))
            return false;
    }
    return true;
}

bool engine_lay_out(plait_engine *engine, const view_sets *views, plait_error *error)
{
    for (size_t index = 0; index < engine->layers.count; index++) {
        const layer_state *state = &engine->layers.items[index];
        engine->layer_sets.items[index] =
            (uint8_t)(state->slow || state->locked_quality > 0.0f ? 1u << SET_FULL : views->governed);
    }
    for (view_set set = SET_FULL; set < SET_COUNT; set++) {
        frame_layout *layout = &engine->layouts[set];
        if (set != SET_FULL && !(views->governed >> set & 1))
            continue;
        if (!frame_layout_build(layout, engine->scene, &views->setups[set], engine->layer_sets.items, (int)set,
                                error) ||
            (!(engine->tuning & PLAIT_NEVER_CUT) && !place_cuts(layout, engine->scene, &views->setups[set], error)))
            return false;
    }
    return true;
}
