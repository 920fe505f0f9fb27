/* What the built-in renderers keep on a device is right, and goes with the asset. */
#include "support/ray_scenes.h"

#include "base/thread_pool.h"
#include "device/list_attach.h"
#include "renderers/mesh/mesh_frame.h"

/* A GPU as far as `attach` can tell, in host memory. */
typedef struct stand_in {
    plait_device public;
    int held_count;
    int calls_left; /* before one fails */
} stand_in;

static bool may_go_on(const plait_device *public, plait_error *error)
{
    return ((stand_in *)public)->calls_left-- != 0 || fail(error, "as planned");
}

static void *allocate_block(const plait_device *public, size_t bytes, plait_error *error)
{
    void *memory = may_go_on(public, error) ? allocate_bulk(bytes, 1, error) : NULL;
    ((stand_in *)public)->held_count += memory != NULL;
    return memory;
}

static void release_block(const plait_device *public, void *memory)
{
    ((stand_in *)public)->held_count -= memory != NULL;
    free(memory);
}

static bool upload_bytes(const plait_device *public, void *memory, const void *host, size_t bytes, plait_error *error)
{
    if (bytes > 0)
        memcpy(memory, host, bytes);
    return may_go_on(public, error);
}

static stand_in failing_after(int calls)
{
    return (stand_in){
        {.kind = PLAIT_DEVICE_CUDA, .allocate = allocate_block, .release = release_block, .upload = upload_bytes},
        .calls_left = calls};
}

static void lists_are_copied_to_aligned_places(void **state)
{
    (void)state;
    plait_error error;
    const char long_text[300] = {[299] = 'z'};
    const host_list given[] = {{NULL, 0}, {"abc", 3}, {long_text, sizeof long_text}, {"de", 2}};
    const size_t offsets[] = {0, 0, 256, 768};
    host_list lists[COUNT_OF(given)];
    memcpy(lists, given, sizeof given);
    stand_in gpu = failing_after(-1);
    char *block;
    assert_ok(lists_attach(&gpu.public, lists, COUNT_OF(lists), &block, &error), error);
    for (int index = 0; index < COUNT_OF(lists); index++) {
        assert_ptr_equal(lists[index].items, block + offsets[index]);
        assert_memory_equal(lists[index].items, given[index].items, given[index].bytes);
    }
    free(block);
}

/* Each `variant` is another asset. */
static int add_kind(plait_scene *scene, const char *renderer, int variant)
{
    plait_error error;
    test_path path;
    plait_element_desc desc = {.renderer = renderer};
    if (strcmp(renderer, "shape") == 0) {
        desc.options = variant ? "{\"shape\": \"fireflies\"}" : "{\"shape\": \"sky\"}";
    } else if (strcmp(renderer, "crowd") == 0) {
        desc.options = variant ? "{\"count\": 4}" : "{\"count\": 9, \"impostor_megabytes\": 1}";
    } else {
        path = soup_obj(variant ? "ball.obj" : "cube.obj", closed_soup(3, (float)variant), "Kd 1 0 0\nKe 0 0.2 0");
        desc.file = path.text;
    }
    int index = plait_scene_add(scene, &desc, &error);
    assert_ok(index >= 0, error);
    return index;
}

static void nothing_stays_on_a_gpu_whichever_call_fails(void **state)
{
    (void)state;
    static const char *const renderers[] = {"mesh", "raytrace", "shape"};
    for (int kind = 0; kind < COUNT_OF(renderers); kind++) {
        plait_scene *scene = empty_scene();
        int index = add_kind(scene, renderers[kind], 1);
        const scene_asset *asset = scene->elements.items[index].asset;
        const plait_renderer *renderer = &asset->renderer->callbacks;
        for (int calls = 0, done = false; !done; calls++) {
            plait_error error;
            stand_in gpu = failing_after(calls);
            void *attachment;
            done = renderer->attach(asset->loaded.data, &gpu.public, &attachment, &error);
            assert_int_equal(done, gpu.calls_left >= 0);
            assert_int_equal(done, gpu.held_count > 0);
            if (done)
                renderer->detach(&gpu.public, attachment);
            assert_int_equal(gpu.held_count, 0);
        }
        plait_scene_destroy(scene);
    }
}

