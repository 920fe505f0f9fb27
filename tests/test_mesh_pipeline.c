/* The rasteriser's stages on two devices, against the same frames from one. */
#include "support/mesh_scenes.h"

#include "base/vector.h"
#include "engine/engine.h"

enum {
    WIDTH = 171,
    HEIGHT = 133,
    COUNT = 300,
    FRAMES = 6,
};

typedef struct trial {
    const char *options;
    unsigned tuning;
    bool live;
    bool overlaps_frames;
    bool blends;
} trial;

/* Two draws of triangles that shade and occlude each other, and that leave the view's edges empty. */
static plait_scene *scattered_scene(const trial *how, float size)
{
    static float positions[9 * COUNT];
    uint64_t seed = 3;
    for (int index = 0; index < 9 * COUNT; index++) {
        float random = (float)(random_bits(&seed) % 2001) / 1000.0f - 1.0f;
        positions[index] = index % 9 < 3 ? 0.7f * random : positions[index - 3] + size * random;
    }
    plait_scene *scene = empty_scene();
    for (int half = 0; half < 2; half++) {
        const char *members = half && how->blends
                                  ? MESH_WITH("{'alphaMode':'BLEND','doubleSided':true,'pbrMetallicRoughness':{"
                                              "'baseColorFactor':[1,0,0,0.6]}}")
                                  : MESH_WITH("{'doubleSided':true,'pbrMetallicRoughness':{'metallicFactor':0}}");
        test_accessor accessors[] = {{"VEC3", 3 * COUNT / 2, positions + half * 9 * COUNT / 2}, {0}};
        add_mesh(scene, scratch_model(half ? "second.glb" : "first.glb", members, accessors), how->options);
    }
    return scene;
}

static void draw_frame(plait_engine *engine, plait_scene *scene, const trial *how, int number, int scale,
                       plait_frame *frame)
{
    plait_error error;
    plait_view views[2];
    test_views(scale * WIDTH, scale * HEIGHT, 2, views);
    plait_views_sway(views, 2, 0.1 * number);
    vector_store(vector_normalize(vector_make(0.2f * (float)number, 1.0f, 1.0f)), scene->lights.sun_direction);
    plait_frame_desc desc = {views, 2, .quality = 1.0f, .budget_ms = how->live ? PATIENT_MS : 0.0,
                             .pipelined = how->overlaps_frames};
    assert_ok(plait_render(engine, &desc, frame, &error), error);
}

static void compare(const char *one, const char *two, const trial *how, float size, int scale, double least_psnr)
{
    plait_scene *scene = scattered_scene(how, size);
    plait_engine *alone = start_engine((plait_engine_desc){scene, one});
    plait_engine *pair = start_engine(
        (plait_engine_desc){scene, two, "pipeline", .link_gb_per_s = how->tuning ? 50.0 : 0.0, .tuning = how->tuning});
    bool helped = false;
    for (int number = 0; number < FRAMES; number++) {
        plait_frame frames[2];
        /* The helper then loses its rows, and the display no longer has a reason to finish a view in bands. */
        if (how->live && number == FRAMES - 2) {
            pair->pipeline.model.helper_slowness = 1e6f;
            pair->pipeline.model.lesson_count = 1;
        }
        draw_frame(alone, scene, how, how->overlaps_frames ? max_int(number - 1, 0) : number, scale, &frames[0]);
        draw_frame(pair, scene, how, number, scale, &frames[1]);
        test_picture wanted = frame_picture(&frames[0]);
        test_picture got = frame_picture(&frames[1]);
        if (least_psnr > 0.0)
            assert_true(picture_psnr(wanted, got) >= least_psnr);
        else
            assert_near(largest_difference(wanted, got), 0.0, 1.001 / 255.0);
        helped |= frames[1].devices[1].busy_ms > 0.0;
        free(wanted.pixels);
        free(got.pixels);
    }
    assert_true(helped);
    plait_engine_destroy(alone);
    plait_engine_destroy(pair);
    plait_scene_destroy(scene);
}

static void a_pipeline_gives_the_same_picture(void **state)
{
    static const trial trials[] = {
        {"{\"shadow_size\": 100, \"samples\": 1}"},
        {"{\"shadow_size\": 300, \"samples\": 2}", PLAIT_ALWAYS_PACK},
        {"{\"shadows\": false, \"samples\": 1, \"occlusion_samples\": 32}", PLAIT_NEVER_PACK, .overlaps_frames = true},
        {"{\"shadows\": false, \"samples\": 1, \"occlusion\": false}", PLAIT_STAGE_COPIES_BLOCK},
        {"{\"shadow_size\": 200, \"samples\": 1}", .blends = true},
        {"{\"shadow_size\": 100}", PLAIT_NEVER_PACK, true},
    };
    const char *one = device_under_test(state);
    char two[32];
    snprintf(two, sizeof two, "%s/2", one);
    for (int index = 0; index < COUNT_OF(trials); index++)
        compare(one, two, &trials[index], 0.2f, 1, trials[index].live ? 40.0 : 0.0);
}

/* Large triangles fill more blocks than a GPU's lists start with. */
static void a_helper_that_overflows_leaves_the_picture_whole(void **state)
{
    compare(device_under_test(state), "cuda:0/2", &(trial){"{\"shadow_size\": 8192, \"samples\": 1}"}, 3.0f, 12, 0.0);
}

static void the_cpu_and_a_gpu_share_the_stages(void **state)
{
    const char *one = device_under_test(state);
    for (int way = 0; way < 4; way++)
        compare(one, way % 2 ? "cuda:0,cpu" : "cpu,cuda:0",
                &(trial){"{\"shadow_size\": 300, \"samples\": 1}", way / 2 ? PLAIT_ALWAYS_PACK : PLAIT_NEVER_PACK},
                0.2f, 1, 45.0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(a_pipeline_gives_the_same_picture),
        cmocka_unit_test_prestate(a_helper_that_overflows_leaves_the_picture_whole, "cuda:0"),
        cmocka_unit_test_prestate(the_cpu_and_a_gpu_share_the_stages, "cuda:0"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
