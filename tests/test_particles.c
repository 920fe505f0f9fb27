/* Particles' motion against a stepped integration, and their pictures against sums in double precision, with no tiles.
 */
#include "support/test_scenes.h"

#include "renderers/particles/particle_motion.h"
#include "scene/camera.h"

enum {
    WIDTH = 150,
    HEIGHT = 110,
};

#define SECONDS 12.34

static particle_system read_system(const char *options)
{
    plait_error error;
    particle_system system;
    assert_ok(particle_system_read(options, &system, &error), error);
    return system;
}

static void motion_follows_the_forces(void **state)
{
    (void)state;
    const double drags[] = {0.0, 0.001, 0.7, 30.0};
    const double gravity[3] = {0.5, -9.8, 0.0};
    const double wind[3] = {2.0, 0.0, -1.0};
    const double launch[3] = {3.0, 4.0, 0.0};
    for (int variant = 0; variant < COUNT_OF(drags); variant++) {
        char options[400];
        snprintf(options, sizeof options,
                 "{\"extent\": [0, 0, 0], \"direction\": [3, 4, 0], \"spread\": 0, \"speed\": 5, \"lifetime\": [1, 3],"
                 " \"gravity\": [0.5, -9.8, 0], \"wind\": [2, 0, -1], \"drag\": %g, \"wander\": 0, \"swirl\": 0.25,"
                 " \"size\": [1, 3, 2], \"taper\": 0.5}",
                 drags[variant]);
        particle_system system = read_system(options);
        particle_clock clock = particle_clock_at(&system, SECONDS);
        for (uint32_t index = 0; index < 3000; index += 100) {
            particle_life life = particle_life_at(&system, clock, index);
            double place[3] = {0.0};
            double step = life.age / 5000.0;
            for (int axis = 0; axis < 3; axis++) {
                double speed = launch[axis];
                for (int number = 0; number < 5000; number++) {
                    double middle = speed + 0.5 * step * (gravity[axis] + drags[variant] * (wind[axis] - speed));
                    place[axis] += step * middle;
                    speed += step * (gravity[axis] + drags[variant] * (wind[axis] - middle));
                }
            }
            double angle = 0.5 * M_PI * life.age;
            particle_state found = particle_at(&system, clock, index);
            assert_near(found.position.x, cos(angle) * place[0] + sin(angle) * place[2], 2e-4);
            assert_near(found.position.y, place[1], 2e-4);
            assert_near(found.position.z, cos(angle) * place[2] - sin(angle) * place[0], 2e-4);
            double size = life.share < 0.5 ? 1.0 + 4.0 * life.share : 4.0 - 2.0 * life.share;
            assert_near(found.size, size / sqrt(1.0 + index / 1000.0), 1e-3);
        }
    }
}

static void particles_age_evenly_at_any_time(void **state)
{
    (void)state;
    const double starts[] = {-5.0, -0.01, 0.0, 1.99, 3e7, 2.0 * 0x1p32 - 0.01};
    particle_system system = read_system("{\"lifetime\": [0.5, 2]}");
    for (int start = 0; start < COUNT_OF(starts); start++) {
        int births = 0;
        double rates = 0.0;
        for (uint32_t index = 0; index < 20000; index++) {
            particle_life before = particle_life_at(&system, particle_clock_at(&system, starts[start]), index);
            particle_life after = particle_life_at(&system, particle_clock_at(&system, starts[start] + 0.05), index);
            double lifetime = (double)before.age / before.share;
            bool born = after.number != before.number;
            assert_true(lifetime > 0.499 && lifetime < 2.001);
            assert_near(after.age - before.age + born * lifetime, 0.05, 1e-5);
            births += born;
            rates += 1.0 / lifetime;
        }
        assert_near(births, 0.05 * rates, 0.005 * rates);
    }
}

