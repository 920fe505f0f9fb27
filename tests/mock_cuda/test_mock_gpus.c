/* The real engine and renderers on several pretended GPUs. */
#include "mock_cuda/mock_cuda.h"
#include "mock_cuda/painted_scene.h"

#include "device/cuda_check.h"
#include "support/kernel_tour.h"
#include "support/mesh_scenes.h"
#include "viewer/handover.h"

#include <fcntl.h>

/* Peer access runs one way between the first two, and the last has none. */
static const mock_gpu mixed[] = {{90, 132}, {86, 82, .peers = 1 << 0, .hurries = true}, {120, 170}, {0}};
static const mock_gpu peers[] = {{80, 108, .peers = 1 << 1}, {80, 108, .peers = 1 << 0}, {0}};

static char noted[8192];

static void keep_note(void *user, const char *text)
{
    (void)user;
    size_t length = strlen(noted);
    snprintf(noted + length, sizeof noted - length, "%s\n", text);
}

static const plait_notes notes = {keep_note};

static void begin(const mock_gpu *gpus)
{
    noted[0] = '\0';
    mock_cuda_begin(gpus);
}

/* The caller had no context, and must not have been given one. */
static void assert_clean_end(void)
{
    assert_string_equal(mock_cuda_end(), "");
    assert_null(mock_cuda_context());
}

static bool try_frame(plait_engine *engine, plait_frame_desc desc, int number, plait_frame *frame, plait_error *error)
{
    plait_view views[2];
    test_views(VIEW_SIZE, VIEW_SIZE, 2, views);
    desc.time = 0.1 * number;
    desc.views = views;
    desc.view_count = 2;
    plait_views_sway(views, 2, desc.time);
    return plait_render(engine, &desc, frame, error);
}

static plait_frame draw(plait_engine *engine, plait_frame_desc desc, int number)
{
    plait_error error;
    plait_frame frame;
    if (!try_frame(engine, desc, number, &frame, &error))
        fail_msg("%s", error.message);
    return frame;
}

static void draw_every_way(plait_engine_desc desc)
{
    const plait_frame_desc ways[] = {{0},
                                     {.pipelined = true},
                                     {.budget_ms = PATIENT_MS},
                                     {.budget_ms = PATIENT_MS, .quality = 0.3f, .foveation = 0.5f}};
    desc.notes = notes;
    plait_engine *engine = start_engine(desc);
    for (int number = 0; number < 3 * COUNT_OF(ways); number++)
        draw(engine, ways[number / 3], number);
    assert_string_equal(noted, "");
    for (int number = 0; number < 3; number++)
        draw(engine, (plait_frame_desc){.budget_ms = 0.01}, number);
    plait_engine_destroy(engine);
    assert_clean_end();
}

static void test_every_renderer_keeps_the_rules_under_every_split(void **state)
{
    static const char *const lists[] = {"cuda:0,cuda:1,cuda:2", "cuda:1,cuda:0"};
    static const char *const splits[] = {"auto", "even", "feedback", "elements", "views", "frames", "pipeline"};
    for (int index = 0; index < 2 * COUNT_OF(splits); index++) {
        unsigned tuning = (index % 4 == 3 ? PLAIT_NEVER_PACK : PLAIT_ALWAYS_PACK) | (index == 6 ? PLAIT_NEVER_POST : 0);
        begin(mixed);
        draw_every_way((plait_engine_desc){*state, lists[index % 2], splits[index / 2], (plait_format)(index % 3),
                                           .tuning = tuning});
        assert_true(strcmp(splits[index / 2], "even") != 0 ||
                    (mock_cuda_launch_count(0) > 0 && mock_cuda_launch_count(1) > 0));
    }
}

static void draw_on_mock(const tour_stop *stop, void *gpu)
{
    begin((mock_gpu[]){*(const mock_gpu *)gpu, {0}});
    free(tour_draw(stop, "cuda:0/2").pixels);
    assert_clean_end();
}

