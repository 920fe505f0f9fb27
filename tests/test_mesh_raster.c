/* Which pixels the mesh rasteriser covers, and at what depth, on any device and under any split. */
#include "support/mesh_scenes.h"

#include "base/thread_pool.h"
#include "base/vector.h"
#include "formats/mesh_model.h"

enum {
    WIDTH = 150,
    HEIGHT = 110,
};

typedef double point[3];

static double triple(const point a, const point b, const point c)
{
    return a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/* The nearest hit over all triangles, from an unturned view. 0 if there is none. */
static double cast_ray(const float *positions, int triangle_count, bool culls, const plait_view *view, double x,
                       double y)
{
    const float *tangents = view->tangents;
    point ray = {tangents[0] + (tangents[1] - tangents[0]) * x / view->width,
                 tangents[3] + (tangents[2] - tangents[3]) * y / view->height, -1.0};
    double nearest = 0.0;
    for (int triangle = 0; triangle < triangle_count; triangle++) {
        point corners[3];
        for (int index = 0; index < 9; index++)
            corners[index / 3][index % 3] = (double)positions[9 * triangle + index] - view->position[index % 3];
        double a = triple(ray, corners[1], corners[2]);
        double b = triple(ray, corners[2], corners[0]);
        if (a * b < 0.0)
            continue;
        double c = triple(ray, corners[0], corners[1]);
        double depth = triple(corners[0], corners[1], corners[2]) / (a + b + c);
        if (a * c >= 0.0 && b * c >= 0.0 && !(culls && a + b + c > 0.0) && depth >= 0.05 &&
            (nearest == 0.0 || depth < nearest))
            nearest = depth;
    }
    return nearest;
}

/* Snapping moves an edge by up to a 256th of a pixel, so a ray that near the centre may be the one that agrees. */
static void assert_matches_rays(test_picture picture, const float *positions, int triangle_count, bool culls,
                                const plait_view *view)
{
    int covered = 0;
    int shifted = 0;
    for (int index = 0; index < picture.width * picture.height; index++) {
        plait_pixel pixel = picture.pixels[index];
        int row = index / picture.width;
        bool agrees = false;
        for (int tap = 0; tap < 9 && !agrees; tap++) {
            int down = (tap + 4) % 9 / 3;
            double depth =
                cast_ray(positions, triangle_count, culls, view,
                         index % picture.width + 0.5 + 0.01 * ((tap + 1) % 3 - 1), row + 0.5 + 0.01 * (down - 1));
            agrees = pixel.alpha == (depth > 0.0) && fabs(pixel.depth - depth) <= (tap ? 5e-3 : 1e-4) * depth;
            shifted += tap == 1;
        }
        if (!agrees)
            fail_msg("pixel %d, %d has alpha %g and depth %g", index % picture.width, row, pixel.alpha, pixel.depth);
        covered += pixel.alpha > 0.0f;
    }
    assert_true(covered > picture.width * picture.height / 20 && shifted < covered / 100);
}

/* From far smaller than a pixel to far larger than the view; some pass behind the camera. */
static void random_triangles(float *positions, int count, uint64_t seed)
{
    for (int triangle = 0; triangle < count; triangle++) {
        float size = triangle < 3 ? 300.0f : expf(random_between(&seed, -5.0f, 0.3f));
        for (int axis = 0; axis < 3; axis++) {
            float center = random_between(&seed, -2.0f, axis == 2 ? 3.0f : 2.0f);
            for (int corner = 0; corner < 3; corner++)
                positions[9 * triangle + 3 * corner + axis] = center + size * random_between(&seed, -1.0f, 1.0f);
        }
    }
}

static void coverage_and_depth_match_ray_casting(void **state)
{
    const char *devices = device_under_test(state);
    enum {
        COUNT = 300
    };
    float positions[9 * COUNT];
    plait_view view;
    test_views(WIDTH, HEIGHT, 1, &view);
    for (int round = 0; round < 4; round++) {
        bool culls = round % 2;
        random_triangles(positions, COUNT, (uint64_t)round + 1);
        plait_scene *scene =
            mesh_scene(scratch_model("random.glb", culls ? MESH_WITH("{}") : MESH_WITH("{'doubleSided':true}"),
                                     (test_accessor[]){{"VEC3", 3 * COUNT, positions}, {0}}),
                       PLAIN_OPTIONS);
        test_picture picture = draw_scene(scene, devices, &view, 0.0);
        assert_matches_rays(picture, positions, COUNT, culls, &view);
        free(picture.pixels);
        plait_scene_destroy(scene);
    }
}

static void a_real_model_matches_ray_casting(void **state)
{
    const char *devices = device_under_test(state);
    test_path path = data_path("meshes/CornellBox-Sphere.obj");
    plait_error error;
    mesh_model model;
    assert_ok(mesh_file_read(path.text, &one_thread, &model, &error), error);
    ARRAY(mesh_position) corners = {0};
    for (const mesh_primitive *next = model.primitives.items; next < model.primitives.items + model.primitives.count;
         next++)
        for (size_t index = 0; index < 3 * next->triangle_count; index++)
            assert_true(array_push(
                &corners, model.positions.items[next->first_vertex + model.indices.items[next->first_index + index]],
                NULL));
    plait_view view;
    test_views(64, 48, 1, &view);
    vector_store(vector_make(0.1f, 0.6f, 0.9f), view.position);
    plait_scene *scene = mesh_scene(path, PLAIN_OPTIONS);
    test_picture picture = draw_scene(scene, devices, &view, 0.0);
    assert_matches_rays(picture, (const float *)corners.items, (int)corners.count / 3, false, &view);
    free(picture.pixels);
    free(corners.items);
    mesh_model_free(&model);
    plait_scene_destroy(scene);
}

/* Half-transparent, so a gap shows as 0 and a pixel drawn twice as 0.75. */
static void shared_edges_are_drawn_exactly_once(void **state)
{
    const char *devices = device_under_test(state);
    enum {
        SIDE = 24
    };
    static const int corners[6][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 0}, {1, 1}, {0, 1}};
    static float positions[SIDE * SIDE * 6][3];
    plait_view view = {.position = {0, 0, 1}, .tangents = {-1, 1, -1, 1}, .width = 128, .height = 128};
    for (int tilted = 0; tilted < 2; tilted++) {
        for (int index = 0; index < COUNT_OF(positions); index++) {
            int cell = index / 6;
            const int place[2] = {cell % SIDE + corners[index % 6][0] - SIDE / 2,
                                  cell / SIDE + corners[index % 6][1] - SIDE / 2};
            /* Untilted, every vertex is on a pixel's centre. Tilted, the outer cells are clipped. */
            for (int axis = 0; axis < 2; axis++)
                positions[index][axis] =
                    ((float)(place[axis] * place[axis] * place[axis] * (tilted ? 99 : 1)) + 0.5f) / 64.0f;
            positions[index][2] = tilted ? 0.5f * positions[index][0] + 0.3f * positions[index][1] : 0.0f;
        }
        plait_scene *scene = mesh_scene(
            scratch_model("grid.glb",
                          MESH_WITH("{'alphaMode':'BLEND','pbrMetallicRoughness':{'baseColorFactor':[1,1,1,0.5]}}"),
                          (test_accessor[]){{"VEC3", COUNT_OF(positions), positions[0]}, {0}}),
            PLAIN_OPTIONS);
        test_picture picture = draw_scene(scene, devices, &view, 0.0);
        for (int index = 0; index < 128 * 128; index++)
            assert_near(picture.pixels[index].alpha, 0.5, 1e-6);
        free(picture.pixels);
        plait_scene_destroy(scene);
    }
}