static void emitters_are_filled_evenly(void **state)
{
    (void)state;
    /* The mean of x^2 and y^2 over each unit shape; then over a cone of 60 degrees, swept for up to a second. */
    const struct {
        const char *options;
        double x;
        double y;
    } cases[] = {
        {"\"emitter\": \"sphere\", \"extent\": [1, 2, 1], \"speed\": 0", 1.0 / 5.0, 4.0 / 5.0},
        {"\"emitter\": \"disc\", \"extent\": [2, 1, 1], \"speed\": 0", 4.0 / 4.0, 0.0},
        {"\"emitter\": \"sphere\", \"extent\": 2, \"speed\": 0", 4.0 / 5.0, 4.0 / 5.0},
        {"\"emitter\": \"box\", \"extent\": [1, 2, 1], \"speed\": 0", 1.0 / 3.0, 4.0 / 3.0},
        {"\"extent\": [0, 0, 0], \"speed\": 1, \"spread\": 60", 5.0 / 72.0, 7.0 / 36.0},
    };
    for (int variant = 0; variant < COUNT_OF(cases); variant++) {
        char options[300];
        snprintf(options, sizeof options, "{%s, \"gravity\": [0, 0, 0], \"drag\": 0, \"wander\": 0, \"lifetime\": 1}",
                 cases[variant].options);
        particle_system system = read_system(options);
        double squares[2] = {0.0};
        for (uint32_t index = 0; index < 50000; index++) {
            vector3 place = particle_at(&system, particle_clock_at(&system, SECONDS), index).position;
            squares[0] += place.x * place.x / 50000.0;
            squares[1] += place.y * place.y / 50000.0;
        }
        assert_near(squares[0], cases[variant].x, 0.02 * cases[variant].x);
        assert_near(squares[1], cases[variant].y, 0.02 * cases[variant].y);
    }
}

/* ---- Pictures ---- */

static const struct {
    const char *options;
    plait_placement placement;
} samples[] = {
    {"{\"count\": 3000}", {{0.0f, -1.0f, 1.0f}, .scale = {1.5f, 1.5f, 1.5f}}},
    {"{\"preset\": \"smoke\", \"count\": 300, \"seed\": 7}", {{-0.3f, -1.0f, 1.0f}}},
    {"{\"preset\": \"confetti\", \"count\": 2000, \"size\": 0.08}", {{0.0f, -1.0f, 0.0f}, {0.0f, 0.0f, 0.2f, 1.0f}}},
    /* All around the camera, so that some cross the near plane and some fill the view. */
    {"{\"count\": 500, \"emitter\": \"box\", \"extent\": [1, 1, 1], \"speed\": 1, \"spread\": 180, \"size\": 0.06,"
     " \"gravity\": [0, 0, 0], \"streak\": 0.1, \"shape\": \"square\", \"color\": [0.1, 0.2, 0.3], \"hue_spread\": 1}",
     {{0.0f, 0.0f, 2.5f}, .scale = {1.0f, 0.5f, 2.0f}}},
    /* So many in one tile that the GPU draws it in parts. */
    {"{\"count\": 40000, \"taper\": 0, \"size\": 0.005}", {{0.0f, -0.5f, -9.0f}}},
    {"{\"count\": 40000, \"taper\": 0, \"blend\": \"over\", \"size\": 0.005}", {{0.0f, -0.5f, -9.0f}}},
};

static plait_scene *particle_scene(const char *options, plait_placement placement)
{
    plait_error error;
    plait_scene *scene = empty_scene();
    plait_element_desc desc = {.renderer = "particles", .options = options, .placement = placement};
    assert_ok(plait_scene_add(scene, &desc, &error) >= 0, error);
    return scene;
}

static test_picture render_eyes(plait_engine_desc engine, double seconds)
{
    plait_view views[2];
    test_views(WIDTH, HEIGHT, 2, views);
    return render_picture(engine, (plait_frame_desc){views, 2, seconds}, 1);
}

typedef struct exact_quad {
    double center[3]; /* from between the eyes: right, down and forward */
    double angle;
    double half_sizes[2];
    double alpha;
    double color[3];
} exact_quad;

static void to_camera(const plait_placement *placement, vector3 point, bool is_place, double result[3])
{
    double scaled[3] = {point.x, point.y, point.z};
    for (int axis = 0; axis < 3 && placement->scale[0] > 0.0f; axis++)
        scaled[axis] *= placement->scale[axis];
    double roll = 2.0 * atan2((double)placement->rotation[2], (double)placement->rotation[3]);
    result[0] = cos(roll) * scaled[0] - sin(roll) * scaled[1] + (is_place ? placement->position[0] : 0.0);
    result[1] = -(sin(roll) * scaled[0] + cos(roll) * scaled[1] + (is_place ? placement->position[1] : 0.0));
    result[2] = -(scaled[2] + (is_place ? placement->position[2] - 3.0 : 0.0));
}

