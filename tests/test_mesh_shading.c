/* Materials, lights and animation, against closed forms. The view spans -1 to 1 on the plane z = 0. */
#include "support/mesh_scenes.h"

#include "scene/scene.h"

enum {
    SIZE = 64
};

#define UNLIT "'extensions':{'KHR_materials_unlit':{}}"
#define QUAD(node, attributes, material, sampler)                                                                      \
    "'nodes':[{'mesh':0" node "}],'materials':[{" material "}],'images':[{'uri':'map.png'}],'samplers':[{" sampler     \
    "}],"                                                                                                              \
    "'textures':[{'source':0,'sampler':0}],'meshes':[{'primitives':[{'attributes':{'POSITION':0,'TEXCOORD_0':"         \
    "1" attributes "},'mode':5,'material':0}]}]"
#define BASE_MAP(rest) "'pbrMetallicRoughness':{'baseColorTexture':{'index':0" rest "}}"
#define MATTE "'pbrMetallicRoughness':{'metallicFactor':0}"

static const plait_view view = {
    .position = {0, 0, 2}, .tangents = {-0.5f, 0.5f, -0.5f, 0.5f}, .width = SIZE, .height = SIZE};
static const float square[] = {-1, 1, 0, -1, -1, 0, 1, 1, 0, 1, -1, 0};
static const float corner_uvs[] = {0, 0, 0, 1, 1, 0, 1, 1};

static plait_scene *quad_scene(const char *members, const float *positions)
{
    static const float normals[] = {0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1};
    static const float tangents[] = {1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1};
    return mesh_scene(
        scratch_model(
            "quad.glb", members,
            (test_accessor[]){
                {"VEC3", 4, positions}, {"VEC2", 4, corner_uvs}, {"VEC3", 4, normals}, {"VEC4", 4, tangents}, {0}}),
        PLAIN_OPTIONS);
}

static plait_pixel pixel_at(plait_scene *scene, const char *devices, int x, int y)
{
    test_picture picture = draw_scene(scene, devices, &view, 0.0);
    plait_pixel pixel = picture.pixels[y * SIZE + x];
    free(picture.pixels);
    return pixel;
}

/* Destroys the scene. */
static plait_pixel last_pixel(plait_scene *scene, const char *devices, int x, int y)
{
    plait_pixel pixel = pixel_at(scene, devices, x, y);
    plait_scene_destroy(scene);
    return pixel;
}

static plait_scene *lit(plait_scene *scene, float x, float y, float z, float sun, float ambient)
{
    scene->lights = (plait_lights){{x, y, z}, {sun, sun, sun}, {ambient, ambient, ambient}};
    return scene;
}

static void textures_are_correct_in_perspective_and_wrap(void **state)
{
    const char *devices = device_under_test(state);
    uint32_t ramp[16];
    for (uint32_t index = 0; index < 16; index++)
        ramp[index] = 0xff000000u | index * 16;
    scratch_png("map.png", ramp, 16, 1);
    plait_scene *scene =
        quad_scene(QUAD("", "", UNLIT "," BASE_MAP(""), ""), (float[]){-1, 9, 1, -1, -9, 1, 2, 9, -2, 2, -9, -2});
    for (int x = 8; x < 56; x += 20) {
        double tangent = (x + 0.5) / SIZE - 0.5;
        double u = (2.0 * tangent / (1.0 - tangent) + 1.0) / 3.0;
        assert_near(pixel_at(scene, devices, x, 32).red, (u * 16.0 - 0.5) * 16.0 / 255.0, 1.0 / 255.0);
    }
    plait_scene_destroy(scene);
#define SHIFTED(wrap)                                                                                                  \
    QUAD("", "", UNLIT "," BASE_MAP(",'extensions':{'KHR_texture_transform':{'offset':[1,0]}}"),                       \
         "'magFilter':9728,'wrapS':" wrap)
    assert_near(last_pixel(quad_scene(SHIFTED("10497"), square), devices, 15, 32).red, 3 * 16 / 255.0, 1e-3);
    assert_near(last_pixel(quad_scene(SHIFTED("33648"), square), devices, 15, 32).red, 12 * 16 / 255.0, 1e-3);
    assert_near(last_pixel(quad_scene(SHIFTED("33071"), square), devices, 15, 32).red, 15 * 16 / 255.0, 1e-3);
    /* Far away, black and white average in linear light. */
    scratch_png("map.png", (uint32_t[]){0xff000000u, 0xffffffffu}, 2, 1);
    const char *tiled =
        QUAD("", "", UNLIT "," BASE_MAP(",'extensions':{'KHR_texture_transform':{'scale':[101,1]}}"), "");
    assert_near(last_pixel(quad_scene(tiled, square), devices, 9, 32).red, plait_srgb_encode(0.5f), 1.0 / 255.0);
}

