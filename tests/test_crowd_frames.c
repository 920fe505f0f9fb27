/* Levels, throttling, impostors and the roster, on the procedural figure. */
#include "support/crowd_scenes.h"

#define DRESSED "'wearables':['hat','halo','skirt'],"
#define ALL_OFF "'levels':false,'throttle':false,'impostors':false"
#define FRAME_SECONDS (1.0 / 72.0)

static const plait_camera_desc above = {.position = {0, 4, 12}, .fov_y = 50};

static test_picture draw_crowd(const char *options, const char *devices, plait_crowd_totals *totals)
{
    plait_view views[2];
    plait_scene *scene = crowd_scene(NULL, options);
    aim(scene, above, 240, 200, 2, views);
    test_picture picture = render_picture((plait_engine_desc){.scene = scene, .devices = devices, .split = "even"},
                                          (plait_frame_desc){views, 2, .time = 3.3}, 1);
    if (totals)
        *totals = crowd_info(scene).totals;
    plait_scene_destroy(scene);
    return picture;
}

static uint64_t mesh_count(plait_crowd_totals totals)
{
    uint64_t count = 0;
    for (int level = 0; level < PLAIT_CROWD_LEVELS; level++)
        count += totals.meshes[level];
    return count;
}

static void levels_and_impostors_keep_the_picture(void **state)
{
    const char *name = device_under_test(state);
    plait_crowd_totals all;
    plait_crowd_totals none;
    assert_alike(draw_crowd(DRESSED "'count':100,'samples':9", name, &all),
                 draw_crowd(DRESSED "'count':100,'samples':9," ALL_OFF, name, &none), 25.5);
    assert_true(all.impostors > 20 && mesh_count(all) > 20 && all.meshes[0] == 0);
    assert_true(none.impostors == 0 && none.meshes[0] == mesh_count(none) && none.triangles > 8 * all.triangles);
}

/* Enough for several groups of each mask. A tile that lost any would show. */
static void thousands_of_impostors_find_their_tiles(void **state)
{
    const char *name = device_under_test(state);
    const char *options = "'count':6000,'spacing':0.7,'outfits':2,'samples':4";
    plait_crowd_totals totals;
    test_picture whole = draw_crowd(options, name, &totals);
    test_picture split = draw_crowd(options, strcmp(name, "cpu") == 0 ? "cpu/3" : "cuda:0/3", NULL);
    assert_true(totals.impostors > 1500);
    assert_true(largest_difference(whole, split) < 1.01 / 255.0);
    free(split.pixels);
    assert_alike(whole, draw_crowd("'count':6000,'spacing':0.7,'outfits':2,'samples':4,'impostors':false", name, NULL),
                 25.5);
}

/* With a cache too small for all, too. */
static void no_split_or_device_changes_the_picture(void **state)
{
    const char *name = device_under_test(state);
    const char *const options[] = {DRESSED "'count':300", DRESSED "'count':300,'impostor_megabytes':1"};
    plait_crowd_totals totals[2];
    for (int index = 0; index < 2; index++) {
        test_picture whole = draw_crowd(options[index], name, &totals[index]);
        test_picture split = draw_crowd(options[index], strcmp(name, "cpu") == 0 ? "cpu/5" : "cuda:0/4", NULL);
        assert_true(largest_difference(whole, split) < 1.01 / 255.0);
        free(split.pixels);
        assert_alike(whole, draw_crowd(options[index], "cpu", NULL), 45.0);
    }
    assert_true(totals[1].built > 0 && totals[1].built < totals[0].built &&
                mesh_count(totals[1]) > mesh_count(totals[0]));
}

static test_picture draw_at(plait_engine *engine, plait_frame_desc desc)
{
    plait_error error;
    plait_frame frame;
    assert_ok(plait_render(engine, &desc, &frame, &error), error);
    return frame_picture(&frame);
}

