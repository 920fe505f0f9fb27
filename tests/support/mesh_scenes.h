/* Scenes of generated models, for the mesh renderer's tests. */
#pragma once

#include "support/gltf_writer.h"
#include "support/test_scenes.h"

/* One mesh, whose positions are the first accessor. */
#define MESH_WITH(material)                                                                                            \
    "'nodes':[{'mesh':0}],'materials':[" material                                                                      \
    "],'meshes':[{'primitives':[{'attributes':{'POSITION':0},'material':0}]}]"
#define PLAIN_OPTIONS "{\"samples\": 1, \"shadows\": false, \"occlusion\": false}"

static inline void add_mesh(plait_scene *scene, test_path path, const char *options)
{
    plait_error error;
    assert_ok(plait_scene_add(scene, &(plait_element_desc){.file = path.text, .options = options}, &error) >= 0, error);
}

static inline plait_scene *mesh_scene(test_path path, const char *options)
{
    plait_scene *scene = empty_scene();
    add_mesh(scene, path, options);
    return scene;
}

/* In floats. */
static inline test_picture draw_scene(plait_scene *scene, const char *devices, const plait_view *view, double time)
{
    return render_picture((plait_engine_desc){.scene = scene, .devices = devices, .format = PLAIT_FORMAT_FLOAT},
                          (plait_frame_desc){.views = view, .view_count = 1, .time = time}, 1);
}
