/* Light probes: a small cube map of the scene from an element's place, reduced to harmonics. A second engine draws it,
 * so that the first one's plans and history stay as they are. That takes as long as a first frame does, so live frames
 * keep the probe that they have, and others take a new one when the element has moved. */
#include "engine/engine.h"

#include "base/environment_math.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FACE_SIZE = 128, /* any fewer tiles would leave most of a GPU idle */
    STRIDE = 2,      /* of the pixels that are summed */
    SAMPLES = FACE_SIZE / STRIDE,
    FACES = 6,
    CHANNELS = 5,
};

/* The sun's share is the mean over the directions whose cosine to it is above this. */
#define SUN_COSINE 0.99f
#define BRIGHTEST 100.0f /* encoded; a nearly clear pixel has a poor ratio of colour to alpha */
#define ROOT_HALF 0.70710678f

typedef struct probe_sums {
    vector3 terms[ENVIRONMENT_TERMS];
    float sun_area;
    float open_sun_area;
} probe_sums;

static plait_probe *probe_of(const scene_element *element)
{
    const plait_renderer *renderer = &element->asset->renderer->callbacks;
    return renderer->probe ? renderer->probe(&element->public) : NULL;
}

static bool is_due(const scene_element *element, bool live)
{
    const plait_probe *probe = probe_of(element);
    if (!probe || !probe->taken)
        return probe != NULL;
    vector3 place = vector_move(element->public.to_world, vector_load(probe->center));
    return !live && vector_length(vector_subtract(place, vector_load(probe->place))) > 0.0f;
}

static void add_face(const plait_lights *lights, const plait_camera *camera, const float *pixels, probe_sums *sums)
{
    for (int index = 0; index < SAMPLES * SAMPLES; index++) {
        int row = index / SAMPLES * STRIDE;
        int column = index % SAMPLES * STRIDE;
        const float *pixel = pixels + (row * FACE_SIZE + column) * CHANNELS;
        float ray[3];
        plait_camera_ray(camera, (float)column + 0.5f * STRIDE, (float)row + 0.5f * STRIDE, ray);
        float length = vector_length(vector_load(ray));
        float area = 4.0f / (SAMPLES * SAMPLES * length * length * length);
        vector3 direction = vector_normalize(vector_load(ray));
        float alpha = pixel[3];
        float radiance[3];
        for (int channel = 0; channel < 3; channel++)
            radiance[channel] =
                alpha > 0.0f ? alpha * plait_srgb_decode(plait_min(pixel[channel] / alpha, BRIGHTEST)) : 0.0f;
        vector3 beyond = lights->environment ? environment_glossy(lights->environment, direction, 0.2f)
                                             : vector_load(lights->ambient_color);
        vector3 light = vector_add_scaled(vector_load(radiance), beyond, 1.0f - alpha);
        for (int term = 0; term < ENVIRONMENT_TERMS; term++)
            sums->terms[term] = vector_add_scaled(sums->terms[term], light, area * environment_basis(term, direction));
        area *= (float)(vector_dot(direction, vector_load(lights->sun_direction)) > SUN_COSINE);
        sums->sun_area += area;
        sums->open_sun_area += area * (1.0f - alpha);
    }
}

