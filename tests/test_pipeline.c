/* A stranger's renderer with stages, pipelined over CPU devices. Its images are hashes of the place and the time, so a
 * row that is stale, damaged or read too early gives a wrong pixel. */
#include "support/test_scenes.h"

#include "base/clock.h"

enum {
    WIDTH = 150,
    HEIGHT = 101,
    TABLE_ROWS = 50,
    REACH = 11,
    FRAMES = IS_SANITIZED ? 5 : 12,
    MOST_FRAMES = 1000,
};

typedef struct relayed {
    double stage_ms[3]; /* for the whole of the table, a view's hashes, and a view's sums */
    bool table_is_steady;
    int overflows; /* times, on the helper */
    bool fails;
    bool awaits_help; /* frames go on until the helper has had a part in one */
    int growth_count;
    int table_rows; /* that stages have made */
} relayed;

static uint32_t table_entry(int row, uint32_t seed)
{
    return ((uint32_t)row + seed) * 2654435761u;
}

static uint32_t hash_at(int view, int x, int y, uint32_t seed)
{
    return table_entry(x * 7 + y * 1021 + view, seed) ^ table_entry(y, 77u);
}

static uint32_t table_seed(const relayed *settings, double time)
{
    return settings->table_is_steady ? 5u : (uint32_t)time + 1u;
}

static uint32_t *word_of(const plait_stage *stage, int plane, int x, int y)
{
    return (uint32_t *)((char *)stage->memory + (size_t)plane * stage->plane_bytes + (size_t)y * stage->row_bytes) + x;
}

static int below(int y)
{
    return min_int(y + REACH, HEIGHT - 1);
}

static int list_stages(const plait_job *job, plait_stage *stages)
{
    stages[0] = (plait_stage){"table",
                              -1,
                              {0, 0, 1, TABLE_ROWS},
                              4,
                              .render_reads = true,
                              .version = table_seed(job->elements[0].asset, job->time)};
    for (int view = 0; view < job->view_count; view++) {
        plait_rect rect = job->targets[view].image.rect;
        stages[1 + 2 * view] = (plait_stage){"hashes", view, rect, 4 * (size_t)WIDTH, 2, REACH, .render_reads = true};
        stages[2 + 2 * view] = (plait_stage){"sums", view, rect, 4 * (size_t)WIDTH, 1, REACH, 2u << 2 * view, true};
    }
    return 1 + 2 * job->view_count;
}

static bool run_stage(const plait_job *job, int index, plait_rect rows, plait_error *error)
{
    relayed *settings = (relayed *)job->elements[0].asset;
    const plait_stage *stage = &job->stages[index];
    bool on_helper = job->device->name[strlen(job->device->name) - 1] == '1';
    if (on_helper && settings->fails)
        return fail(error, "it was told to fail");
    if (on_helper && index > 0 && settings->growth_count < settings->overflows) {
        *job->overflow = 1;
        return true;
    }
    sleep_until_ms(clock_ms() + settings->stage_ms[index ? 2 - index % 2 : 0] * rows.height / stage->rect.height);
    __atomic_add_fetch(&settings->table_rows, index ? 0 : rows.height, __ATOMIC_RELAXED);
    for (int y = rows.y; y < rows.y + rows.height; y++)
        for (int x = rows.x; x < rows.x + rows.width; x++)
            for (int plane = 0; plane < stage->plane_count; plane++)
                *word_of(stage, plane, x, y) = index == 0 ? table_entry(y, table_seed(settings, job->time))
                                               : index % 2
                                                   ? hash_at(stage->view, x, y, (uint32_t)job->time + (uint32_t)plane)
                                                   : *word_of(stage - 1, 0, x, y) + *word_of(stage - 1, 1, x, below(y));
    return true;
}

static uint32_t closed_form(const relayed *settings, int view, int x, int y, double time)
{
    uint32_t seed = (uint32_t)time;
    return table_entry(x % TABLE_ROWS, table_seed(settings, time)) + hash_at(view, x, y, seed + 1) +
           hash_at(view, x, below(y), seed) + hash_at(view, x, below(below(y)), seed + 1);
}