static bool is_beside_the_tour(const char *kernel)
{
    /* One is only asked for its attributes, and one is the tests' own. Floats are never packed, so never thinned. */
    return strstr(kernel, "5probev") || strstr(kernel, "4waitmb") ||
           strstr(kernel, "9compositeIL12plait_format2EL9cell_work3E");
}

static void test_the_tour_launches_every_kernel_on_each_generation(void **state)
{
    (void)state;
    mock_gpu gpus[] = {{80, 108}, {86, 82}, {90, 132}, {120, 170}};
    while (mock_cuda_next_unlaunched())
        continue;
    for (int index = 0; index < COUNT_OF(gpus); index++) {
        int missed_count = 0;
        tour_visit(draw_on_mock, &gpus[index]);
        for (const char *kernel; (kernel = mock_cuda_next_unlaunched());)
            if (!is_beside_the_tour(kernel)) {
                print_error("no stop in support/kernel_tour.c launches %s\n", kernel);
                missed_count++;
            }
        assert_int_equal(missed_count, 0);
    }
}

static void test_gpus_that_are_not_listed_are_left_alone(void **state)
{
    const plait_engine_desc engines[] = {{*state, "cuda:2/2,cuda:1/40+20", "even"},
                                         {*state, "cuda:2,cuda:1", "pipeline"},
                                         {*state, "cuda:1,cpu", .onload = "post"},
                                         {*state, "cuda:1,cuda:2,cpu", .onload = "own-rate"}};
    for (int index = 0; index < COUNT_OF(engines); index++) {
        begin(mixed);
        plait_engine *engine = start_engine(engines[index]);
        for (int number = 0; number < 4; number++)
            draw(engine, (plait_frame_desc){.pipelined = true, .budget_ms = number < 2 ? 0.0 : PATIENT_MS}, number);
        plait_engine_destroy(engine);
        assert_clean_end();
        assert_false(mock_cuda_has_started(0));
    }
}

static void test_foreign_code_keeps_the_rules(void **state)
{
    (void)state;
    static const char *const lists[] = {"cuda:0,cuda:1", "cuda:2/2,cuda:1", "cpu,cuda:1"};
    plait_scene *scene = scene_of_foreign_code();
    for (int index = 0; index < COUNT_OF(lists); index++) {
        begin(mixed);
        draw_every_way((plait_engine_desc){scene, lists[index], "even", .tuning = PLAIT_NEVER_PACK});
    }
    plait_scene_destroy(scene);
}

typedef struct probed_ball {
    synthetic ball;
    plait_probe probe;
} probed_ball;

static plait_probe *find_probe(const plait_element *element)
{
    return &((probed_ball *)element->asset)->probe;
}

static void test_a_probe_sees_renderers_that_the_display_cannot_run(void **state)
{
    (void)state;
    for (int index = 0; index < 2; index++) {
        plait_error error;
        synthetic other = {.flags = index ? PLAIT_RUNS_ON_CUDA : PLAIT_RUNS_ON_CPU};
        probed_ball lit = {0};
        plait_renderer probed = synthetic_renderer("lit", &lit.ball);
        probed.probe = find_probe;
        plait_scene *scene = empty_scene();
        assert_ok(plait_scene_add_renderer(scene, &probed, &error), error);
        add_ball(scene, "lit", &lit.ball, 0.0f, 0.0f, 0.0f, 0.5f);
        add_ball(scene, "other", &other, 0.0f, 0.0f, -2.0f, 1.0f);
        begin(mixed);
        plait_engine *engine =
            start_engine((plait_engine_desc){scene, index ? "cpu,cuda:1" : "cuda:1,cpu", .tuning = PLAIT_NEVER_PACK});
        draw(engine, (plait_frame_desc){0}, 0);
        assert_true(lit.probe.taken);
        plait_engine_destroy(engine);
        plait_scene_destroy(scene);
        assert_clean_end();
        assert_false(mock_cuda_has_started(0));
    }
}

