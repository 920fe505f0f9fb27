#include "check/isolated_check.h"

#include "check/check.h"
#include "check/probe.h"
#include "scene/guest.h"
#include "scene/placement.h"
#include "scene/plugin.h"

#include <math.h>

enum {
    /* Each may take as long as a frame. */
    MOST_PICTURES = 32
};

typedef struct check_request {
    bool on_cpu;
    plait_up up;
    plait_placement placement;
    plait_box crop;
    bool has_camera;
    plait_camera_desc camera;
    plait_lights lights;
} check_request;

static bool ask(child *process, const plait_scene *scene, const scene_element *element, bool on_cpu, message *both,
                plait_error *error)
{
    asset_request load = asset_request_for(element->asset);
    asset_facts facts;
    if (!child_load(process, load, both, NULL, &facts, error))
        return false;
    check_request request = {on_cpu,
                             element->up,
                             element->placement,
                             scene_upright_box(element, &element->public.crop),
                             scene->has_camera,
                             scene->camera,
                             scene->lights};
    const void *environment = request.lights.environment;
    size_t environment_bytes = environment ? sizeof(plait_environment) : 0;
    request.lights.environment = NULL;
    const void *code = element->code.items;
    size_t code_bytes = element->code.count * sizeof(float);
    message_begin(both, MESSAGE_CHECK);
    PASS(both, request);
    message_pass_block(both, &code, &code_bytes);
    message_pass_block(both, &environment, &environment_bytes);
    double timeout_ms = fmax(MOST_PICTURES * 1e3 * load.element.timeout, CHILD_LEAST_LOADING_MS);
    if (!child_ask(process, both, timeout_ms, NULL, error))
        return false;
    message_open(both);
    return message_read_outcome(both, error);
}

static int tell_findings(message *answer, const plait_notes *findings)
{
    int count = 0;
    const char *text = NULL;
    for (message_pass_text(answer, &text); text; message_pass_text(answer, &text), count++)
        note(findings, "%s", text);
    return count;
}

static int check_in_child(plait_scene *scene, int element, const char *devices, const plait_notes *findings,
                          plait_error *error)
{
    const scene_element *source = &scene->elements.items[element];
    const scene_renderer *renderer = source->asset->renderer;
    device_list list = {0};
    message both = {0};
    const device *chosen = probe_open_device(&list, scene, devices, renderer->callbacks.flags, error);
    bool on_cpu = chosen && device_is_cpu(chosen);
    child *process =
        chosen ? guest_take_child(renderer->plugin->guest, on_cpu ? 0 : chosen->public.cuda_ordinal, error) : NULL;
    int count = process && ask(process, scene, source, on_cpu, &both, error) ? tell_findings(&both, findings) : -1;
    child_end(process);
    message_free(&both);
    device_list_close(&list);
    return count;
}

static void write_finding(void *answer, const char *text)
{
    message_pass_text(answer, &text);
}

void answer_check(plait_scene *scene, const scene_asset *asset, message *request, message *answer)
{
    check_request wanted;
    const void *code;
    size_t code_bytes;
    const void *environment;
    size_t environment_bytes;
    PASS(request, wanted);
    message_expect_flag(request, &wanted.on_cpu);
    message_expect_flag(request, &wanted.has_camera);
    message_pass_block(request, &code, &code_bytes);
    message_pass_block(request, &environment, &environment_bytes);
    request->broken |= (unsigned)wanted.up > PLAIT_UP_PLUS_Z || !placement_check_crop(&wanted.crop, NULL);
    scene->has_camera = wanted.has_camera;
    scene->camera = wanted.camera;
    scene->lights = wanted.lights;
    scene->lights.environment = environment_bytes == sizeof(plait_environment) ? environment : NULL;
    plait_error error;
    plait_element_desc desc = {.up = wanted.up, .placement = wanted.placement, .crop = &wanted.crop};
    int element = message_check(request, &error) ? scene_add_loaded(scene, asset, &desc, &error) : -1;
    message_begin_outcome(answer, NULL);
    if (element >= 0 && plait_scene_set_code(scene, element, code, (int)(code_bytes / sizeof(float)), &error) &&
        check_here(scene, element, wanted.on_cpu ? "cpu" : "cuda:0", &(plait_notes){write_finding, answer}, &error) >=
            0)
        write_finding(answer, NULL);
    else
        message_begin_outcome(answer, &error);
    scene->lights.environment = NULL;
}

int plait_check_element(plait_scene *scene, int element, const char *devices, const plait_notes *findings,
                        plait_error *error)
{
    plait_element_info info;
    if (!plait_scene_element(scene, element, &info, error))
        return -1;
    const plugin *source = scene->elements.items[element].asset->renderer->plugin;
    int count = (source && source->guest ? check_in_child : check_here)(scene, element, devices, findings, error);
    if (count < 0)
        error_prefix(error, "%s", info.renderer);
    return count;
}