/* Slots and impostors that earlier frames left must never show. */
static void a_still_does_not_depend_on_the_frames_before(void **state)
{
    const char *name = device_under_test(state);
    plait_scene *scene = crowd_scene(NULL, DRESSED "'count':200,'samples':1,'impostor_megabytes':2");
    plait_engine_desc desc = {.scene = scene, .devices = name};
    plait_engine *engine = start_engine(desc);
    for (int number = 0; number < 12; number++) {
        plait_view view;
        aim(scene, (plait_camera_desc){.position = {0, 3, 16.0f - (float)number}}, 200, 200, 1, &view);
        plait_frame_desc frame = {&view, 1, .time = number * FRAME_SECONDS};
        test_picture picture = draw_at(engine, frame);
        if (number % 4 == 3)
            assert_alike(picture, render_picture(desc, frame, 1), 90.0);
        else
            free(picture.pixels);
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

/* A lower quality makes an impostor of an avatar that is large and near, where a flat card would be plain to see. */
static void impostors_have_depth_in_both_eyes(void **state)
{
    const char *name = device_under_test(state);
    plait_view views[2];
    plait_scene *scene = crowd_scene(NULL, "'count':0,'samples':1,'throttle':false");
    add_avatars(scene,
                (plait_avatars){1, .headings = (float[]){0.6283f}, .clips = (int[]){1}, .phases = (float[]){0.25f}});
    aim(scene, (plait_camera_desc){{0, 0.9f, 8}, {0, 0.9f, 0}, .fov_y = 15}, 200, 200, 2, views);
    plait_engine_desc desc = {.scene = scene, .devices = name, .format = PLAIT_FORMAT_FLOAT};
    test_picture flat = render_picture(desc, (plait_frame_desc){views, 2, .quality = 0.15f}, 1);
    assert_int_equal(mesh_count(crowd_info(scene).totals), 0);
    test_picture solid = render_picture(desc, (plait_frame_desc){views, 2}, 1);
    double wrong = 0.0;
    double relief = 0.0;
    double middles[2][2][2] = {{{0}}};
    for (int index = 0; index < flat.width * flat.height; index++) {
        const plait_pixel pixels[2] = {flat.pixels[index], solid.pixels[index]};
        bool both = pixels[0].alpha > 0.9f && pixels[1].alpha > 0.9f;
        wrong += both ? fabsf(pixels[0].depth - pixels[1].depth) : 0.0f;
        relief += both ? fabsf(8.0f - pixels[1].depth) : 0.0f;
        for (int kind = 0; kind < 2; kind++) {
            middles[kind][index / 200 % 2][0] += pixels[kind].alpha * (float)(index % 200);
            middles[kind][index / 200 % 2][1] += pixels[kind].alpha;
        }
    }
    assert_true(wrong < 0.2 * relief);
    for (int eye = 0; eye < 2; eye++)
        assert_near(middles[0][eye][0] / middles[0][eye][1], middles[1][eye][0] / middles[1][eye][1], 0.5);
    assert_alike(flat, solid, 21.0);
    plait_scene_destroy(scene);
}

/* The quality sinks in small steps, until the mesh has become an impostor. */
static void an_impostor_fades_in(void **state)
{
    const char *name = device_under_test(state);
    plait_view view;
    plait_scene *scene = crowd_scene(NULL, "'count':0,'samples':1,'throttle':false,'levels':false");
    add_avatars(scene, (plait_avatars){1});
    aim(scene, (plait_camera_desc){{0, 0.9f, 20}, {0, 0.9f, 0}, .fov_y = 8}, 64, 96, 1, &view);
    plait_engine *engine = start_engine((plait_engine_desc){.scene = scene, .devices = name});
    test_picture first = draw_at(engine, (plait_frame_desc){&view, 1});
    test_picture last = draw_at(engine, (plait_frame_desc){&view, 1});
    double sharpest = INFINITY;
    for (int step = 0; step < 100; step++) {
        test_picture next = draw_at(engine, (plait_frame_desc){&view, 1, .quality = 0.7f - 0.003f * (float)step});
        sharpest = fmin(sharpest, picture_psnr(last, next));
        free(last.pixels);
        last = next;
    }
    plait_crowd_totals totals = crowd_info(scene).totals;
    assert_true(totals.impostors < 100 && mesh_count(totals) < 100 && totals.impostors + mesh_count(totals) > 110);
    assert_true(sharpest > picture_psnr(first, last) + 7.0);
    free(first.pixels);
    free(last.pixels);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

/* History would trail behind every limb. */
static void live_frames_are_as_sharp_as_stills(void **state)
{
    const char *name = device_under_test(state);
    plait_view view;
    plait_scene *scene = crowd_scene(NULL, "'count':16");
    aim(scene, (plait_camera_desc){{0, 2, 5}, {0, 1, 0}}, 160, 160, 1, &view);
    plait_engine_desc desc = {.scene = scene, .devices = name};
    plait_engine *engine = start_engine(desc);
    for (int number = 0; number < 6; number++)
        free(draw_at(engine, (plait_frame_desc){&view, 1, number * FRAME_SECONDS, .budget_ms = PATIENT_MS}).pixels);
    assert_alike(draw_at(engine, (plait_frame_desc){&view, 1, 6 * FRAME_SECONDS, .budget_ms = PATIENT_MS}),
                 render_picture(desc, (plait_frame_desc){&view, 1, 6 * FRAME_SECONDS}, 1), 50.0);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static void live_frames_build_within_their_budget(void **state)
{
    const char *name = device_under_test(state);
    plait_view view;
    plait_scene *scene = crowd_scene(NULL, "'count':100,'impostor_budget':5");
    aim(scene, above, 100, 100, 1, &view);
    plait_engine *engine = start_engine((plait_engine_desc){.scene = scene, .devices = name});
    plait_crowd_totals before = {0};
    for (int number = 0; number < 40; number++) {
        free(draw_at(engine, (plait_frame_desc){&view, 1, .budget_ms = PATIENT_MS}).pixels);
        plait_engine_finish(engine);
        plait_crowd_totals now = crowd_info(scene).totals;
        assert_true(now.built - before.built <= 5);
        /* Meshes stand in at first. In the end only those that wave are left. */
        uint64_t meshes = mesh_count(now) - mesh_count(before);
        assert_true(number < 12 ? meshes > 80 : number < 35 || meshes < 20);
        before = now;
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static void poses_are_staggered_and_the_unseen_get_none(void **state)
{
    const char *name = device_under_test(state);
    plait_view view;
    plait_scene *scene = crowd_scene(NULL, "'count':400,'impostors':false,'samples':1");
    aim(scene, (plait_camera_desc){.position = {0, 10, 40}}, 64, 64, 1, &view);
    plait_engine *engine = start_engine((plait_engine_desc){.scene = scene, .devices = name});
    uint64_t before = 0;
    for (int number = 0; number < 10; number++) {
        free(draw_at(engine, (plait_frame_desc){&view, 1, .time = number * FRAME_SECONDS}).pixels);
        uint64_t posed = crowd_info(scene).totals.posed - before;
        assert_in_range(posed, number ? 30 : 400, number ? 75 : 400);
        before += posed;
    }
    aim(scene, (plait_camera_desc){{9, 1, 9}, {20, 1, 20}}, 64, 64, 1, &view);
    free(draw_at(engine, (plait_frame_desc){&view, 1, .time = 5.0}).pixels);
    assert_in_range(crowd_info(scene).totals.posed - before, 0, 20);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static void edits_give_the_picture_of_a_crowd_that_was_made_so(void **state)
{
    plait_error error;
    const char *name = device_under_test(state);
    const plait_outfit red = {(const char *[]){"hat"},   1, (const char *[]){"hair"}, 1,
                              (const char *[]){"shirt"}, 1, (float[]){1, 0, 0}};
    plait_scene *edited = crowd_scene(NULL, DRESSED "'count':0,'outfits':1");
    plait_scene *made = crowd_scene(
        NULL, DRESSED "'count':0,'outfits':[{},{'wear':['hat'],'hide':['hair'],'tints':{'shirt':[1,0,0]}}]");
    plait_view view;
    aim(edited, (plait_camera_desc){{0, 1, 4}, {0, 1, 0}}, 160, 160, 1, &view);
    plait_engine *engine = start_engine((plait_engine_desc){.scene = edited, .devices = name});
    int ids[3];
    assert_ok(plait_crowd_add(edited, 0, &(plait_avatars){3, (float[]){-1, 0, 0, 0, 0, 0, 1, 0, 0}}, ids, &error),
              error);
    free(draw_at(engine, (plait_frame_desc){&view, 1, .budget_ms = PATIENT_MS}).pixels);
    const plait_outfit incomplete[] = {{.wear_count = 1},
                                       {.hide_count = 1},
                                       {.tinted_count = 1, .tints = red.tints},
                                       {.tinted = red.tinted, .tinted_count = 1}};
    for (int index = 0; index < COUNT_OF(incomplete); index++) {
        assert_int_equal(plait_crowd_add_outfit(edited, 0, &incomplete[index], &error), -1);
        assert_non_null(strstr(error.message, "is NULL"));
    }
    assert_int_equal(plait_crowd_add_outfit(edited, 0, &red, &error), 1);
    assert_ok(plait_crowd_remove(edited, 0, 2, (int[]){ids[2], ids[2]}, &error) &&
                  plait_crowd_set(edited, 0, &(plait_avatars){1, (float[]){1, 0, -1}, (float[]){2}, (int[]){1}},
                                  &ids[1], &error),
              error);
    /* None of these may change anything. */
    assert_false(plait_crowd_remove(edited, 0, 2, (int[]){ids[0], ids[2]}, &error));
    assert_contains(error.message, "no avatar 2");
    assert_false(plait_crowd_set(edited, 0, &(plait_avatars){2, .outfits = (int[]){1, 2}}, ids, &error));
    assert_false(plait_crowd_add(edited, 0, &(plait_avatars){1, (float[]){0, NAN, 0}}, NULL, &error));
    assert_false(plait_crowd_add(edited, 1, &(plait_avatars){1}, NULL, &error));
    assert_int_equal(crowd_info(edited).avatar_count, 2);

    add_avatars(made, (plait_avatars){2, (float[]){-1, 0, 0, 1, 0, -1}, (float[]){0, 2}, (int[]){0, 1}});
    assert_alike(draw_at(engine, (plait_frame_desc){&view, 1}),
                 render_picture((plait_engine_desc){.scene = made, .devices = name}, (plait_frame_desc){&view, 1}, 1),
                 90.0);
    assert_ok(plait_crowd_add(edited, 0, &(plait_avatars){1}, ids, &error), error);
    assert_int_equal(ids[0], 2);
    plait_engine_destroy(engine);
    plait_scene_destroy(edited);
    plait_scene_destroy(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(levels_and_impostors_keep_the_picture),
        DEVICE_TESTS(thousands_of_impostors_find_their_tiles),
        DEVICE_TESTS(no_split_or_device_changes_the_picture),
        DEVICE_TESTS(a_still_does_not_depend_on_the_frames_before),
        DEVICE_TESTS(impostors_have_depth_in_both_eyes),
        DEVICE_TESTS(an_impostor_fades_in),
        DEVICE_TESTS(live_frames_are_as_sharp_as_stills),
        DEVICE_TESTS(live_frames_build_within_their_budget),
        DEVICE_TESTS(poses_are_staggered_and_the_unseen_get_none),
        DEVICE_TESTS(edits_give_the_picture_of_a_crowd_that_was_made_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