static exact_quad find_quad(const particle_system *system, const plait_placement *placement, double focal,
                            uint32_t index)
{
    particle_state particle = particle_at(system, particle_clock_at(system, SECONDS), index);
    exact_quad quad = {.alpha = particle.opacity, .color = {particle.color.x, particle.color.y, particle.color.z}};
    double lie[3];
    to_camera(placement, particle.position, true, quad.center);
    to_camera(placement, particle.axis, false, lie);
    double right = lie[0] - quad.center[0] / quad.center[2] * lie[2];
    double down = lie[1] - quad.center[1] / quad.center[2] * lie[2];
    quad.angle = atan2(down, right);
    double size = particle.size * fmaxf(1.0f, fmaxf(placement->scale[0], placement->scale[2]));
    const double metres[2] = {size + particle.streak * fmin(hypot(right, down), hypot(hypot(lie[0], lie[1]), lie[2])),
                              size * particle.facing};
    for (int axis = 0; axis < 2; axis++) {
        double bare = 0.5 * focal * metres[axis] / quad.center[2];
        quad.half_sizes[axis] = system->square ? fmax(bare, 0.5) : hypot(bare, 1.25);
        quad.alpha *= bare / quad.half_sizes[axis];
    }
    for (int channel = 0; channel < 3 && !system->adds; channel++)
        quad.color[channel] = plait_srgb_encode((float)quad.color[channel]);
    return quad;
}

static int compare_depths(const void *a, const void *b)
{
    double difference = ((const exact_quad *)a)->center[2] - ((const exact_quad *)b)->center[2];
    return (difference > 0.0) - (difference < 0.0);
}

static double coverage(const exact_quad *quad, bool square, double right, double down)
{
    const double *half = quad->half_sizes;
    double along = fabs(right * cos(quad->angle) + down * sin(quad->angle));
    double across = fabs(down * cos(quad->angle) - right * sin(quad->angle));
    if (square)
        return fmin(fmax(half[0] + 0.5 - along, 0.0), 1.0) * fmin(fmax(half[1] + 0.5 - across, 0.0), 1.0);
    return pow(fmax(1.0 - pow(along / half[0], 2.0) - pow(across / half[1], 2.0), 0.0), 2.0);
}

typedef struct exact_sums {
    double color[3];
    double alpha;
    double depth;
    double depth_weights;
} exact_sums;

/* Into every pixel of one eye that is anywhere near it. */
static void draw_exactly(const particle_system *system, const exact_quad *quad, const plait_camera *camera,
                         exact_sums *sums)
{
    double pixels = camera->focal[1] / quad->center[2];
    double center_x = camera->center[0] + pixels * (quad->center[0] - camera->view.position[0]);
    double center_y = camera->center[1] + pixels * quad->center[1];
    double reach = quad->half_sizes[0] + quad->half_sizes[1] + 2.0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH && fabs(y - center_y) < reach; x++) {
            if (fabs(x - center_x) > reach)
                continue;
            exact_sums *sum = &sums[y * 2 * WIDTH + x];
            double weight = (1.0 - sum->alpha) * quad->alpha *
                            coverage(quad, system->square, x + 0.5 - center_x, y + 0.5 - center_y);
            for (int channel = 0; channel < 3; channel++)
                sum->color[channel] += weight * quad->color[channel];
            if (system->adds)
                weight *= quad->color[0] + quad->color[1] + quad->color[2];
            else
                sum->alpha += weight;
            sum->depth += weight * quad->center[2];
            sum->depth_weights += weight;
        }
}

static plait_pixel exact_pixel(const exact_sums *sum, bool adds)
{
    float color[3];
    for (int channel = 0; channel < 3; channel++)
        color[channel] = adds ? plait_srgb_encode((float)sum->color[channel]) : (float)sum->color[channel];
    return (plait_pixel){color[0], color[1], color[2], (float)sum->alpha,
                         (float)(sum->depth / fmax(sum->depth_weights, 1e-30))};
}