/* Under the sanitizers, this also finds what is leaked, or read after it has gone. */
static void an_asset_leaves_no_trace_in_its_successor(void **state)
{
    const char *devices = device_under_test(state);
    static const char *const renderers[] = {"mesh", "raytrace", "shape", "crowd"};
    plait_view view;
    test_views(48, 48, 1, &view);
    const plait_frame_desc still = {&view, 1};
    for (int kind = 0; kind < COUNT_OF(renderers); kind++) {
        plait_error error;
        plait_frame frame;
        plait_scene *scene = empty_scene();
        plait_engine *engine = start_engine((plait_engine_desc){scene, devices});
        int index = add_kind(scene, renderers[kind], 0);
        assert_ok(plait_render(engine, &still, &frame, &error), error);
        test_picture first = frame_picture(&frame);
        assert_ok(plait_scene_remove(scene, index, &error), error);
        assert_ok(plait_render(engine, &still, &frame, &error), error);
        add_kind(scene, renderers[kind], 1);
        assert_ok(plait_render(engine, &still, &frame, &error), error);
        test_picture reused = frame_picture(&frame);
        plait_engine_destroy(engine);
        test_picture fresh = render_picture((plait_engine_desc){scene, devices}, still, 1);
        assert_near(largest_difference(reused, fresh), 0.0, 1.01 / 255.0);
        assert_true(largest_difference(first, fresh) > 0.1);
        free(first.pixels);
        free(reused.pixels);
        free(fresh.pixels);
        plait_scene_destroy(scene);
    }
}

/* What is allocated after a failure may lie where the lost memory did, so that no pointer in a draw changes. */
static void *allocate_in_one_place(const plait_device *public, size_t bytes, plait_error *error)
{
    static _Alignas(256) char place[4096];
    assert_in_range(bytes, 1, sizeof place);
    return may_go_on(public, error) ? memset(place, 0xff, sizeof place) : NULL;
}

static void keep_block(const plait_device *public, void *memory)
{
    (void)public, (void)memory;
}

static void vertices_are_deformed_again_after_memory_ran_out(void **state)
{
    (void)state;
    plait_error error;
    const test_path path =
        soup_file("morphed.glb",
                  "'nodes':[{'mesh':0}],'meshes':[{'weights':[0.5],'primitives':[{'attributes':{'POSITION':0},"
                  "'targets':[{'POSITION':0}]}]}]",
                  square_soup(), NULL);
    plait_scene *scene = mesh_scene(path, "{}");
    stand_in cpu = failing_after(-1);
    cpu.public.kind = PLAIT_DEVICE_CPU;
    cpu.public.threads = &one_thread;
    plait_element twins[2] = {scene->elements.items->public};
    assert_ok(mesh_attach(twins->asset, &cpu.public, &twins->attachment, &error), error);
    twins[1] = twins[0];
    plait_job job = {.device = &cpu.public, .elements = twins, .element_count = 1};
    mesh_draws draws = {0};
    /* The lists get blocks of their own. */
    assert_ok(scratch_reserve(&draws.device_list, &cpu.public, 4096, &error) &&
                  scratch_reserve(&draws.cluster_draws, &cpu.public, 4096, &error),
              error);
    cpu.public.allocate = allocate_in_one_place;
    cpu.public.release = keep_block;
    for (int turn = 0; turn < 3; turn++) {
        job.element_count = turn == 1 ? 2 : 1;
        cpu.calls_left = turn == 1 ? 0 : -1;
        assert_int_equal(mesh_draws_prepare(&draws, &job, &mesh_cpu_backend, &error), turn != 1);
        assert_true(turn == 1 || fabsf(draws.list.items->positions->xyz[0]) == 1.5f);
    }
    draws.motion.memory = NULL;
    cpu.public.release = release_block;
    mesh_draws_free(&draws, &cpu.public);
    mesh_detach(&cpu.public, twins->attachment);
    plait_scene_destroy(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_copied_to_aligned_places),
        cmocka_unit_test(nothing_stays_on_a_gpu_whichever_call_fails),
        DEVICE_TESTS(an_asset_leaves_no_trace_in_its_successor),
        cmocka_unit_test(vertices_are_deformed_again_after_memory_ran_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