/* Returns how the second device's layers travelled. */
static const char *check_painting(const char *devices)
{
    plait_scene *scene = painted_scene();
    plait_engine *engine =
        start_engine((plait_engine_desc){scene, devices, "even", .notes = notes, .tuning = PLAIT_NEVER_PACK});
    plait_frame frame;
    for (int number = 0; number < 3; number++) {
        frame = draw(engine, (plait_frame_desc){0}, number);
        assert_painted(&frame, number);
    }
    const char *link = frame.device_count > 1 ? frame.devices[1].link : "";
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
    assert_clean_end();
    return link;
}

static void test_pixels_cross_each_kind_of_link(void **state)
{
    (void)state;
    static const char *const links[][2] = {{"cuda:0,cuda:1,cuda:2", "peer"},
                                           {"cuda:1,cuda:0", "host"},
                                           {"cuda:0/2,cuda:1/2", "host"},
                                           {"cuda:2,cpu", "host"}};
    for (int index = 0; index < COUNT_OF(links); index++) {
        begin(mixed);
        assert_string_equal(check_painting(links[index][0]), links[index][1]);
        assert_string_equal(noted, "");
    }
}

static void test_links_are_tested_and_fall_back(void **state)
{
    plait_error error;
    begin((mock_gpu[]){{90, 132}, {90, 132, 1, .damages_peer_copies = true}, {0}});
    assert_string_equal(check_painting("cuda:0,cuda:1"), "host");
    assert_contains(noted, "peer copies from cuda:1 to cuda:0 don't work");

    begin((mock_gpu[]){{90, 132, .damages_fetches = true}, {90, 132, 1, .damages_peer_copies = true}, {0}});
    assert_null(plait_engine_create(&(plait_engine_desc){*state, "cuda:0,cuda:1"}, &error));
    assert_contains(error.message, "a test pattern arrived damaged");
    assert_clean_end();
}

static void test_a_layer_that_grows_needs_no_more_memory(void **state)
{
    (void)state;
    static const char *const lists[] = {"cuda:0,cuda:1", "cuda:1,cuda:0", "cuda:2,cpu"};
    for (int index = 0; index < 2 * COUNT_OF(lists); index++) {
        plait_error error;
        synthetic ball = {0};
        plait_scene *scene = empty_scene();
        int element = add_ball(scene, "ball", &ball, 0.0f, 0.0f, 0.0f, 0.1f);
        begin(mixed);
        plait_engine *engine =
            start_engine((plait_engine_desc){scene, lists[index / 2], "even", .notes = notes,
                                             .tuning = index % 2 ? PLAIT_ALWAYS_PACK : PLAIT_NEVER_PACK});
        plait_frame small;
        for (int number = 0; number < 4; number++)
            small = draw(engine, (plait_frame_desc){0}, number);
        mock_cuda_refuse(0, INT_MAX);
        assert_ok(plait_scene_place(scene, element, &(plait_placement){.scale = {5.0f, 5.0f, 5.0f}}, &error), error);
        plait_frame large = draw(engine, (plait_frame_desc){0}, 4);
        /* The mock packs nothing. */
        assert_true(index % 2 || (small.wire_bytes > 0 && large.wire_bytes > 4 * small.wire_bytes));
        assert_int_equal(mock_cuda_refuse(0, 0), 0);
        plait_engine_destroy(engine);
        plait_scene_destroy(scene);
        assert_clean_end();
    }
}

static void test_auto_passes_over_gpus_that_the_build_cannot_use(void **state)
{
    plait_error error;
    begin((mock_gpu[]){{75, 40}, {86, 82, .lacks_kernels = true}, {90, 132}, {0}});
    assert_null(plait_engine_create(&(plait_engine_desc){*state, "cuda:1"}, &error));
    assert_contains(error.message, "CMAKE_CUDA_ARCHITECTURES");
    assert_string_equal(check_painting("auto"), "");
    assert_contains(noted, "can't use cuda:0");
    assert_contains(noted, "can't use cuda:1");
}