static test_picture exact_picture(int sample)
{
    plait_error error;
    particle_system system = read_system(samples[sample].options);
    plait_view views[2];
    plait_camera cameras[2];
    test_views(WIDTH, HEIGHT, 2, views);
    for (int eye = 0; eye < 2; eye++)
        assert_ok(camera_from_view(&views[eye], &cameras[eye], &error), error);
    exact_quad *quads = allocate(system.count, sizeof *quads, &error);
    test_picture picture = {allocate((size_t)2 * WIDTH * HEIGHT, sizeof(plait_pixel), &error), 2 * WIDTH, HEIGHT};
    exact_sums *sums = allocate((size_t)2 * WIDTH * HEIGHT, sizeof *sums, &error);
    assert_ok(quads && sums && picture.pixels, error);
    for (uint32_t index = 0; index < system.count; index++)
        quads[index] = find_quad(&system, &samples[sample].placement, cameras[0].focal[1], index);
    qsort(quads, system.count, sizeof *quads, compare_depths);
    for (uint32_t index = 0; index < system.count; index++)
        for (size_t eye = 0; eye < 2 && quads[index].center[2] >= cameras[eye].view.near; eye++)
            draw_exactly(&system, &quads[index], &cameras[eye], sums + eye * WIDTH);
    for (int index = 0; index < 2 * WIDTH * HEIGHT; index++)
        picture.pixels[index] = exact_pixel(&sums[index], system.adds);
    free(sums);
    free(quads);
    return picture;
}

static void pictures_match_brute_force(void **state)
{
    const char *devices = device_under_test(state);
    for (int sample = 0; sample < COUNT_OF(samples); sample++) {
        plait_scene *scene = particle_scene(samples[sample].options, samples[sample].placement);
        test_picture drawn = render_eyes((plait_engine_desc){scene, devices, .format = PLAIT_FORMAT_FLOAT}, SECONDS);
        test_picture exact = exact_picture(sample);
        print_message("sample %d: %.1f dB, at most %.5f off\n", sample, picture_psnr(drawn, exact),
                      largest_difference(drawn, exact));
        assert_near(largest_difference(drawn, exact), 0.0, 1.5 / 255.0);
        int lit = 0;
        for (int index = 0; index < exact.width * exact.height; index++) {
            plait_pixel pixel = exact.pixels[index];
            if (pixel.red + pixel.green + pixel.blue < 0.1f)
                continue;
            /* Sizes differ between devices by 1e-4, which moves the edge of a quad that fills the view. */
            assert_near(drawn.pixels[index].depth, pixel.depth, 0.02);
            lit++;
        }
        assert_true(lit > 50);
        free(drawn.pixels);
        free(exact.pixels);
        plait_scene_destroy(scene);
    }
}

static void every_split_gives_the_same_picture(void **state)
{
    const char *whole = device_under_test(state);
    const char *parts = strcmp(whole, "cpu") == 0 ? "cpu/3" : "cuda:0/3";
    const char *const splits[] = {"even", "views"};
    for (int sample = 0; sample < COUNT_OF(samples); sample++) {
        plait_scene *scene = particle_scene(samples[sample].options, samples[sample].placement);
        test_picture one = render_eyes((plait_engine_desc){scene, whole, .format = PLAIT_FORMAT_HALF}, SECONDS);
        test_picture many =
            render_eyes((plait_engine_desc){scene, parts, splits[sample % 3 == 0], PLAIT_FORMAT_HALF}, SECONDS);
        assert_memory_equal(one.pixels, many.pixels, (size_t)2 * WIDTH * HEIGHT * sizeof(plait_pixel));
        free(many.pixels);
        free(one.pixels);
        plait_scene_destroy(scene);
    }
}

