/* Light, against closed forms, quadrature and the rasteriser. */
#include "support/ray_scenes.h"

#include "renderers/mesh/mesh_surface.h"

enum {
    SIZE = 32
};

#define PATHS(samples, bounces) "{\"samples\": " #samples ", \"bounces\": " #bounces "}"
#define WHITE "Kd 1 1 1\nKs 0 0 0"
#define GLASS "Kd 0 0 0\nNi 1.5\nillum 7"

/* It spans -1 to 1 on the plane z = 0. */
static const plait_view wide = {
    .position = {0, 0, 2}, .tangents = {-0.5f, 0.5f, -0.5f, 0.5f}, .width = SIZE, .height = SIZE};
/* All but one ray, at the origin. */
static const plait_view narrow = {
    .position = {0, 0, 0.5f}, .tangents = {-1e-3f, 1e-3f, -1e-3f, 1e-3f}, .width = SIZE, .height = SIZE};

static plait_scene *lit(plait_scene *scene, vector3 to_sun, float sun, float ambient)
{
    scene->lights = (plait_lights){{to_sun.x, to_sun.y, to_sun.z}, {sun, sun, sun}, {ambient, ambient, ambient}};
    return scene;
}

static plait_scene *in_furnace(plait_scene *scene, float ambient)
{
    return lit(scene, vector_make(0, 0, 1), 0.0f, ambient);
}

static double linear_red(plait_pixel pixel)
{
    return pixel.alpha > 0.0f ? plait_srgb_decode(pixel.red / pixel.alpha) * pixel.alpha : 0.0;
}

/* The mean radiance of what is seen. Destroys the scene. */
static double mean_red(plait_scene *scene, const char *devices, const plait_view *view)
{
    test_picture picture = draw_scene(scene, devices, view, 0.0);
    double red = 0.0;
    double alpha = 0.0;
    for (int index = 0; index < SIZE * SIZE; index++) {
        red += linear_red(picture.pixels[index]);
        alpha += picture.pixels[index].alpha;
    }
    assert_true(alpha > 0.2 * SIZE * SIZE);
    free(picture.pixels);
    plait_scene_destroy(scene);
    return red / alpha;
}

static plait_scene *square_of(const char *statements, const char *options)
{
    return traced_scene(soup_obj("square.obj", square_soup(), statements), options);
}

static void white_things_vanish_in_a_furnace(void **state)
{
    const char *devices = device_under_test(state);
    /* Without its front, the cube holds light for many bounces. */
    test_soup open = closed_soup(1, 0.0f);
    for (int index = 0; index < 6; index++)
        open.items[12 + index] = open.items[30 + index];
    open.count -= 6;
    assert_near(
        mean_red(in_furnace(traced_scene(soup_obj("open.obj", open, WHITE), PATHS(8, 200)), 0.5f), devices, &wide), 0.5,
        1e-3);
    test_path glass = soup_obj("glass.obj", closed_soup(8, 1.0f), GLASS);
    assert_near(mean_red(in_furnace(traced_scene(glass, PATHS(8, 200)), 0.5f), devices, &wide), 0.5, 2e-3);
}

/* Inside walls that emit 1 and reflect a half, each bounce adds half as much again. */
static void a_glowing_room_sums_its_bounces(void **state)
{
    const char *devices = device_under_test(state);
    test_path room = soup_obj("room.obj", closed_soup(2, 0.0f), "Kd 0.5\nKe 1");
    test_soup inward = closed_soup(2, 0.0f);
    for (size_t index = 0; index < inward.count; index++)
        inward.items[index].x *= -1.0f;
    /* An MTL lamp lights only what is in front of it. */
    assert_near(mean_red(in_furnace(traced_scene(room, PATHS(1, 3)), 0.0f), devices, &narrow), 1.0, 1e-3);
    room = soup_obj("room.obj", inward, "Kd 0.5\nKe 1");
    assert_near(mean_red(in_furnace(traced_scene(room, PATHS(16, 0)), 9.0f), devices, &narrow), 1.5, 0.005);
    assert_near(mean_red(in_furnace(traced_scene(room, PATHS(16, 1)), 9.0f), devices, &narrow), 1.75, 0.005);
    assert_near(mean_red(in_furnace(traced_scene(room, PATHS(16, 99)), 9.0f), devices, &narrow), 2.0, 0.01);
}