static uint32_t from_stages(const plait_job *job, int view, int x, int y)
{
    const plait_stage *stages = job->stages;
    uint32_t entry = stages[0].memory ? *word_of(stages, 0, 0, x % TABLE_ROWS)
                                      : table_entry(x % TABLE_ROWS, table_seed(job->elements[0].asset, job->time));
    return entry + *word_of(&stages[1 + 2 * view], 1, x, y) + *word_of(&stages[2 + 2 * view], 0, x, below(y));
}

static float shade_of(uint32_t word)
{
    return (float)(word % 251) / 255.0f;
}

static bool render(const plait_job *job, plait_error *error)
{
    (void)error;
    const relayed *settings = job->elements[0].asset;
    if (job->stage_count == 0 && job->targets[0].image.rect.height > PLAIT_ROW_GROUP)
        sleep_until_ms(clock_ms() + settings->stage_ms[0]);
    for (int view = 0; view < job->view_count; view++) {
        const plait_image *image = &job->targets[view].image;
        for (int y = image->rect.y; y < image->rect.y + image->rect.height; y++)
            for (int x = image->rect.x; x < image->rect.x + image->rect.width; x++) {
                uint32_t word =
                    job->stage_count ? from_stages(job, view, x, y) : closed_form(settings, view, x, y, job->time);
                plait_store(image, x, y, (plait_pixel){shade_of(word), 0.0f, 0.0f, 1.0f, 5.0f});
            }
    }
    return true;
}

static bool load(void *user, const plait_load *request, plait_asset *asset, plait_error *error)
{
    (void)request, (void)error;
    asset->data = user;
    return true;
}

static bool open_workspace(void *user, const plait_device *where, void **workspace, plait_error *error)
{
    (void)where, (void)error;
    *workspace = user;
    return true;
}

static bool grow(const plait_device *where, void *workspace, uint64_t overflow, plait_error *error)
{
    (void)where, (void)overflow, (void)error;
    ((relayed *)workspace)->growth_count++;
    return true;
}

static plait_scene *relayed_scene(relayed *settings)
{
    plait_error error;
    plait_scene *scene = empty_scene();
    plait_renderer renderer = {PLAIT_RENDERER_HEADER, .name = "relayed",          .user = settings,
                               .load = load,          .open = open_workspace,     .render = render,
                               .grow = grow,          .list_stages = list_stages, .run_stage = run_stage};
    assert_ok(plait_scene_add_renderer(scene, &renderer, &error), error);
    assert_ok(plait_scene_add(scene, &(plait_element_desc){.renderer = "relayed"}, &error) >= 0, error);
    return scene;
}

/* Checks every pixel of every frame. Returns how many frames had a stage run by the helper. */
static int check_frames(relayed *settings, plait_engine_desc desc, plait_frame_desc frames, int frame_count)
{
    plait_error error;
    plait_view views[2];
    int helped_count = 0;
    test_views(WIDTH, HEIGHT, 2, views);
    desc.scene = relayed_scene(settings);
    plait_engine *engine = start_engine(desc);
    frames.views = views;
    frames.view_count = 2;
    for (int number = 0; number < (settings->awaits_help && !helped_count ? MOST_FRAMES : frame_count); number++) {
        plait_frame frame;
        frames.time = number;
        assert_ok(plait_render(engine, &frames, &frame, &error), error);
        test_picture got = frame_picture(&frame);
        double shown = frames.pipelined ? max_int(number - 1, 0) : number;
        for (int index = 0; index < 2 * WIDTH * HEIGHT; index++) {
            uint32_t word = closed_form(settings, index / WIDTH % 2, index % WIDTH, index / (2 * WIDTH), shown);
            assert_near(got.pixels[index].red, shade_of(word), 1e-3);
        }
        bool helped = false;
        for (const plait_time_span *span = frame.spans; span < frame.spans + frame.span_count; span++)
            helped |= span->kind == PLAIT_SPAN_RENDER && span->device == 1 && strcmp(span->layer, "relayed") != 0;
        helped_count += helped;
        free(got.pixels);
    }
    plait_engine_destroy(engine);
    plait_scene_destroy(desc.scene);
    return helped_count;
}