/* More fragments than a GPU's list starts with. */
static void any_number_of_layers_blend(void **state)
{
    const char *devices = device_under_test(state);
    enum {
        COUNT = 20
    };
    float positions[COUNT][9];
    for (int layer = 0; layer < COUNT; layer++) {
        float z = -0.1f * (float)(layer * 7 % 10);
        memcpy(positions[layer], (float[9]){-50, -50, z, 50, -50, z, 0, 50, z}, sizeof positions[layer]);
    }
    plait_scene *scene = mesh_scene(
        scratch_model("layers.glb",
                      MESH_WITH("{'alphaMode':'BLEND','pbrMetallicRoughness':{'baseColorFactor':[1,1,1,0.1]}}"),
                      (test_accessor[]){{"VEC3", 3 * COUNT, positions[0]}, {0}}),
        PLAIN_OPTIONS);
    plait_view view;
    test_views(WIDTH, HEIGHT, 1, &view);
    test_picture picture = draw_scene(scene, devices, &view, 0.0);
    double alpha = 1.0 - pow(0.9, COUNT);
    double depth = 0.0;
    for (int layer = 0; layer < COUNT; layer++)
        depth += 0.1 * pow(0.9, layer) * (3.0 + 0.1 * (layer >> 1)) / alpha;
    for (int index = 0; index < WIDTH * HEIGHT; index++) {
        assert_near(picture.pixels[index].alpha, alpha, 1e-5);
        assert_near(picture.pixels[index].depth, depth, 1e-4);
    }
    free(picture.pixels);
    plait_scene_destroy(scene);
}

