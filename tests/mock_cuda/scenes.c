#include "mock_cuda/scenes.h"

#include "support/ngp_writer.h"
#include "support/ray_scenes.h"

#include <dlpack/dlpack.h>
#include <plait/avatar.h>

static void add(plait_scene *scene, plait_element_desc desc)
{
    plait_error error;
    assert_ok(plait_scene_add(scene, &desc, &error) >= 0, error);
}

static test_path field_file(const char *name, ngp_recipe recipe)
{
    ngp_sample sample = ngp_sample_create(recipe);
    test_path path = ngp_sample_write(&sample, name, NGP_PLAIN);
    ngp_sample_free(&sample);
    return path;
}

static test_path layer_file(void)
{
    static char bytes[128 + sizeof(plait_pixel) * VIEW_SIZE * VIEW_SIZE] = "\x93NUMPY\x01\x00\x76";
    snprintf(bytes + 10, 119, "%-117s\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (128, 128, 5), }");
    return scratch_file("layer.npy", bytes, sizeof bytes);
}

static test_path moving_model(void)
{
    return soup_file("moving.glb",
                     "'nodes':[{'mesh':0}],"
                     "'meshes':[{'primitives':[{'attributes':{'POSITION':0},'targets':[{'POSITION':0}]}]}],"
                     "'animations':[{'samplers':[{'input':1,'output':1}],"
                     "'channels':[{'sampler':0,'target':{'node':0,'path':'weights'}}]}]",
                     closed_soup(3, 1.0f), (test_accessor[]){{"SCALAR", 2, (float[]){0, 1}}, {0}});
}

plait_scene *scene_of_every_renderer(void)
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
    add(scene, (plait_element_desc){field.text, .options = "{\"samples\": 2}", .placement.scale = {0.3f, 0.3f, 0.3f}});
    add(scene, (plait_element_desc){layer_file().text});
    add(scene, (plait_element_desc){avatar.text, .options = "{\"shadow\": 0.5}"});
    add(scene, (plait_element_desc){NULL, "particles", "{\"count\": 100}"});
    add(scene, (plait_element_desc){NULL, "particles", "{\"count\": 100, \"preset\": \"smoke\"}"});
    add(scene, (plait_element_desc){NULL, "crowd", "{\"count\": 36, \"impostor_megabytes\": 16}",
                                    .placement.position = {0.0f, -1.0f, -3.0f}});
    add(scene, (plait_element_desc){ball.text, "raytrace", "{\"samples\": 1, \"bounces\": 1}"});
    add(scene, (plait_element_desc){ball.text, "raytrace", "{\"first_hits\": \"rays\"}", .layer = "direct"});
    add(scene, (plait_element_desc){glass.text, .options = "{\"shadow_size\": 256}", .layer = "glass"});
    add(scene, (plait_element_desc){ball.text, .options = "{\"shadow_size\": 256}"});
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

plait_scene *scene_of_foreign_code(void)
{
    static synthetic linear = {.flags = PLAIT_LINEAR_LIGHT};
    const unsigned flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA | PLAIT_DEFAULT_STREAM;
    plait_error error;
    plait_scene *scene = empty_scene();
    plait_decoder decoder = {"decoder", flags, .bounds = {{-1, -1, -1}, {1, 1, 1}}, .decode = decode_zeros};
    assert_ok(plait_scene_add_tensor_renderer(scene, &(plait_tensor_renderer){"tensors", flags, .draw = draw_zeros},
                                              &error) &&
                  plait_scene_add_decoder(scene, &decoder, &error),
              error);
    add(scene, (plait_element_desc){.renderer = "tensors"});
    add(scene, (plait_element_desc){.renderer = "decoder"});
    add_ball(scene, "ball", &linear, 0.0f, 0.0f, 0.0f, 1.0f);
    return scene;
}

static plait_pixel painted_pixel(int number, int view, int x, int y)
{
    return (plait_pixel){(float)x / 255.0f, (float)y / 255.0f, (float)(2 * number + view) / 255.0f, 1.0f, 2.0f};
}

static bool open_canvas(void *user, const plait_device *where, void **canvas, plait_error *error)
{
    (void)user;
    *canvas = ((const device *)where)->backend->allocate_host(2 * sizeof(plait_pixel) * VIEW_SIZE * VIEW_SIZE, error);
    return *canvas != NULL;
}

static void close_canvas(const plait_device *where, void *canvas)
{
    ((const device *)where)->backend->release_host(canvas);
}

static bool paint(const plait_job *job, plait_error *error)
{
    const device *own = (const device *)job->device;
    const plait_rect whole = {0, 0, VIEW_SIZE, VIEW_SIZE};
    bool done = true;
    for (int view = 0; view < job->view_count; view++) {
        plait_image to = job->targets[view].image;
        if (rect_is_empty(to.rect))
            continue;
        char *canvas = (char *)job->workspace + (size_t)view * image_bytes(whole, to.format);
        plait_image from = image_part(image_at(canvas, whole, to.format), to.rect);
        for (int y = to.rect.y; y < to.rect.y + to.rect.height; y++)
            for (int x = to.rect.x; x < to.rect.x + to.rect.width; x++)
                plait_store(&from, x, y, painted_pixel((int)job->frame, view, x, y));
        for (int plane = 0; plane < 2; plane++) {
            size_t bytes = plane ? plait_depth_bytes(to.format) : plait_color_bytes(to.format);
            row_copy rows = {plane ? to.depth : to.color, to.pitch * bytes,      plane ? from.depth : from.color,
                             from.pitch * bytes,          to.rect.width * bytes, to.rect.height};
            done = done && own->backend->copy_rows(own, rows, error);
        }
    }
    return done;
}

plait_scene *painted_scene(void)
{
    plait_error error;
    plait_scene *scene = empty_scene();
    plait_renderer painter = {
        PLAIT_RENDERER_HEADER, .name = "painter",     .flags = PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA,
        .open = open_canvas,   .close = close_canvas, .render = paint};
    assert_ok(plait_scene_add_renderer(scene, &painter, &error), error);
    add(scene, (plait_element_desc){.renderer = "painter"});
    return scene;
}

void assert_painted(const plait_frame *frame, int number)
{
    test_picture shown = frame_picture(frame);
    int wrong_count = 0;
    for (int index = 0; index < shown.width * shown.height; index++) {
        int x = index % shown.width;
        plait_pixel got = shown.pixels[index];
        plait_pixel wanted = painted_pixel(number, x / VIEW_SIZE, x % VIEW_SIZE, index / shown.width);
        wrong_count += fabsf(got.red - wanted.red) + fabsf(got.green - wanted.green) + fabsf(got.blue - wanted.blue) +
                           fabsf(got.depth - wanted.depth) >
                       1e-3f;
    }
    free(shown.pixels);
    assert_int_equal(wrong_count, 0);
}
