/* A layer's elements on the device: the rasteriser's draws, instances of their trees, and their lights. */
#pragma once

#include "renderers/mesh/mesh_frame.h"
#include "renderers/raytrace/raytrace_asset.h"
#include "renderers/raytrace/raytrace_pass.h"

typedef struct raytrace_workspace {
    mesh_workspace *mesh;
    const raytrace_backend *backend;
    raytrace_scratch scratch;
    device_scratch images;

    ARRAY(plait_element) elements; /* as the rasteriser knows them */
    ARRAY(ray_instance) instances;
    ARRAY(ray_instance) ordered;
    ARRAY(box_item) items;
    ARRAY(box_node) boxes;
    ARRAY(raytrace_fit) fits;
    ARRAY(uint32_t) lamps;
    ARRAY(float) powers;
    ARRAY(uint32_t) ends;
    device_scratch device_instances;
    device_scratch device_boxes;
    device_scratch fitted;
    device_scratch device_lamps;
    device_scratch lamp_ends;
    device_scratch sky_ends;
    const plait_environment *sky;

    bool is_current;
    ray_scene scene;
    raytrace_settings settings; /* the most that any element asks for */
    float reach;
    uint64_t triangle_count;
} raytrace_workspace;

/* Brings the workspace up to date, and fills the pass's scene, lights and settings. */
bool raytrace_layer_prepare(raytrace_workspace *work, const plait_job *job, raytrace_pass *pass, plait_error *error);
/* Steps of that. The first is for the elements and draws that the workspace has; the second does nothing for the sky
 * that it had before, or for NULL. */
bool raytrace_weigh_lamps(raytrace_workspace *work, const plait_device *device, plait_error *error);
bool raytrace_weigh_sky(raytrace_workspace *work, const plait_environment *sky, const plait_device *device,
                        plait_error *error);
/* Leaves the struct itself, and the rasteriser's workspace. */
void raytrace_workspace_free(raytrace_workspace *work, const plait_device *device);

bool raytrace_frame_draw(raytrace_workspace *work, const plait_job *job, plait_error *error);