/* The middle half of the image, four pixels to a texel, so that no sample is near its edge. */
static void a_magnified_texture_is_bilinear(void **state)
{
    const char *devices = device_under_test(state);
    uint32_t texels[32 * 32];
    uint64_t seed = 2;
    for (int index = 0; index < COUNT_OF(texels); index++)
        texels[index] = random_bits(&seed);
    scratch_png("map.png", texels, 32, 32);
    plait_scene *scene = quad_scene(QUAD(",'scale':[2,2,2]", "", UNLIT "," BASE_MAP(""), ""), square);
    test_picture picture = draw_scene(scene, devices, &view, 0.0);
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) {
            double green = 0.0;
            for (int index = 0; index < COUNT_OF(texels); index++)
                green += (texels[index] >> 8 & 255) * fmax(1.0 - fabs(7.625 + 0.25 * x - (index & 31)), 0.0) *
                         fmax(1.0 - fabs(7.625 + 0.25 * y - (index >> 5)), 0.0);
            assert_near(255.0 * picture.pixels[y * SIZE + x].green, green, 1.2);
        }
    free(picture.pixels);
    plait_scene_destroy(scene);
}

static void alpha_modes_sides_and_crops(void **state)
{
    const char *devices = device_under_test(state);
    scratch_png("map.png", (uint32_t[]){0x40ffffffu, 0xc0ffffffu}, 2, 1);
#define WITH_ALPHA(node, mode) QUAD(node, "", UNLIT "," BASE_MAP("") "," mode, "'magFilter':9728")
    static const struct {
        const char *members;
        float left;
        float right;
    } cases[] = {
        {WITH_ALPHA("", "'alphaMode':'OPAQUE'"), 1, 1},
        {WITH_ALPHA("", "'alphaMode':'MASK'"), 0, 1},
        {WITH_ALPHA("", "'alphaMode':'MASK','alphaCutoff':0.2"), 1, 1},
        {WITH_ALPHA("", "'alphaMode':'BLEND'"), 64 / 255.0f, 192 / 255.0f},
        {WITH_ALPHA(",'scale':[-1,1,1]", "'alphaMode':'MASK'"), 1, 0},
        {WITH_ALPHA(",'rotation':[0,1,0,0]", "'alphaMode':'MASK'"), 0, 0},
        {WITH_ALPHA(",'rotation':[0,1,0,0]", "'alphaMode':'MASK','doubleSided':true"), 1, 0},
    };
    for (int index = 0; index < COUNT_OF(cases); index++) {
        plait_scene *scene = quad_scene(cases[index].members, square);
        assert_near(pixel_at(scene, devices, 16, 32).alpha, cases[index].left, 1e-4);
        assert_near(last_pixel(scene, devices, 48, 32).red, cases[index].right, 1e-3);
    }
    plait_error error;
    plait_scene *scene = empty_scene();
    test_path path = scratch_text("crop.obj", "v -9 -9 0\nv 9 -9 0\nv 0 9 0\nf 1 2 3");
    plait_element_desc desc = {
        .file = path.text, .options = PLAIN_OPTIONS, .crop = &(plait_box){{-1, -1, -1}, {0.25f, 1, 1}}};
    assert_ok(plait_scene_add(scene, &desc, &error) >= 0, error);
    assert_near(pixel_at(scene, devices, 39, 32).alpha, 1, 0);
    assert_near(last_pixel(scene, devices, 40, 32).alpha, 0, 0);
}