static void test_work_leaves_a_gpu_that_fails(void **state)
{
    for (int live = 0; live < 2; live++) {
        const plait_frame_desc desc = {.budget_ms = live * PATIENT_MS};
        begin(peers);
        plait_engine *engine = start_engine((plait_engine_desc){*state, "cuda:0,cuda:1", "even", .notes = notes});
        draw(engine, desc, 0);
        mock_cuda_break_gpu(1);
        draw(engine, desc, 1);
        plait_frame frame = draw(engine, desc, 2);
        assert_true(frame.fresh && frame.devices[1].dropped);
        assert_contains(noted, "cuda:1 has failed");
        plait_engine_destroy(engine);
        assert_clean_end();
    }
}

/* Its last picture is needed alone, so the sender's thinned layers cross the link again. */
static void test_a_live_frame_goes_on_without_a_renderer(void **state)
{
    (void)state;
    for (int turn = 0; turn < 2; turn++) {
        synthetic settings[2] = {0};
        plait_scene *scene = empty_scene();
        add_ball(scene, "steady", &settings[0], 0.0f, 0.0f, 0.0f, 1.0f);
        add_ball(scene, "failing", &settings[1], 0.5f, 0.0f, 0.0f, 1.0f);
        begin(mixed);
        plait_engine *engine = start_engine(
            (plait_engine_desc){scene, turn ? "cuda:0,cuda:1" : "cuda:1,cuda:0", "even", .tuning = PLAIT_ALWAYS_PACK});
        for (int number = 0; number < 4; number++) {
            __atomic_store_n(&settings[1].fails, number > 0, __ATOMIC_SEQ_CST);
            assert_int_equal(draw(engine, (plait_frame_desc){.budget_ms = PATIENT_MS}, number).layers[1].slow,
                             number > 0);
        }
        plait_engine_destroy(engine);
        plait_scene_destroy(scene);
        assert_clean_end();
    }
}

/* Once with no context, and once with another GPU's. */
static const void *choose_context(const mock_gpu *gpus, int turn)
{
    begin(gpus);
    if (turn)
        cudaSetDevice(0);
    return mock_cuda_context();
}

static void test_the_headsets_hand_over_keeps_the_callers_context(void **state)
{
    (void)state;
    static char staged[2 * 8 * VIEW_SIZE * VIEW_SIZE];
    const handover_layout layout = {VIEW_SIZE, VIEW_SIZE, 2, .depth_bytes = 4};
    plait_error error;
    plait_scene *scene = painted_scene();
    for (int turn = 0; turn < 4; turn++) {
        const void *context = choose_context(mixed, turn % 2);
        plait_engine *engine = start_engine((plait_engine_desc){scene, turn < 2 ? "cuda:1" : "cuda:1/2"});
        plait_frame frame = draw(engine, (plait_frame_desc){0}, 0);
        assert_true(plait_handover_is_local(&frame, (uint8_t[16]){2}));
        handover *both[] = {plait_handover_import(&frame, open("/dev/null", O_RDONLY), sizeof staged,
                                                  open("/dev/null", O_RDONLY), &error),
                            plait_handover_wrap(staged, &error)};
        for (int index = 0; index < 2; index++)
            assert_ok(both[index] && plait_handover_write(both[index], &frame, &layout, 0.1f, &error), error);
        assert_ptr_equal(mock_cuda_context(), context);
        plait_engine_destroy(engine);
        plait_handover_destroy(both[0]);
        plait_handover_destroy(both[1]);
        assert_ptr_equal(mock_cuda_context(), context);
        assert_string_equal(mock_cuda_end(), "");
    }
    plait_scene_destroy(scene);
}