static void test_every_cut_and_way_of_copying_gives_the_closed_form(void **state)
{
    (void)state;
    const unsigned tunings[] = {0, PLAIT_ALWAYS_PACK, PLAIT_STAGE_COPIES_WHOLE, PLAIT_STAGE_COPIES_BLOCK};
    const relayed costs[] = {{{6.0, 0.0, 0.0}}, {{1.0, 2.0, 0.0}}, {{0.0, 0.0, 3.0}}};
    for (int cost = 0; cost < COUNT_OF(costs); cost++)
        for (int way = 0; way <= COUNT_OF(tunings); way++)
            for (int timing = 0; timing < 3; timing++) {
                relayed settings = costs[cost];
                plait_engine_desc desc = {.devices = "cpu/2",
                                          "pipeline",
                                          .link_gb_per_s = way ? 0.5 : 0.0,
                                          .tuning = way ? tunings[way - 1] : 0};
                plait_frame_desc frames = {.pipelined = timing == 1, .budget_ms = timing == 2 ? PATIENT_MS : 0.0};
                assert_true(check_frames(&settings, desc, frames, FRAMES) > 0);
            }
}

static void test_the_display_takes_over_from_a_helper_that_overflows(void **state)
{
    (void)state;
    for (int has_link = 0; has_link < 2; has_link++) {
        relayed settings = {{0.0, 2.0, 2.0}, .overflows = 3};
        check_frames(&settings, (plait_engine_desc){.devices = "cpu/2", "pipeline", .link_gb_per_s = has_link},
                     (plait_frame_desc){0}, FRAMES);
        assert_int_equal(settings.growth_count, 3);
    }
}

static void test_a_stage_that_fails_is_named(void **state)
{
    (void)state;
    plait_error error;
    plait_view view;
    plait_frame frame;
    relayed settings = {.fails = true};
    plait_scene *scene = relayed_scene(&settings);
    plait_engine *engine = start_engine((plait_engine_desc){scene, "cpu/2", "pipeline"});
    test_views(WIDTH, HEIGHT, 1, &view);
    assert_false(plait_render(engine, &(plait_frame_desc){&view, 1}, &frame, &error));
    assert_contains(error.message, "relayed: stage table: it was told to fail");
    settings.fails = false;
    assert_ok(plait_render(engine, &(plait_frame_desc){&view, 1}, &frame, &error), error);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
}

static void test_a_stage_that_does_not_change_is_left_to_the_renderer(void **state)
{
    (void)state;
    relayed settings = {.table_is_steady = true};
    check_frames(&settings, (plait_engine_desc){.devices = "cpu/2", "pipeline"}, (plait_frame_desc){0}, FRAMES);
    assert_int_equal(settings.table_rows, 3 * TABLE_ROWS);
}

static void test_auto_tries_a_pipeline_only_if_every_band_would_repeat_a_stage(void **state)
{
    (void)state;
    for (int steady = 0; steady < 2; steady++) {
        /* Frames that allocate don't count towards a trial, and which do depends on where the bands' edges fall. */
        relayed settings = {{10.0}, .table_is_steady = steady, .awaits_help = !steady};
        int helped_count = check_frames(&settings, (plait_engine_desc){.devices = "cpu/2"}, (plait_frame_desc){0}, 24);
        assert_int_equal(helped_count > 0, !steady);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_cut_and_way_of_copying_gives_the_closed_form),
        cmocka_unit_test(test_the_display_takes_over_from_a_helper_that_overflows),
        cmocka_unit_test(test_a_stage_that_fails_is_named),
        cmocka_unit_test(test_a_stage_that_does_not_change_is_left_to_the_renderer),
        cmocka_unit_test(test_auto_tries_a_pipeline_only_if_every_band_would_repeat_a_stage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