static void the_sun_follows_the_specifications_brdf(void **state)
{
    const char *devices = device_under_test(state);
    const char *metal = QUAD(
        "", "",
        "'emissiveFactor':[0.1,0,0],'pbrMetallicRoughness':{'baseColorFactor':[0.5,0.5,0.5,1],'roughnessFactor':0.7}",
        "");
    double alpha_squared = pow(0.7, 4);
    double aligned = sqrt(0.9);
    double distribution = alpha_squared / (M_PI * pow(aligned * aligned * (alpha_squared - 1) + 1, 2));
    double visibility = 1.0 / (2.0 * (0.8 + sqrt(alpha_squared + (1 - alpha_squared) * 0.64)));
    plait_pixel pixel = last_pixel(lit(quad_scene(metal, square), 0.6f, 0, 0.8f, 2, 0), devices, 32, 32);
    assert_near(plait_srgb_decode(pixel.red), 0.1 + 2 * 0.8 * 0.5 * distribution * visibility, 5e-3);
}

static void normal_maps_tilt_the_same_way_with_or_without_tangents(void **state)
{
    const char *devices = device_under_test(state);
    /* (0.36, 0.48, 0.8) */
    scratch_png("map.png", (uint32_t[]){0xffe6bdadu}, 1, 1);
#define BUMPY(node, attributes) QUAD(node, attributes, MATTE ",'doubleSided':true,'normalTexture':{'index':0}", "")
    static const struct {
        const char *members;
        float x;
        float y;
    } cases[] = {
        {BUMPY("", ""), 0.36f, 0.48f},
        {BUMPY("", ",'NORMAL':2,'TANGENT':3"), 0.36f, 0.48f},
        {BUMPY(",'scale':[-1,1,1]", ""), -0.36f, 0.48f},
        {BUMPY(",'scale':[-1,1,1]", ",'NORMAL':2,'TANGENT':3"), -0.36f, 0.48f},
        {BUMPY(",'rotation':[0,1,0,0]", ""), 0.36f, -0.48f},
        {BUMPY(",'rotation':[0,1,0,0]", ",'NORMAL':2,'TANGENT':3"), 0.36f, -0.48f},
    };
    for (int index = 0; index < COUNT_OF(cases); index++) {
        plait_scene *scene =
            lit(quad_scene(cases[index].members, square), cases[index].x, cases[index].y, 0.8f, (float)M_PI, 0);
        assert_near(plait_srgb_decode(last_pixel(scene, devices, 32, 32).red), 0.97, 0.01);
    }
}

/* A Lambert floor of albedo 0.8, with a wall half a metre high along x = 0. */
static plait_scene *wall_scene(const char *options)
{
    return mesh_scene(scratch_text("wall.obj", "v -2 -2 0\nv 2 -2 0\nv 2 2 0\nv -2 2 0\nf 1 2 3 4\nv 0 -2 0\nv 0 2 "
                                               "0\nv 0.2 2 0.5\nv 0.2 -2 0.5\nf 5 6 7 8"),
                      options);
}