static void test_splats_from_one_gpu_reach_the_others(void **state)
{
    (void)state;
    /* Floats of 0.75, so that the splats' bounds are in view. */
    const mock_gpu gpus[] = {{90, 132}, {86, 82}, {89, 128, .fresh_byte = 0x3f}, {0}};
    for (int turn = 0; turn < 2; turn++) {
        plait_error error;
        device_list owner;
        const void *context = choose_context(gpus, turn);
        assert_ok(device_list_open("cuda:2", NULL, &owner, &error), error);
        device_buffer memory = {.owner = owner.items[0]};
        plait_scene *scene = empty_scene();
        plait_splats *splats = plait_splats_create(&error);
        assert_ok(buffer_reserve(&memory, 4096, &error) && plait_scene_add_splats(scene, "live", splats, &error) &&
                      plait_scene_add(scene, &(plait_element_desc){.renderer = "live"}, &error) == 0,
                  error);
        plait_engine *engine = start_engine((plait_engine_desc){scene, "cuda:1,cpu", "even"});
        for (int number = 0; number < 3; number++) {
            plait_splat_tensors tensors = splats_in(memory.memory, 2);
            assert_ok(plait_splats_update(splats, &tensors, &error), error);
            plait_frame frame = draw(engine, (plait_frame_desc){0}, number);
            assert_true(frame.devices[0].busy_ms > 0.0 && frame.devices[1].busy_ms > 0.0);
        }
        plait_engine_destroy(engine);
        plait_scene_destroy(scene);
        plait_splats_destroy(splats);
        buffer_release(&memory);
        device_list_close(&owner);
        assert_string_equal(mock_cuda_end(), "");
        assert_ptr_equal(mock_cuda_context(), context);
        assert_int_equal(mock_cuda_has_started(0), turn);
    }
}

static const plait_engine_desc hungry_engines[] = {
    {NULL, "cuda:0,cuda:1", "even", .notes = {keep_note}, .tuning = PLAIT_ALWAYS_PACK},
    {NULL, "cuda:1,cuda:0", "pipeline", .notes = {keep_note}, .tuning = PLAIT_ALWAYS_PACK},
    {NULL, "cuda:2/2,cpu", .notes = {keep_note}, .onload = "post"},
};

/* Ends the refusals, and returns whether there were any. A live frame, or a link that has another way, only notes one.
 * The display takes over from a pipeline's helper without a word. */
static bool check_refusals(const plait_engine_desc *desc, bool done, const plait_error *error)
{
    bool was_refused = mock_cuda_refuse(0, 0) > 0;
    bool must_tell = was_refused && desc->split && strcmp(desc->split, "even") == 0;
    const char *told = done ? noted : error->message;
    if ((!done || must_tell) && !(strstr(told, "out of") && strstr(told, "memory")))
        fail_msg("memory was refused, and plait said \"%s\"", told);
    noted[0] = '\0';
    return was_refused;
}

static void test_an_engine_outlives_each_lack_of_memory(void **state)
{
    plait_scene *foreign = scene_of_foreign_code();
    for (int index = 0; index <= COUNT_OF(hungry_engines); index++) {
        plait_error error;
        plait_frame frame;
        plait_engine *engine = NULL;
        plait_engine_desc desc = hungry_engines[index % COUNT_OF(hungry_engines)];
        desc.scene = index < COUNT_OF(hungry_engines) ? *state : foreign;
        begin(mixed);
        int refusal_count = 0;
        for (int number = 0; number < 4;) {
            mock_cuda_refuse(MOCK_KNOWN_CALLERS, 1);
            bool done = engine
                            ? try_frame(engine, (plait_frame_desc){.foveation = 0.2f * number}, number, &frame, &error)
                            : (engine = plait_engine_create(&desc, &error)) != NULL;
            refusal_count += check_refusals(&desc, done, &error);
            number += done;
        }
        assert_true(refusal_count > 20);
        plait_engine_destroy(engine);
        assert_clean_end();
    }
    plait_scene_destroy(foreign);
}

/* Returns whether it needed more than was granted. */
static bool starve(plait_engine_desc desc, plait_frame_desc frame_desc, int granted)
{
    plait_error error;
    plait_frame frame;
    begin(mixed);
    mock_cuda_refuse(granted, INT_MAX);
    plait_engine *engine = plait_engine_create(&desc, &error);
    bool done = engine != NULL;
    for (int number = 0; done && number < 2; number++)
        done = try_frame(engine, frame_desc, number, &frame, &error);
    plait_engine_destroy(engine);
    assert_clean_end();
    return check_refusals(&desc, done, &error);
}