static void a_lamp_lights_by_its_form_factor_in_both_modes(void **state)
{
    const char *devices = device_under_test(state);
    /* For a square of half side a, one above the point. */
    const double slope = 0.5 / sqrt(1.25);
    const double expected = 3.0 * 4.0 / M_PI * slope * atan(slope);
    static const char *const options[] = {PATHS(8, 0), "{\"mode\": \"direct\", \"samples\": 8}"};
    for (int mode = 0; mode < COUNT_OF(options); mode++) {
        plait_scene *scene = in_furnace(square_of(WHITE, options[mode]), 0.0f);
        add_traced(scene, soup_obj("lamp.obj", square_soup(), "Kd 0\nKe 3"), "{}",
                   (plait_placement){{0, 0, 1}, {0, 1, 0, 0}, {0.5f, 0.5f, 1}});
        assert_near(mean_red(scene, devices, &narrow), expected, 0.005 * expected);
    }
}

/* Over the upper half of all directions, with `environment` or else a radiance of 1. */
static double integrate(mesh_surface surface, float specular, vector3 to_viewer, const plait_environment *environment)
{
    enum {
        STEPS = 400
    };
    double sum = 0.0;
    for (int ring = 0; ring < STEPS; ring++)
        for (int step = 0; step < STEPS; step++) {
            float polar = ((float)ring + 0.5f) * (float)M_PI_2 / STEPS;
            float around = (float)step * 2.0f * (float)M_PI / STEPS;
            vector3 to_light = {sinf(polar) * cosf(around), sinf(polar) * sinf(around), cosf(polar)};
            sum += mesh_reflectance(surface, specular, to_viewer, to_light).x * sinf(polar) *
                   (environment ? environment_glossy(environment, to_light, 0.0f).x : 1.0f);
        }
    return sum * M_PI * M_PI / (STEPS * STEPS);
}

static void sampling_agrees_with_quadrature_of_materials_and_skies(void **state)
{
    const char *devices = device_under_test(state);
    /* Dim, with one texel of sun. */
    plait_environment *sky = calloc(1, sizeof *sky);
    for (int index = 0; index < COUNT_OF(sky->glossy); index++)
        sky->glossy[index] = (index == 100 * PLAIT_ENVIRONMENT_SIZE + 70 ? 130u : 118u) << 24 | 0x808080u;
    plait_view slanted = narrow;
    memcpy(slanted.position, (float[]){0.866f, 0, 0.5f}, sizeof slanted.position);
    memcpy(slanted.rotation, (float[]){0, 0.5f, 0, 0.866f}, sizeof slanted.rotation);
    for (int kind = 0; kind < 6; kind++) {
        char statements[64];
        const mesh_surface surface = {
            {{0.6f, 0.6f, 0.6f}}, .normal = {0, 0, 1}, kind % 3 == 2, kind % 3 == 1 ? 0.3f : 0.5f};
        snprintf(statements, sizeof statements, "Kd 0.6\nKs %d\nPm %g\nPr %g", kind % 3 > 0, surface.metallic,
                 surface.roughness);
        plait_scene *scene = in_furnace(square_of(statements, PATHS(16, 0)), 1.0f);
        scene->lights.environment = kind >= 3 ? sky : NULL;
        double expected = integrate(surface, kind % 3 > 0, vector_load(slanted.position), scene->lights.environment);
        assert_near(mean_red(scene, devices, &slanted), expected, 0.01 * expected);
    }
    free(sky);
}

/* A square at z = 1 shades the origin from a slanting sun, and leaves the view clear. */
static double sunlight_behind(const char *devices, const char *statements, const char *options, const plait_box *crop)
{
    plait_error error;
    plait_scene *scene = lit(square_of(WHITE, options), vector_make(0.6f, 0, 0.8f), (float)M_PI / 0.8f, 0.0f);
    int blind = add_traced(scene, soup_obj("blind.obj", square_soup(), statements), "{}",
                           (plait_placement){{0.75f, 0.02f, 1}, .scale = {0.1f, 0.1f, 1}});
    assert_ok(plait_scene_crop(scene, blind, crop, &error), error);
    return mean_red(scene, devices, &narrow);
}

