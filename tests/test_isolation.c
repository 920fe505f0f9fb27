/* Renderers in child processes, in live frames. Each wait is for a state, so nothing depends on the machine's speed. */
#include "support/test_scenes.h"

#include "base/own_library.h"
#include "engine/engine.h"
#include "engine/result_message.h"
#include "synthetic/children.h"

#define PATIENT_SECONDS (float)(PATIENT_MS / 1e3)

enum {
    CPU_FAULTS = IS_SANITIZED ? 12 : 100,
    GPU_FAULTS = 6, /* each costs a new CUDA context */
};

typedef struct stage {
    synthetic room;
    plait_scene *scene;
    plait_engine *engine;
    plait_view view;
    plait_frame frame;
    int note_count;
    test_picture wanted; /* or no pixels, until the ball has been shown */
} stage;

static void count_note(void *user, const char *text)
{
    ((stage *)user)->note_count += strstr(text, "its process") != NULL;
}

static void stage_open(stage *self, const char *devices, bool isolated)
{
    plait_error error;
    *self = (stage){.scene = plait_scene_create(&(plait_scene_desc){.plugins = true}, &error)};
    /* Clear of the ball: where depths are equal, a late frame may order the layers otherwise. */
    add_ball(self->scene, "room", &self->room, 0, 0, -3, 2);
    char *plugin = path_beside_library(devices[1] == 'u' ? "plugins/ball_cuda.so" : "plugins/ball.so", &error);
    plait_element_desc ball = {.renderer = plugin, .process = isolated, .timeout = isolated ? PATIENT_SECONDS : 0.0f};
    assert_ok(plait_scene_add(self->scene, &ball, &error) >= 0, error);
    free(plugin);
    /* On a busy machine the governor would lower the resolution. */
    for (int index = 0; index < 2; index++)
        self->scene->elements.items[index].locked_quality = 1.0f;
    self->engine = start_engine((plait_engine_desc){self->scene, devices, .notes = {count_note, self}});
    test_views(96, 64, 1, &self->view);
}

static void stage_close(stage *self)
{
    plait_engine_destroy(self->engine);
    plait_scene_destroy(self->scene);
    free(self->wanted.pixels);
}

/* Whatever has happened to the child, the frame comes, and shows the ball where it is. */
static void step(stage *self, double budget_ms)
{
    plait_error error;
    plait_frame_desc desc = {&self->view, 1, .quality = 1.0f, .budget_ms = budget_ms};
    assert_ok(plait_render(self->engine, &desc, &self->frame, &error), error);
    test_picture got = frame_picture(&self->frame);
    if (self->wanted.pixels)
        assert_near(largest_difference(got, self->wanted), 0.0, 1.01 / 255.0);
    free(got.pixels);
}

static bool is_healthy(const stage *self)
{
    return !self->frame.late && !self->frame.layers[1].slow && !self->frame.layers[0].slow;
}

static void step_until_healthy(stage *self)
{
    step_until(step(self, PATIENT_MS), is_healthy(self));
}

static test_picture picture_without_isolation(const char *devices)
{
    stage plain;
    plait_error error;
    stage_open(&plain, devices, false);
    assert_ok(plait_render(plain.engine, &(plait_frame_desc){&plain.view, 1}, &plain.frame, &error), error);
    test_picture wanted = frame_picture(&plain.frame);
    stage_close(&plain);
    return wanted;
}

static void a_child_that_crashes_hangs_or_is_killed_costs_no_frame_and_leaks_nothing(void **state)
{
    const char *devices = device_under_test(state);
    test_picture wanted = picture_without_isolation(devices);
    int descriptors_before = count_descriptors();
    stage self;
    stage_open(&self, devices, true);
    scene_layer *ball = self.scene->layers.items[1];
    step_until_healthy(&self);
    self.wanted = wanted;
    int fault_count = devices[1] == 'u' ? GPU_FAULTS : CPU_FAULTS;
    for (int fault = 0; fault < fault_count; fault++) {
        int note_count = self.note_count;
        /* Only a child that has been stopped is given little time, so a sound one can't overrun it. */
        ball->timeout = harmful_signal(fault) == SIGSTOP ? 0.1f : PATIENT_SECONDS;
        assert_in_range(signal_children(harmful_signal(fault)), 0, 1);
        step_until(step(&self, HASTY_MS), self.note_count > note_count);
        ball->timeout = PATIENT_SECONDS;
        step_until_healthy(&self);
        assert_in_range(count_shared_blocks(), 0, SLOT_COUNT);
    }
    stage_close(&self);
    assert_int_equal(signal_children(0), 0);
    assert_int_equal(count_shared_blocks(), 0);
    assert_int_equal(count_descriptors(), descriptors_before);
}

static void restarts_back_off_while_a_child_keeps_dying(void **state)
{
    (void)state;
    stage self;
    stage_open(&self, "cpu", true);
    step_until_healthy(&self);
    setenv("BALL_FAULT", "one that it does not know", 1);
    signal_children(SIGKILL);
    uint64_t update_count = self.frame.layers[1].update_count;
    step_until(step(&self, PATIENT_MS), self.engine->layers.items[1].retry_wait_ms >= 400.0 &&
                                            strstr(self.frame.layers[1].failure, "died of signal 6"));
    assert_int_equal(self.frame.layers[1].update_count, update_count);
    /* A worker that starts a child reads the environment. */
    plait_engine_finish(self.engine);
    unsetenv("BALL_FAULT");
    step_until_healthy(&self);
    stage_close(&self);
}