static void test_an_engine_ends_cleanly_wherever_memory_runs_out(void **state)
{
    /* Every request in turn takes minutes. */
    const int step = getenv("PLAIT_TEST_EVERY_REQUEST") ? 1 : 97;
    for (int variant = 0; variant < 2 * COUNT_OF(hungry_engines); variant++) {
        plait_engine_desc desc = hungry_engines[variant / 2];
        desc.scene = *state;
        int granted = variant * step / (2 * COUNT_OF(hungry_engines));
        while (starve(desc, (plait_frame_desc){.budget_ms = variant % 2 * PATIENT_MS}, granted))
            granted += step;
        assert_true(granted > 100);
    }
}

static void test_the_mock_sees_mistakes(void **state)
{
    (void)state;
    static const char *const complaints[] = {"a block of memory on GPU 1 has leaked", "GPU 0 is current",
                                             "without peer access", "memory that is freed", "different contexts"};
    for (int mistake = 0; mistake < COUNT_OF(complaints); mistake++) {
        cudaStream_t streams[2];
        cudaEvent_t event;
        synthetic_work work = {.target.image.rect = {0, 0, 8, 8}};
        begin(peers);
        for (int gpu = 0; gpu < 2; gpu++) {
            cudaSetDevice(gpu);
            cudaStreamCreateWithFlags(&streams[gpu], cudaStreamNonBlocking);
        }
        cudaMalloc(&work.target.image.color, 256);
        cudaEventCreate(&event);
        cudaSetDevice(0);
        if (mistake != 2)
            cudaDeviceEnablePeerAccess(1, 0);
        synthetic_launch(&work, streams[mistake == 1]);
        cudaEventRecord(event, streams[mistake != 4]);
        if (mistake != 3)
            cudaStreamSynchronize(streams[0]);
        cudaFree(mistake == 0 ? NULL : work.target.image.color);
        cudaDeviceSynchronize();
        cudaEventDestroy(event);
        cudaStreamDestroy(streams[0]);
        cudaStreamDestroy(streams[1]);
        assert_contains(mock_cuda_end(), complaints[mistake]);
    }
}

static int make_scene(void **state)
{
    *state = scene_of_every_renderer(VIEW_SIZE, VIEW_SIZE);
    return 0;
}

static int free_scene(void **state)
{
    plait_scene_destroy(*state);
    return 0;
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_mock_sees_mistakes),
        cmocka_unit_test(test_every_renderer_keeps_the_rules_under_every_split),
        cmocka_unit_test(test_the_tour_launches_every_kernel_on_each_generation),
        cmocka_unit_test(test_gpus_that_are_not_listed_are_left_alone),
        cmocka_unit_test(test_foreign_code_keeps_the_rules),
        cmocka_unit_test(test_a_probe_sees_renderers_that_the_display_cannot_run),
        cmocka_unit_test(test_pixels_cross_each_kind_of_link),
        cmocka_unit_test(test_links_are_tested_and_fall_back),
        cmocka_unit_test(test_a_layer_that_grows_needs_no_more_memory),
        cmocka_unit_test(test_auto_passes_over_gpus_that_the_build_cannot_use),
        cmocka_unit_test(test_work_leaves_a_gpu_that_fails),
        cmocka_unit_test(test_a_live_frame_goes_on_without_a_renderer),
        cmocka_unit_test(test_the_headsets_hand_over_keeps_the_callers_context),
        cmocka_unit_test(test_splats_from_one_gpu_reach_the_others),
        cmocka_unit_test(test_an_engine_outlives_each_lack_of_memory),
        cmocka_unit_test(test_an_engine_ends_cleanly_wherever_memory_runs_out),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, make_scene, free_scene);
}