static bool take_probe(plait_engine *helper, const scene_element *element, double time, float *pixels,
                       plait_error *error)
{
    static const float turns[FACES][4] = {{0, 0, 0, 1},
                                          {0, ROOT_HALF, 0, ROOT_HALF},
                                          {0, 1, 0, 0},
                                          {0, -ROOT_HALF, 0, ROOT_HALF},
                                          {ROOT_HALF, 0, 0, ROOT_HALF},
                                          {-ROOT_HALF, 0, 0, ROOT_HALF}};
    plait_probe *probe = element->asset->renderer->callbacks.probe(&element->public);
    plait_view view = {.tangents = {-1.0f, 1.0f, -1.0f, 1.0f}, .width = FACE_SIZE, .height = FACE_SIZE};
    vector_store(vector_move(element->public.to_world, vector_load(probe->center)), view.position);
    probe_sums sums = {0};
    for (int face = 0; face < FACES; face++) {
        plait_frame frame;
        memcpy(view.rotation, turns[face], sizeof view.rotation);
        if (!plait_render(helper, &(plait_frame_desc){&view, 1, time}, &frame, error) ||
            !plait_frame_read(&frame, pixels, error))
            return false;
        add_face(&helper->scene->lights, &helper->setup.cameras[0], pixels, &sums);
    }
    for (int term = 0; term < ENVIRONMENT_TERMS; term++)
        vector_store(vector_scale(sums.terms[term], environment_weight(term) / (4.0f * (float)M_PI)),
                     probe->diffuse[term]);
    probe->sun_share = sums.open_sun_area / sums.sun_area;
    memcpy(probe->place, view.position, sizeof probe->place);
    probe->taken = true;
    return true;
}

/* On the engine's first GPU, if it has one, with the CPU for any renderer that needs that. */
static plait_engine *create_helper(const plait_engine *engine, plait_error *error)
{
    char devices[32] = "cpu";
    for (int index = engine->device_count - 1; index >= 0; index--)
        if (!device_is_cpu(engine->devices.items[index]) && !engine->device_reports[index].dropped)
            snprintf(devices, sizeof devices, "cuda:%d", engine->devices.items[index]->public.cuda_ordinal);
    plait_engine *helper = plait_engine_create(
        &(plait_engine_desc){engine->scene, devices, .format = PLAIT_FORMAT_HALF, .tuning = PLAIT_NEVER_POST}, error);
    if (helper)
        helper->devices.automatic = true;
    return helper;
}

/* No element with a probe shows in any, so the order does not matter. Nor does the background, which is no light. */
static bool take_due_probes(plait_engine *engine, const plait_frame_desc *desc, plait_error *error)
{
    plait_scene *scene = engine->scene;
    bool *hidden = allocate(scene->elements.count, sizeof *hidden, error);
    float *pixels = allocate(FACE_SIZE * FACE_SIZE * CHANNELS, sizeof *pixels, error);
    plait_engine *helper = hidden && pixels ? create_helper(engine, error) : NULL;
    bool done = helper != NULL;
    float background[4];
    memcpy(background, scene->background, sizeof background);
    memset(scene->background, 0, sizeof background);
    for (size_t index = 0; helper && index < scene->elements.count; index++) {
        scene_element *element = &scene->elements.items[index];
        hidden[index] = element->visible && probe_of(element);
        element->visible &= !hidden[index];
    }
    for (size_t index = 0; done && index < scene->elements.count; index++)
        if (hidden[index] && is_due(&scene->elements.items[index], desc->budget_ms > 0.0))
            done = take_probe(helper, &scene->elements.items[index], desc->time, pixels, error) ||
                   fail_in(error, "taking a light probe");
    for (size_t index = 0; helper && index < scene->elements.count; index++)
        scene->elements.items[index].visible |= hidden[index];
    memcpy(scene->background, background, sizeof background);
    plait_engine_destroy(helper);
    free(pixels);
    free(hidden);
    return done;
}

bool engine_take_probes(plait_engine *engine, const plait_frame_desc *desc, plait_error *error)
{
    const plait_scene *scene = engine->scene;
    for (size_t index = 0; index < scene->layers.count; index++) {
        const scene_layer *layer = scene->layers.items[index];
        for (size_t member = 0; layer->renderer->callbacks.probe && member < layer->elements.count; member++) {
            const scene_element *element = &scene->elements.items[layer->elements.items[member]];
            if (element->visible && is_due(element, desc->budget_ms > 0.0))
                return take_due_probes(engine, desc, error);
        }
    }
    return true;
}