static void each_device_gets_a_child_and_a_hung_one_is_not_waited_for_at_the_end(void **state)
{
    (void)state;
    stage self;
    stage_open(&self, "cpu/3", true);
    step_until(step(&self, PATIENT_MS),
               signal_children(0) == 3 && is_healthy(&self) && self.engine->errands.count == 0);
    assert_int_equal(self.frame.device_count, 6);
    assert_string_equal(self.frame.devices[5].name, "cpu.2#1");
    signal_children(SIGSTOP);
    step(&self, HASTY_MS);
    double start_ms = clock_ms();
    stage_close(&self);
    assert_true(clock_ms() - start_ms < 0.5 * PATIENT_MS);
    assert_int_equal(signal_children(0), 0);
}

/* Its child draws floats first, and has no room for those of a layer that goes straight into a GPU's frame. */
static void a_childs_converted_layer_is_not_drawn_into_the_frame(void **state)
{
    const char *devices = device_under_test(state);
    stage self;
    plait_error error;
    setenv("BALL_FLAGS", "128", 1);
    _Static_assert(PLAIT_STRAIGHT_ALPHA == 128, "that is the flag");
    test_picture wanted = picture_without_isolation(devices);
    stage_open(&self, devices, true);
    /* Without the room, the ball is the largest layer. */
    assert_ok(plait_scene_show(self.scene, 0, false, &error), error);
    step(&self, 0.0);
    assignment offered = {0};
    layer_job job = self.engine->main_workers[1]->work->tasks.items[0];
    job.into_frame = true;
    assignment_begin(&offered, &self.engine->flights.items[0]->views);
    assert_ok(assignment_add(&offered, self.scene, &self.engine->layouts[SET_FULL], job, &error), error);
    assert_false(offered.tasks.items[0].into_frame);
    assignment_free(&offered);

    assert_ok(plait_scene_show(self.scene, 0, true, &error), error);
    self.wanted = wanted;
    step(&self, 0.0);
    stage_close(&self);
    unsetenv("BALL_FLAGS");
}

/* The child's answer is as little to be trusted as its renderer. Whatever is taken from it is then composited. */
static void a_damaged_answer_is_refused_or_stays_inside_the_shared_memory(void **state)
{
    (void)state;
    stage self;
    plait_error error;
    stage_open(&self, "cpu", true);
    assert_ok(plait_render(self.engine, &(plait_frame_desc){&self.view, 1}, &self.frame, &error), error);
    worker *runner = self.engine->main_workers[1];
    assignment *work = runner->work;
    result_frame frame = {0.0, work->sent.mailbox.memory, assignment_sent_bytes(work)};
    message sound = {0};
    result_write(&sound, work, frame);
    message damaged = {.bytes = {allocate(sound.bytes.count, 1, NULL)}};
    uint64_t seed = 13;
    int refused_count = 0;
    for (int round = 0; round < 20000; round++) {
        memcpy(damaged.bytes.items, sound.bytes.items, damaged.bytes.count = sound.bytes.count);
        size_t tail = 256;
        damaged.bytes.items[damaged.bytes.count - 1 - random_bits(&seed) % tail] = (char)random_bits(&seed);
        damaged.bytes.count -= round % 16 ? 0 : random_bits(&seed) % damaged.bytes.count;
        message_open(&damaged);
        if (!result_read(&damaged, runner, frame, &error)) {
            refused_count++;
            continue;
        }
        for (const layer_piece *piece = work->pieces.items; piece < work->pieces.items + work->pieces.count; piece++) {
            const char *first = piece->parcel ? (const char *)piece->parcel : piece->image.color;
            size_t bytes =
                piece->parcel ? 4 * (size_t)piece->parcel_words : image_bytes(piece->image.rect, piece->image.format);
            assert_true(first >= frame.memory && first + bytes <= frame.memory + frame.bytes);
            assert_true(rect_equals(rect_intersect(piece->place.rect, (plait_rect){0, 0, 96, 64}), piece->place.rect));
        }
    }
    assert_in_range(refused_count, 2000, 19000);
    message_free(&sound);
    message_free(&damaged);
    stage_close(&self);
}

int main(void)
{
    /* A child that is sent a signal on purpose has nothing to report. */
    setenv("ASAN_OPTIONS", "handle_segv=0", 1);
    const struct CMUnitTest tests[] = {
        DEVICE_TESTS(a_child_that_crashes_hangs_or_is_killed_costs_no_frame_and_leaks_nothing),
        cmocka_unit_test(restarts_back_off_while_a_child_keeps_dying),
        cmocka_unit_test(each_device_gets_a_child_and_a_hung_one_is_not_waited_for_at_the_end),
        DEVICE_TESTS(a_childs_converted_layer_is_not_drawn_into_the_frame),
        cmocka_unit_test(a_damaged_answer_is_refused_or_stays_inside_the_shared_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
