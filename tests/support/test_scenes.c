#include "support/test_scenes.h"

#include "renderers/splat/splat_renderer.h"

plait_scene *empty_scene(void)
{
    plait_error error;
    plait_scene *scene = plait_scene_create(NULL, &error);
    assert_ok(scene, error);
    return scene;
}

static int add_with(plait_scene *scene, const plait_renderer *renderer, plait_element_desc desc)
{
    plait_error error;
    plait_scene_add_renderer(scene, renderer, NULL);
    desc.renderer = renderer->name;
    int index = plait_scene_add(scene, &desc, &error);
    assert_ok(index >= 0, error);
    return index;
}

int add_ball(plait_scene *scene, const char *name, synthetic *settings, float x, float y, float z, float radius)
{
    plait_renderer renderer = synthetic_renderer(name, settings);
    return add_with(scene, &renderer,
                    (plait_element_desc){.placement = {.position = {x, y, z}, .scale = {radius, radius, radius}}});
}

static bool load_cloud(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    return splat_asset_create(load, user, asset, error);
}

int add_cloud(plait_scene *scene, const char *name, const splat_cloud *cloud, plait_element_desc desc)
{
    plait_renderer renderer = splat_renderer;
    renderer.name = name;
    renderer.user = (void *)cloud;
    renderer.accepts = NULL;
    renderer.load = load_cloud;
    return add_with(scene, &renderer, desc);
}

splat_cloud random_cloud(size_t count, int degree, float size, uint64_t seed)
{
    plait_error error;
    splat_cloud cloud = {0};
    assert_ok(splat_cloud_allocate(&cloud, count, degree, &error), error);
    cloud.up = PLAIT_UP_PLUS_Y;
    for (splat *item = cloud.splats; item < cloud.splats + count; item++) {
        float length = 0.0f;
        for (int axis = 0; axis < 4; axis++) {
            item->rotation[axis] = random_between(&seed, -1.0f, 1.0f);
            length = hypotf(length, item->rotation[axis]);
        }
        for (int axis = 0; axis < 4; axis++)
            item->rotation[axis] /= length;
        for (int axis = 0; axis < 3; axis++) {
            item->position[axis] = random_between(&seed, -1.0f, 1.0f);
            item->scale[axis] = size * expf(random_between(&seed, -3.0f, 1.0f));
        }
        item->opacity = fminf(random_between(&seed, 0.0f, 1.2f), 1.0f);
    }
    size_t halves = 3 * (size_t)splat_term_count(degree);
    for (size_t index = 0; index < count * halves; index++)
        cloud.harmonics[index] =
            (uint16_t)plait_to_half(random_between(&seed, -1.0f, 1.0f) * (index % halves < 3 ? 1.5f : 0.3f));
    return cloud;
}

void test_views(int width, int height, int count, plait_view *views)
{
    plait_error error;
    plait_scene *scene = empty_scene();
    assert_ok(plait_scene_set_camera(scene, &(plait_camera_desc){.position = {0.0f, 0.0f, 3.0f}}, &error), error);
    plait_scene_views(scene, width, height, count, views);
    plait_scene_destroy(scene);
}

plait_engine *start_engine(plait_engine_desc desc)
{
    plait_error error;
    plait_engine *engine = plait_engine_create(&desc, &error);
    assert_ok(engine, error);
    return engine;
}

void keep_last_note(void *error, const char *text)
{
    snprintf(((plait_error *)error)->message, sizeof((plait_error *)error)->message, "%s", text);
}

test_picture frame_picture(const plait_frame *frame)
{
    plait_error error;
    test_picture result = {allocate((size_t)frame->width * (size_t)frame->height, sizeof(plait_pixel), &error),
                           frame->width, frame->height};
    assert_ok(result.pixels && plait_frame_read(frame, &result.pixels->red, &error), error);
    return result;
}

test_picture render_picture(plait_engine_desc settings, plait_frame_desc desc, int frame_count)
{
    plait_error error;
    plait_frame frame = {0};
    plait_engine *engine = start_engine(settings);
    for (int number = 0; number < frame_count; number++)
        assert_ok(plait_render(engine, &desc, &frame, &error), error);
    test_picture result = frame_picture(&frame);
    plait_engine_destroy(engine);
    return result;
}

static void compare(test_picture a, test_picture b, double *largest, double *mean_square)
{
    assert_int_equal(a.width, b.width);
    assert_int_equal(a.height, b.height);
    *largest = *mean_square = 0.0;
    for (int index = 0; index < a.width * a.height; index++) {
        plait_pixel first = a.pixels[index];
        plait_pixel second = b.pixels[index];
        const double differences[4] = {first.red - second.red, first.green - second.green, first.blue - second.blue,
                                       first.alpha - second.alpha};
        for (int channel = 0; channel < 4; channel++) {
            *largest = fmax(*largest, fabs(differences[channel]));
            *mean_square += differences[channel] * differences[channel] / (4.0 * a.width * a.height);
        }
    }
    assert_false(isnan(*mean_square));
}

double largest_difference(test_picture a, test_picture b)
{
    double largest;
    double mean_square;
    compare(a, b, &largest, &mean_square);
    return largest;
}

double picture_psnr(test_picture a, test_picture b)
{
    double largest;
    double mean_square;
    compare(a, b, &largest, &mean_square);
    return -10.0 * log10(mean_square);
}
