#include "support/every_renderer.h"

#include "support/ray_scenes.h"

#include <dlpack/dlpack.h>
#include <plait/avatar.h>

void add_element(plait_scene *scene, plait_element_desc desc)
{
    plait_error error;
    assert_ok(plait_scene_add(scene, &desc, &error) >= 0, error);
}

test_path field_file(const char *name, ngp_recipe recipe)
{
    ngp_sample sample = ngp_sample_create(recipe);
    test_path path = ngp_sample_write(&sample, name, NGP_PLAIN);
    ngp_sample_free(&sample);
    return path;
}

static test_path layer_file(int width, int height)
{
    static char bytes[128 + sizeof(plait_pixel) * VIEW_SIZE * VIEW_SIZE] = "\x93NUMPY\x01\x00\x76";
    char header[118];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d, 5), }", height, width);
    snprintf(bytes + 10, 119, "%-117s\n", header);
    return scratch_file("layer.npy", bytes, 128 + sizeof(plait_pixel) * (size_t)width * (size_t)height);
}

test_path moving_model(void)
{
    return soup_file("moving.glb",
                     "'nodes':[{'mesh':0}],"
                     "'meshes':[{'primitives':[{'attributes':{'POSITION':0},'targets':[{'POSITION':0}]}]}],"
                     "'animations':[{'samplers':[{'input':1,'output':1}],"
                     "'channels':[{'sampler':0,'target':{'node':0,'path':'weights'}}]}]",
                     closed_soup(3, 1.0f), (test_accessor[]){{"SCALAR", 2, (float[]){0, 1}}, {0}});
}

plait_scene *scene_of_every_renderer(int width, int height)
{
    static splat_cloud cloud;
    plait_error error;
    plait_avatar_info made;
    if (!cloud.splats)
        cloud = random_cloud(300, 1, 0.05f, 1);
    test_path ball = moving_model();
    test_path glass = soup_obj("glass.obj", square_soup(), "Kd 1 1 1\nd 0.5");
    test_path avatar = scratch_path("avatar.safetensors");
    /* The largest networks that a file may have, which need the most shared memory. */
    test_path field = field_file("field.msgpack", (ngp_recipe){1, 16, 4, 8, 1.2f, 64, 4, 4});
    assert_ok(plait_avatar_make(&(plait_make_desc){ball.text, NULL, avatar.text, 300}, &made, &error), error);
    plait_scene *scene = empty_scene();
    add_cloud(scene, "cloud", &cloud, (plait_element_desc){.placement.scale = {1.5f, 1.5f, 1.5f}});
    add_element(scene,
                (plait_element_desc){field.text, .options = "{\"samples\": 2}", .placement.scale = {0.3f, 0.3f, 0.3f}});
    add_element(scene, (plait_element_desc){layer_file(width, height).text});
    add_element(scene, (plait_element_desc){avatar.text, .options = "{\"shadow\": 0.5}"});
    add_element(scene, (plait_element_desc){NULL, "particles", "{\"count\": 100}"});
    add_element(scene, (plait_element_desc){NULL, "particles", "{\"count\": 100, \"preset\": \"smoke\"}"});
    add_element(scene, (plait_element_desc){NULL, "crowd", "{\"count\": 36, \"impostor_megabytes\": 16}",
                                            .placement.position = {0.0f, -1.0f, -3.0f}});
    add_element(scene, (plait_element_desc){ball.text, "raytrace", "{\"samples\": 1, \"bounces\": 1}"});
    add_element(scene, (plait_element_desc){ball.text, "raytrace", "{\"first_hits\": \"rays\"}", .layer = "direct"});
    add_element(scene, (plait_element_desc){glass.text, .options = "{\"shadow_size\": 256}", .layer = "glass"});
    add_element(scene, (plait_element_desc){ball.text, .options = "{\"shadow_size\": 256}"});
    assert_ok(plait_scene_set_post(scene, &(plait_post_desc){.auto_exposure = true, .bloom = 0.1f}, &error), error);
    return scene;
}

static DLManagedTensor floats_in(void *memory, int gpu, int dimensions, int64_t *shape)
{
    DLDevice place = {gpu < 0 ? kDLCPU : kDLCUDA, max_int(gpu, 0)};
    return (DLManagedTensor){{memory, place, dimensions, {kDLFloat, 32, 1}, shape}};
}

plait_splat_tensors splats_in(void *memory, int gpu)
{
    static int64_t shapes[3][2] = {{16, 3}, {16, 4}, {16, 1}};
    static _Thread_local DLManagedTensor tensors[3];
    for (int index = 0; index < 3; index++)
        tensors[index] = floats_in(memory, gpu, 2, shapes[index]);
    return (plait_splat_tensors){&tensors[0], &tensors[1], &tensors[0], &tensors[2], .colors = &tensors[0]};
}

static float zeros[VIEW_SIZE * VIEW_SIZE * 3];

static bool draw_zeros(void *user, const plait_tensor_view *view, plait_tensors *result, plait_error *error)
{
    (void)user, (void)error;
    static _Thread_local int64_t shape[3] = {0, 0, 3};
    static _Thread_local DLManagedTensor color;
    shape[0] = view->rect.height;
    shape[1] = view->rect.width;
    color = floats_in(zeros, -1, 3, shape);
    result->color = &color;
    return true;
}

static bool decode_zeros(void *user, const plait_decoder_input *input, plait_decoded *result, plait_error *error)
{
    (void)user, (void)input, (void)error;
    result->splats = splats_in(zeros, -1);
    return true;
}

static bool decode_triangle(void *user, const plait_decoder_input *input, plait_decoded *result, plait_error *error)
{
    (void)user, (void)input, (void)error;
    static float corners[] = {-1, -1, 1, 1, -1, 1, 0, 1, 1};
    static int64_t shapes[2][3] = {{3, 3}, {4, 4, 3}};
    static _Thread_local DLManagedTensor tensors[2];
    tensors[0] = floats_in(corners, -1, 2, shapes[0]);
    tensors[1] = floats_in(zeros, -1, 3, shapes[1]);
    *result = (plait_decoded){.vertices = &tensors[0], .texture = &tensors[1]};
    return true;
}

plait_scene *scene_of_foreign_code(void)
{
    static synthetic linear = {.flags = PLAIT_LINEAR_LIGHT};
    const unsigned flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_DEFAULT_STREAM;
    plait_error error;
    plait_scene *scene = empty_scene();
    plait_decoder decoder = {"decoder", flags, .bounds = {{-1, -1, -1}, {1, 1, 1}}, .decode = decode_zeros};
    plait_decoder triangle = {"triangle", flags, .bounds = decoder.bounds,
                              .mesh = {3, 1, (uint32_t[]){0, 1, 2}, (float[]){0, 0, 1, 0, 0, 1}, {4, 4}},
                              .decode = decode_triangle};
    assert_ok(plait_scene_add_tensor_renderer(scene, &(plait_tensor_renderer){"tensors", flags, .draw = draw_zeros},
                                              &error) &&
                  plait_scene_add_decoder(scene, &decoder, &error) && plait_scene_add_decoder(scene, &triangle, &error),
              error);
    add_element(scene, (plait_element_desc){.renderer = "tensors"});
    add_element(scene, (plait_element_desc){.renderer = "decoder"});
    add_element(scene, (plait_element_desc){.renderer = "triangle"});
    add_ball(scene, "ball", &linear, 0.0f, 0.0f, 0.0f, 1.0f);
    return scene;
}