static void shadows_fall_where_rays_are_blocked(void **state)
{
    const char *devices = device_under_test(state);
    plait_error error;
    plait_scene *scene = wall_scene("{\"samples\": 1, \"shadow_size\": 512, \"occlusion\": false}");
    plait_engine *engine =
        start_engine((plait_engine_desc){.scene = scene, .devices = devices, .format = PLAIT_FORMAT_FLOAT});
    /* The sun moves, and then the model, so a map that was kept too long would show. */
    for (int step = 0; step < 3; step++) {
        float slant = step ? 0.8f : 0.6f;
        float height = sqrtf(1.0f - slant * slant);
        double shift = step == 2 ? 0.25 : 0.0;
        plait_frame frame;
        assert_ok(plait_scene_place(lit(scene, slant, 0, height, 2, 0.1f), 0,
                                    &(plait_placement){.position = {(float)shift}}, &error),
                  error);
        assert_ok(plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &frame, &error), error);
        test_picture picture = frame_picture(&frame);
        for (int x = 0; x < SIZE / 2; x++) {
            double beyond = (x + 0.5) / 32.0 - 1.0 - shift - (0.2 - 0.5 * slant / height);
            if (fabs(beyond) > 0.03)
                assert_near(plait_srgb_decode(picture.pixels[20 * SIZE + x].red),
                            0.8 * (0.1 + (beyond < 0) * 2.0 * height / M_PI), 1e-3);
        }
        free(picture.pixels);
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static void occlusion_darkens_only_the_corner(void **state)
{
    const char *devices = device_under_test(state);
    plait_scene *scene = lit(wall_scene("{\"samples\": 1}"), 0, 0, 1, 0, 1);
    assert_near(plait_srgb_decode(pixel_at(scene, devices, 10, 32).red), 0.8, 1e-3);
    assert_near(plait_srgb_decode(last_pixel(scene, devices, 31, 32).red), 0.6, 0.17);
}

/* Radiance 1 in the upper half of the sky, or in the half around +X. */
static void more_occlusion_samples_converge(void **state)
{
    const char *devices = device_under_test(state);
    static const int counts[] = {256, 64, 8};
    plait_view large = view;
    large.width = large.height = 8 * SIZE;
    test_picture pictures[3];
    for (int index = 0; index < 3; index++) {
        char options[64];
        snprintf(options, sizeof options, "{\"samples\": 1, \"shadows\": false, \"occlusion_samples\": %d}",
                 counts[index]);
        plait_scene *scene = lit(wall_scene(options), 0, 0, 1, 0, 1);
        pictures[index] = draw_scene(scene, devices, &large, 0.0);
        plait_scene_destroy(scene);
    }
    assert_true(picture_psnr(pictures[0], pictures[1]) > picture_psnr(pictures[0], pictures[2]) + 6.0);
    for (int index = 0; index < 3; index++)
        free(pictures[index].pixels);
}

static plait_scene *under_sky(const char *model, bool sideways)
{
    char bytes[64 + 4 * 4 * 2] = "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 4\n";
    size_t length = strlen(bytes);
    for (int index = 0; index < 8; index++)
        if (sideways ? index % 4 >= 2 : index < 4)
            memcpy(bytes + length + 4 * index, (uint8_t[]){128, 128, 128, 129}, 4);
    scratch_file("sky.hdr", bytes, length + 32);
    char text[300];
    snprintf(text, sizeof text,
             "{\"lights\": {\"sun_color\": [0, 0, 0], \"environment\": \"sky.hdr\", \"environment_strength\": 0.5},"
             "\"elements\": [{\"file\": \"%s\", \"options\": %s}]}",
             model, PLAIN_OPTIONS);
    plait_error error;
    plait_scene *scene = plait_scene_load(scratch_text("sky.json", text).text, &error);
    assert_ok(scene && plait_scene_write(scene, scratch_path("again.json").text, &error), error);
    plait_scene_destroy(scene);
    assert_ok(scene = plait_scene_load(scratch_path("again.json").text, &error), error);
    return scene;
}

static void an_environment_lights_matte_and_mirror_surfaces(void **state)
{
    const char *devices = device_under_test(state);
    scratch_text("tilted.obj", "v -9 -9 0\nv 9 -9 0\nv 0 9 0\nvn 0 0.6 0.8\nf 1//1 2//1 3//1");
    assert_near(plait_srgb_decode(last_pixel(under_sky("tilted.obj", false), devices, 32, 32).red),
                0.8 * 0.5 * (1 + 0.6) / 2, 3e-3);
    scratch_model("mirror.glb", MESH_WITH("{'pbrMetallicRoughness':{'roughnessFactor':0}}"),
                  (test_accessor[]){{"VEC3", 3, (float[]){-9, -9, 0, 9, -9, 0, 0, 9, 0}}, {0}});
    plait_scene *scene = under_sky("mirror.glb", true);
    assert_near(plait_srgb_decode(pixel_at(scene, devices, 56, 32).red), 0.5, 0.01);
    assert_near(plait_srgb_decode(last_pixel(scene, devices, 8, 32).red), 0.0, 0.01);
}

/* The square faces the camera, so its depth says where a clip has put it. */
static double animated_depth(const char *devices, const char *nodes, const char *channel, test_accessor values,
                             double time)
{
    static const float weights[] = {1, 3, 0, 0, 1, 3, 0, 0, 1, 3, 0, 0, 1, 3, 0, 0};
    static const float lift[] = {0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1};
    static const float binds[32] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, -4, 1,
                                    1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, -4, 1};
    char text[1000];
    snprintf(text, sizeof text,
             "'nodes':[%s],'skins':[{'joints':[2,1],'inverseBindMatrices':5}],'animations':[%s],"
             "'meshes':[{'primitives':[{'mode':5,'attributes':{'POSITION':0,'WEIGHTS_0':3,'JOINTS_0':6},'targets':[{'"
             "POSITION':4}]}]}]",
             nodes, channel);
    static const uint8_t joints[16] = {0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0};
    plait_scene *scene = mesh_scene(scratch_model("clip.glb", text,
                                                  (test_accessor[]){{"VEC3", 4, square},
                                                                    {"SCALAR", 2, (float[]){1, 3}},
                                                                    values,
                                                                    {"VEC4", 4, weights},
                                                                    {"VEC3", 4, lift},
                                                                    {"MAT4", 2, binds},
                                                                    {"VEC4", 4, .bytes = joints},
                                                                    {0}}),
                                    PLAIN_OPTIONS);
    test_picture picture = draw_scene(scene, devices, &view, time);
    double depth = picture.pixels[32 * SIZE + 32].depth;
    free(picture.pixels);
    plait_scene_destroy(scene);
    return depth;
}