static void the_sun_is_stopped_by_what_is_opaque(void **state)
{
    const char *devices = device_under_test(state);
    assert_near(sunlight_behind(devices, "Kd 0", "{}", NULL), 0.0, 1e-6);
    assert_near(sunlight_behind(devices, "Kd 0", PATHS(1, 0), NULL), 0.0, 1e-6);
    assert_near(sunlight_behind(devices, "Kd 0", "{}", &(plait_box){{0.5f, -1, -1}, {1, 1, 1}}), 1.0, 1e-3);
    assert_near(sunlight_behind(devices, GLASS, "{}", NULL), 1.0, 1e-3);
    assert_near(sunlight_behind(devices, "Kd 0\nd 0.3", "{}", NULL), 1.0, 1e-3);
    assert_near(sunlight_behind(devices, "Kd 0\nd 0.7", "{}", NULL), 0.0, 1e-6);
    assert_near(sunlight_behind(devices, "Kd 0\nd 0.3", PATHS(16, 0), NULL), 0.7, 0.015);
}

static double seen_by_way_of(const char *devices, test_path path, const char *options, float lamp_z)
{
    plait_scene *scene = in_furnace(empty_scene(), 0.0f);
    add_traced(scene, path, options, (plait_placement){.scale = {1, 1, 0.1f}});
    add_traced(scene, soup_obj("lamp.obj", square_soup(), "Kd 0\nKe 1"), "{}",
               (plait_placement){{0, 0, lamp_z}, {0, lamp_z > 0, 0, lamp_z < 0}, {9, 9, 1}});
    return mean_red(scene, devices, &narrow);
}

static void mirrors_and_glass_follow_fresnel(void **state)
{
    const char *devices = device_under_test(state);
    test_path mirror = soup_obj("mirror.obj", square_soup(), "Kd 0\nKs 0.9\nNs 1e6\nillum 3");
    test_path slab = soup_obj("slab.obj", closed_soup(1, 0.0f), GLASS);
    test_path pane = soup_file("pane.glb",
                               MESH_WITH("{'pbrMetallicRoughness':{'metallicFactor':0,'baseColorFactor':[0.5,1,1,1]},"
                                         "'extensions':{'KHR_materials_transmission':{'transmissionFactor':1}}}"),
                               square_soup(), NULL);
    assert_near(seen_by_way_of(devices, mirror, "{}", 1.0f), 0.9, 0.025); /* by the split sum's fit */
    assert_near(seen_by_way_of(devices, mirror, PATHS(4, 1), 1.0f), 0.9, 0.01);
    assert_near(seen_by_way_of(devices, slab, "{}", -1.0f), 0.96 * 0.96, 2e-3);
    assert_near(seen_by_way_of(devices, slab, "{}", 1.0f), 0.04, 1e-3);
    assert_near(seen_by_way_of(devices, slab, PATHS(16, 9), -1.0f), 0.96 / 1.04, 0.008);
    assert_near(seen_by_way_of(devices, pane, "{}", -1.0f), 0.5 * 0.96 / 1.04, 2e-3);
}

/* A slanted slab moves the edge of a lamp behind it aside, by Snell's law. */
static void solid_glass_bends_rays(void **state)
{
    const char *devices = device_under_test(state);
    const double shift = 0.2 * sin(M_PI / 4 - asin(sin(M_PI / 4) / 1.5)) / cos(asin(sin(M_PI / 4) / 1.5));
    const test_path slabs[] = {soup_obj("slab.obj", closed_soup(1, 0.0f), GLASS),
                               soup_file("slab.glb",
                                         MESH_WITH("{'pbrMetallicRoughness':{'metallicFactor':0},'extensions':{'KHR_"
                                                   "materials_volume':{'thicknessFactor':1},"
                                                   "'KHR_materials_transmission':{'transmissionFactor':1}}}"),
                                         closed_soup(1, 0.0f), NULL)};
    for (int kind = 0; kind < 2 * COUNT_OF(slabs); kind++) {
        int side = kind % 2 ? 1 : -1;
        plait_scene *scene = in_furnace(empty_scene(), 0.0f);
        add_traced(scene, slabs[kind / 2], "{}",
                   (plait_placement){.rotation = {0, sinf((float)M_PI / 8), 0, cosf((float)M_PI / 8)}, {1, 1, 0.1f}});
        add_traced(scene, soup_obj("lamp.obj", square_soup(), "Kd 0\nKe 1"), "{}",
                   (plait_placement){{(float)(1.0 - shift + 0.004 * side), 0, -1}});
        assert_near(mean_red(scene, devices, &narrow), side < 0 ? 0.9 : 0.0, 0.01);
    }
}