/* The layer is large enough to be written past the caches, and its last tiles are partial. */
static void vectors_draw_what_scalars_do(void **state)
{
    (void)state;
    plait_view view;
    test_views(1000, 650, 1, &view);
    for (int trial = 0; trial < 4; trial++) {
        int sample = trial % 2 * 2;
        plait_placement near = {{0.0f, -0.8f, 2.0f}};
        plait_scene *scene = particle_scene(samples[sample].options, near);
        plait_engine_desc desc = {scene, "cpu",
                                  .format = trial < 2 ? PLAIT_FORMAT_HALF : (trial - 2) * PLAIT_FORMAT_FLOAT};
        test_picture pictures[2];
        for (int vectors = 0; vectors < 2; vectors++) {
            setenv("PLAIT_SIMD", vectors ? "" : "none", 1);
            plait_error error;
            plait_frame frame;
            plait_engine *engine = start_engine(desc);
            /* Earlier frames leave their pixels in the layers. */
            for (int earlier = 3 * vectors; earlier >= 0; earlier--)
                assert_ok(plait_render(engine, &(plait_frame_desc){&view, 1, SECONDS - earlier}, &frame, &error),
                          error);
            pictures[vectors] = frame_picture(&frame);
            plait_engine_destroy(engine);
        }
        unsetenv("PLAIT_SIMD");
        assert_near(largest_difference(pictures[0], pictures[1]), 0.0, 1.01 / 255.0);
        int lit = 0;
        for (int index = 0; index < view.width * view.height; index++) {
            plait_pixel pixel = pictures[0].pixels[index];
            if (pixel.red + pixel.green + pixel.blue > 0.1f) {
                assert_near(pictures[1].pixels[index].depth, pixel.depth, 0.002);
                lit++;
            }
        }
        assert_true(lit > 10000);
        free(pictures[0].pixels);
        free(pictures[1].pixels);
        plait_scene_destroy(scene);
    }
}