#define CLIP(node, path, interpolation)                                                                                \
    "{'samplers':[{'input':1,'output':2,'interpolation':'" interpolation                                               \
    "'}],'channels':[{'sampler':0,'target':{'node':" node ",'path':'" path "'}}]}"

static void clips_move_nodes_morphs_and_skins(void **state)
{
    const char *devices = device_under_test(state);
    const char *plain = "{'mesh':0}";
    const test_accessor away = {"VEC3", 2, (float[]){0, 0, -1, 0, 0, -5}};
    assert_near(animated_depth(devices, plain, CLIP("0", "translation", "LINEAR"), away, 0.5), 3, 1e-4);
    assert_near(animated_depth(devices, plain, CLIP("0", "translation", "LINEAR"), away, 4.5), 4, 1e-4);
    assert_near(animated_depth(devices, plain, CLIP("0", "translation", "STEP"), away, 2.9), 3, 1e-4);
    const test_accessor spline = {"VEC3", 6, (float[]){0, 0, 9, 0, 0, -1, 0, 0, -2, 0, 0, 1, 0, 0, -5, 0, 0, 9}};
    assert_near(animated_depth(devices, plain, CLIP("0", "translation", "CUBICSPLINE"), spline, 1.5),
                2 + 0.84375 + 2 * 0.140625 * 2 + 0.15625 * 5 + 2 * 0.046875, 1e-4);
    /* A quarter of the short way to a quarter turn, about a point 1 in front of the square. */
    const test_accessor turn = {"VEC4", 2, (float[]){0, 0, 0, 1, 0, -0.70710678f, 0, -0.70710678f}};
    assert_near(animated_depth(devices, "{'children':[1]},{'mesh':0,'scale':[9,9,9],'translation':[0,0,-1]}",
                               CLIP("0", "rotation", "LINEAR"), turn, 1.5),
                (1 + 2 * cos(M_PI / 8)) / (cos(M_PI / 8) - sin(M_PI / 8) / 128), 1e-4);
    assert_near(animated_depth(devices, plain, CLIP("0", "weights", "LINEAR"),
                               (test_accessor){"SCALAR", 2, (float[]){0, 1}}, 2.5),
                2.75, 1e-4);
    /* The mesh's node is ignored. The morph comes first, and the joints have a quarter and three quarters. */
    assert_near(animated_depth(devices, "{'mesh':0,'skin':0,'weights':[1],'translation':[50,0,0]},{},{'scale':[1,1,2]}",
                               CLIP("1", "translation", "LINEAR"), away, 2.0),
                2 + 0.25 * 10 + 0.75 * 8, 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(textures_are_correct_in_perspective_and_wrap),
        DEVICE_TESTS(a_magnified_texture_is_bilinear),
        DEVICE_TESTS(alpha_modes_sides_and_crops),
        DEVICE_TESTS(the_sun_follows_the_specifications_brdf),
        DEVICE_TESTS(normal_maps_tilt_the_same_way_with_or_without_tangents),
        DEVICE_TESTS(shadows_fall_where_rays_are_blocked),
        DEVICE_TESTS(occlusion_darkens_only_the_corner),
        DEVICE_TESTS(more_occlusion_samples_converge),
        DEVICE_TESTS(an_environment_lights_matte_and_mirror_surfaces),
        DEVICE_TESTS(clips_move_nodes_morphs_and_skins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