/* Enough instances that a GPU culls them by depth. An engine's first frame has nothing to go by, and draws them all. */
static void what_was_hidden_shows_when_the_camera_moves(void **state)
{
    const char *devices = device_under_test(state);
    enum {
        COUNT = 20000
    };
    static float places[COUNT][3];
    uint64_t seed = 3;
    for (int index = 0; index < 3 * COUNT; index++)
        places[index / 3][index % 3] = random_between(&seed, -2.0f, index % 3 == 2 ? 0.3f : 2.0f);
    plait_scene *scene = mesh_scene(
        scratch_model("many.glb",
                      "'nodes':[{'mesh':0,'scale':[20,20,1]},{'mesh':0,'extensions':{'EXT_mesh_gpu_instancing':{'"
                      "attributes':{'TRANSLATION':1}}}}],"
                      "'meshes':[{'primitives':[{'attributes':{'POSITION':0}}]}]",
                      (test_accessor[]){{"VEC3", 3, (float[]){-0.05f, -0.05f, 0, 0.05f, -0.05f, 0, 0, 0.05f, 0.02f}},
                                        {"VEC3", COUNT, places[0]},
                                        {0}}),
        PLAIN_OPTIONS);
    plait_engine *engine =
        start_engine((plait_engine_desc){.scene = scene, .devices = devices, .format = PLAIT_FORMAT_FLOAT});
    plait_view view;
    test_views(2 * WIDTH, 2 * HEIGHT, 1, &view);
    for (int step = 0; step < 4; step++) {
        plait_error error;
        plait_frame frame;
        view.position[0] = step < 2 ? -0.6f : 0.4f * (float)step - 0.6f;
        assert_ok(plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &frame, &error), error);
        test_picture picture = frame_picture(&frame);
        test_picture fresh = draw_scene(scene, devices, &view, 0.0);
        assert_memory_equal(picture.pixels, fresh.pixels, 4 * WIDTH * HEIGHT * sizeof(plait_pixel));
        free(picture.pixels);
        free(fresh.pixels);
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static plait_scene *busy_scene(void)
{
    enum {
        COUNT = 500
    };
    static float positions[9 * COUNT];
    uint32_t texels[64];
    uint64_t seed = 5;
    for (int index = 0; index < COUNT_OF(texels); index++)
        texels[index] = random_bits(&seed);
    scratch_png("noise.png", texels, 8, 8);
    random_triangles(positions, COUNT, 9);
    plait_scene *scene = empty_scene();
    static const char *const modes[] = {"OPAQUE", "MASK", "BLEND"};
    static const char *const names[] = {"opaque.glb", "masked.glb", "blended.glb"};
    for (int mode = 0; mode < COUNT_OF(modes); mode++) {
        char text[800];
        snprintf(text, sizeof text,
                 "'nodes':[{'mesh':0}],'meshes':[{'primitives':[{'attributes':{'POSITION':0,'TEXCOORD_0':1},'material':"
                 "0}]}],"
                 "'images':[{'uri':'noise.png'}],'textures':[{'source':0}],'materials':[{'alphaMode':'%s','doubleSided'"
                 ":true,"
                 "'normalTexture':{'index':0,'scale':0.3},'pbrMetallicRoughness':{'baseColorTexture':{'index':0},'"
                 "metallicFactor':0.2}}]",
                 modes[mode]);
        test_path path = scratch_model(names[mode], text,
                                       (test_accessor[]){{"VEC3", 3 * 150, positions + 27 + 9 * 150 * mode},
                                                         {"VEC2", 3 * 150, positions + 27},
                                                         {0}});
        add_mesh(scene, path, "{\"shadow_size\": 256, \"samples\": 2}");
    }
    return scene;
}

static test_picture draw_split(plait_scene *scene, const char *devices, const char *split, double budget_ms,
                               int frame_count)
{
    plait_view views[2];
    test_views(WIDTH + 1, HEIGHT + 1, 2, views);
    return render_picture((plait_engine_desc){.scene = scene, .devices = devices, .split = split},
                          (plait_frame_desc){.views = views, .view_count = 2, .quality = 1.0f, .budget_ms = budget_ms},
                          frame_count);
}

static void splits_and_devices_agree(void **state)
{
    const char *devices = device_under_test(state);
    plait_scene *scene = busy_scene();
    char several[32];
    snprintf(several, sizeof several, "%s/3", devices);
    test_picture whole = draw_split(scene, devices, "auto", 0.0, 1);
    static const char *const splits[] = {"even", "views", "auto"};
    for (int index = 0; index < COUNT_OF(splits); index++) {
        test_picture split = draw_split(scene, several, splits[index], 0.0, 2);
        assert_near(largest_difference(whole, split), 0.0, 1.001 / 255.0);
        free(split.pixels);
    }
    test_picture reference = draw_split(scene, "cpu", "auto", 0.0, 1);
    assert_true(picture_psnr(whole, reference) >= 45.0);
    free(reference.pixels);
    free(whole.pixels);
    plait_scene_destroy(scene);
}

static void live_frames_agree_under_a_split(void **state)
{
    const char *devices = device_under_test(state);
    plait_scene *scene = busy_scene();
    char several[32];
    snprintf(several, sizeof several, "%s/2", devices);
    test_picture whole = draw_split(scene, devices, "even", PATIENT_MS, 4);
    test_picture split = draw_split(scene, several, "even", PATIENT_MS, 4);
    assert_true(picture_psnr(whole, split) >= 40.0);
    free(whole.pixels);
    free(split.pixels);
    plait_scene_destroy(scene);
}

/* The mean error of alpha along a slanted edge, against the exact area. */
static double edge_error(const char *devices, const char *options, double budget_ms, int frame_count)
{
    plait_view view = {.position = {0, 0, 1}, .tangents = {-1, 1, -1, 1}, .width = 64, .height = 64};
    plait_scene *scene =
        mesh_scene(scratch_model("edge.glb", MESH_WITH("{}"),
                                 (test_accessor[]){{"VEC3", 3, (float[]){10, 1.3f, 0, -10, -1.3f, 0, 0, -20, 0}}, {0}}),
                   options);
    test_picture picture = render_picture(
        (plait_engine_desc){.scene = scene, .devices = devices, .format = PLAIT_FORMAT_FLOAT},
        (plait_frame_desc){.views = &view, .view_count = 1, .quality = 1.0f, .budget_ms = budget_ms}, frame_count);
    double sum = 0.0;
    for (int x = 0; x < 64; x++) {
        double height = 0.0;
        for (int y = 0; y < 64; y++) {
            height += picture.pixels[y * 64 + x].alpha;
            assert_near(picture.pixels[y * 64 + x].depth, picture.pixels[y * 64 + x].alpha > 0.0f, 1e-4);
        }
        sum += fabs(height - 32.0 - 0.13 * (x + 0.5 - 32.0));
    }
    free(picture.pixels);
    plait_scene_destroy(scene);
    return sum / 64.0;
}

static void samples_and_history_smooth_edges(void **state)
{
    const char *devices = device_under_test(state);
    assert_near(edge_error(devices, PLAIN_OPTIONS, 0.0, 1), 0.25, 0.03);
    assert_near(edge_error(devices, "{\"shadows\": false}", 0.0, 1), 0.0, 0.06);
    assert_near(edge_error(devices, "{\"shadows\": false, \"samples\": 32}", 0.0, 1), 0.0, 0.015);
    assert_near(edge_error(devices, "{\"shadows\": false}", PATIENT_MS, 24), 0.0, 0.08);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(coverage_and_depth_match_ray_casting),
        DEVICE_TESTS(a_real_model_matches_ray_casting),
        DEVICE_TESTS(shared_edges_are_drawn_exactly_once),
        DEVICE_TESTS(any_number_of_layers_blend),
        DEVICE_TESTS(what_was_hidden_shows_when_the_camera_moves),
        DEVICE_TESTS(splits_and_devices_agree),
        DEVICE_TESTS(live_frames_agree_under_a_split),
        DEVICE_TESTS(samples_and_history_smooth_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