static void only_the_seed_and_the_time_decide(void **state)
{
    plait_engine_desc desc = {.devices = device_under_test(state), .format = PLAIT_FORMAT_HALF};
    plait_error error;
    plait_view views[2];
    plait_frame frame;
    test_views(WIDTH, HEIGHT, 2, views);
    desc.scene = particle_scene("{\"seed\": 1}", samples[0].placement);
    test_picture direct = render_eyes(desc, SECONDS);
    plait_engine *engine = start_engine(desc);
    const double times[] = {100.0, SECONDS};
    for (int index = 0; index < COUNT_OF(times); index++) {
        assert_ok(plait_render(engine, &(plait_frame_desc){views, 2, times[index]}, &frame, &error), error);
        test_picture picture = frame_picture(&frame);
        assert_int_equal(largest_difference(direct, picture) == 0.0, times[index] == SECONDS);
        free(picture.pixels);
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(desc.scene);

    desc.scene = particle_scene("{\"seed\": 2}", samples[0].placement);
    test_picture other = render_eyes(desc, SECONDS);
    assert_true(largest_difference(direct, other) > 0.2);
    float brightest = 0.0f;
    for (int index = 0; index < other.width * other.height; index++)
        brightest = fmaxf(brightest, other.pixels[index].red);
    assert_true(brightest > 1.5f);
    free(direct.pixels);
    free(other.pixels);
    plait_scene_destroy(desc.scene);
}

static double total_light(test_picture picture)
{
    double sum = 0.0;
    for (int index = 0; index < picture.width * picture.height; index++)
        sum += plait_srgb_decode(picture.pixels[index].green);
    free(picture.pixels);
    return sum;
}

/* A sheet of white squares that face the camera 3 m away, at 1 m to 32 pixels. */
static plait_scene *sheet_scene(int count, double size, double thickness)
{
    char options[400];
    snprintf(options, sizeof options,
             "{\"count\": %d, \"size\": %g, \"emitter\": \"box\", \"extent\": [0.5, 0.5, %g], \"speed\": 0,"
             " \"gravity\": [0, 0, 0], \"wander\": 0, \"color\": [1, 1, 1], \"opacity\": 1, \"taper\": 0,"
             " \"shade_spread\": 0, \"shape\": \"square\"}",
             count, size, thickness);
    return particle_scene(options, (plait_placement){0});
}

/* The GPU's first guess at its memory holds neither the most particles here nor the largest, and those make
 * too many parts. */
static void light_is_kept_at_any_size(void **state)
{
    plait_engine_desc desc = {.devices = device_under_test(state), .format = PLAIT_FORMAT_FLOAT};
    bool on_cpu = strcmp(desc.devices, "cpu") == 0;
    const struct {
        int count;
        double size;
    } cases[] = {{0, 0.1}, {1, 0.5}, {on_cpu ? 50000 : 4500000, 1e-4}, {on_cpu ? 300 : 600000, 1.7}};
    for (int variant = 0; variant < COUNT_OF(cases); variant++) {
        desc.scene = sheet_scene(cases[variant].count, cases[variant].size, 0.0);
        double pixels = cases[variant].size * 0.5 * HEIGHT / tan(M_PI / 6.0) / 3.0;
        double expected = 2.0 * cases[variant].count * pixels * pixels;
        assert_near(total_light(render_eyes(desc, SECONDS)), expected, 0.01 * expected);
        plait_scene_destroy(desc.scene);
    }
}

/* A black wall through the middle of the cloud must hide just what cropping the far half away does. */
static void what_stands_among_them_hides_those_behind(void **state)
{
    plait_engine_desc desc = {.devices = device_under_test(state), .format = PLAIT_FORMAT_FLOAT};
    plait_error error;
    desc.scene = sheet_scene(50000, 0.01, 1.0);
    double all = total_light(render_eyes(desc, SECONDS));
    assert_ok(plait_scene_crop(desc.scene, 0, &(plait_box){{-9.0f, -9.0f, 0.0f}, {9.0f, 9.0f, 9.0f}}, &error), error);
    double near_half = total_light(render_eyes(desc, SECONDS));
    assert_true(near_half > 0.5 * all && near_half < 0.8 * all);

    plait_element_desc wall = {.renderer = "particles",
                               .options = "{\"preset\": \"confetti\", \"count\": 1, \"size\": 5, \"color\": [0, 0, 0],"
                                          " \"opacity\": 1, \"flutter\": 0, \"speed\": 0, \"gravity\": [0, 0, 0],"
                                          " \"wander\": 0, \"extent\": [0, 0, 0]}",
                               .crop = &(plait_box){{-9.0f, -9.0f, -0.01f}, {9.0f, 9.0f, 0.01f}}};
    assert_ok(plait_scene_crop(desc.scene, 0, NULL, &error) && plait_scene_add(desc.scene, &wall, &error) >= 0, error);
    assert_near(total_light(render_eyes(desc, SECONDS)), near_half, 0.002 * near_half);
    plait_scene_destroy(desc.scene);
}

static void bad_options_are_named(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"{\"count\": 1.5}", "\"count\" must be a whole number"},
        {"{\"count\": 1e9}", "to 20000000"},
        {"{\"preset\": \"spark\"}", "sparks"},
        {"{\"colour\": [1, 1, 1]}", "color"},
        {"{\"color\": [[1, 1, 1], [1, 1]]}", "\"color\" must be"},
        {"{\"color\": []}", "\"color\" must be"},
        {"{\"size\": []}", "\"size\" must be"},
        {"{\"size\": [1, 1, 1, 1, 1, 1, 1, 1, 1]}", "up to 8"},
        {"{\"opacity\": 2}", "from 0 to 1"},
        {"{\"speed\": [2, 1]}", "the least and the most"},
        {"{\"lifetime\": [1, 9]}", "at most 8 times"},
        {"{\"direction\": [0, 0, 0]}", "must not be zero"},
        {"{\"gravity\": -9.8}", "a list of 3 numbers"},
    };
    plait_scene *scene = empty_scene();
    for (int index = 0; index < COUNT_OF(cases); index++) {
        plait_error error;
        plait_element_desc desc = {.renderer = "particles", .options = cases[index][0]};
        assert_int_equal(plait_scene_add(scene, &desc, &error), -1);
        assert_contains(error.message, cases[index][1]);
    }
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(motion_follows_the_forces),      cmocka_unit_test(particles_age_evenly_at_any_time),
        cmocka_unit_test(emitters_are_filled_evenly),     cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(vectors_draw_what_scalars_do),   DEVICE_TESTS(pictures_match_brute_force),
        DEVICE_TESTS(every_split_gives_the_same_picture), DEVICE_TESTS(only_the_seed_and_the_time_decide),
        DEVICE_TESTS(light_is_kept_at_any_size),          DEVICE_TESTS(what_stands_among_them_hides_those_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