static void direct_light_matches_the_rasteriser(void **state)
{
    const char *devices = device_under_test(state);
    uint32_t texels[64];
    uint64_t seed = 3;
    for (int index = 0; index < COUNT_OF(texels); index++)
        texels[index] = random_bits(&seed) | 0x00800000u;
    scratch_png("map.png", texels, 8, 8);
#define MAPPED(rest)                                                                                                   \
    "'nodes':[{'mesh':0,'scale':[-1,1,1]}],'images':[{'uri':'map.png'}],'textures':[{'source':0}],'materials':[{" rest \
    "'normalTexture':{'index':0,'scale':0.3},'pbrMetallicRoughness':{'baseColorTexture':{'index':0},'metallicFactor':" \
    "0.3,'roughnessFactor':0.5}}],"                                                                                    \
    "'meshes':[{'primitives':[{'attributes':{'POSITION':0,'TEXCOORD_0':1},'material':0}]}]"
    static const char *const members[] = {MAPPED(""), MAPPED("'alphaMode':'MASK',"), MAPPED("'alphaMode':'BLEND',"),
                                          MAPPED("'extensions':{'KHR_materials_unlit':{}},")};
    for (int kind = 0; kind < 2 * COUNT_OF(members); kind++) {
        test_path path = soup_file("mapped.glb", members[kind / 2], square_soup(),
                                   (test_accessor[]){{"VEC2", 6, (float[]){0, 1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0}}, {0}});
        plait_scene *scenes[] = {
            mesh_scene(path, PLAIN_OPTIONS),
            traced_scene(path, kind % 2 ? "{\"first_hits\": \"rays\"}" : "{\"first_hits\": \"raster\"}")};
        for (int side = 0; side < 2; side++) {
            const plait_view view = {
                {0, 0, side ? -2 : 2}, {0, side, 0, !side}, {-0.6f, 0.6f, -0.6f, 0.6f}, .width = SIZE, .height = SIZE};
            test_picture pictures[] = {draw_scene(scenes[0], devices, &view, 0.0),
                                       draw_scene(scenes[1], devices, &view, 0.0)};
            assert_true(largest_difference(pictures[0], pictures[1]) < 2.0 / 255.0);
            float alpha = 0.0f;
            for (int index = 0; index < SIZE * SIZE; index++) {
                alpha += pictures[1].pixels[index].alpha;
                assert_near(pictures[1].pixels[index].depth, pictures[0].pixels[index].depth, 1e-4);
            }
            assert_true(side ? alpha == 0.0f : alpha > 200.0f);
            free(pictures[0].pixels);
            free(pictures[1].pixels);
        }
        plait_scene_destroy(scenes[0]);
        plait_scene_destroy(scenes[1]);
    }
}

/* The numbers are the means of Mitsuba 3.9.1's picture over a grid of 4 x 4, as bench/mitsuba_compare.py draws it. */
static void the_cornell_box_matches_mitsuba(void **state)
{
    const char *devices = device_under_test(state);
    static const double reds[16] = {0.0961, 0.9969, 0.9325, 0.0398, 0.1865, 0.1955, 0.1969, 0.0488,
                                    0.1152, 0.0750, 0.1357, 0.0377, 0.1061, 0.1260, 0.0206, 0.0454};
    plait_scene *scene = in_furnace(traced_scene(data_path("meshes/CornellBox-Original.obj"), PATHS(256, 8)), 0.0f);
    const float tangent = tanf((float)M_PI / 8);
    const plait_view view = {
        {0, 1, 3.4f}, .tangents = {-tangent, tangent, -tangent, tangent}, .width = SIZE, .height = SIZE};
    test_picture picture = draw_scene(scene, devices, &view, 0.0);
    double sums[16] = {0};
    for (int index = 0; index < SIZE * SIZE; index++)
        sums[index / SIZE / 8 * 4 + index % SIZE / 8] += linear_red(picture.pixels[index]) / 64.0;
    for (int cell = 0; cell < 16; cell++)
        assert_near(sums[cell], reds[cell], 0.03 * reds[cell]);
    free(picture.pixels);
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(white_things_vanish_in_a_furnace),
        DEVICE_TESTS(a_glowing_room_sums_its_bounces),
        DEVICE_TESTS(a_lamp_lights_by_its_form_factor_in_both_modes),
        DEVICE_TESTS(sampling_agrees_with_quadrature_of_materials_and_skies),
        DEVICE_TESTS(the_sun_is_stopped_by_what_is_opaque),
        DEVICE_TESTS(mirrors_and_glass_follow_fresnel),
        DEVICE_TESTS(solid_glass_bends_rays),
        DEVICE_TESTS(direct_light_matches_the_rasteriser),
        DEVICE_TESTS(the_cornell_box_matches_mitsuba),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
