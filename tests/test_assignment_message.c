/* What a child or a rank does with an assignment that is damaged, or is not meant for it. */
#include "support/test_scenes.h"

#include "engine/engine.h"
#include "engine/remote_child.h"
#include "scene/guest.h"
#include "serve/server.h"

enum {
    WIDTH = 5 * PLAIT_TILE,
    HEIGHT = 2 * PLAIT_ROW_GROUP,
};

enum {
    VOLUME, /* which is cut in its middle tile */
    PAIR,   /* which has a mask */
    PEBBLE,
};

typedef struct stage {
    synthetic renderers[3];
    plait_scene *scene;
    plait_engine *engine; /* lays the frame out */
    assignment work;
    replica assets;
    server drawing;
    message request;
    message answer;
} stage;

static void lay_out(stage *self)
{
    plait_error error;
    plait_view view;
    self->engine = start_engine((plait_engine_desc){self->scene, "cpu"});
    test_views(WIDTH, HEIGHT, 1, &view);
    assert_ok(plait_render(self->engine, &(plait_frame_desc){&view, 1}, &(plait_frame){0}, &error), error);
}

/* The server finds the scene's own assets, as if it had loaded them. */
static void stage_open(stage *self)
{
    plait_error error;
    *self = (stage){{{.flags = PLAIT_CUTS, .gives_counts = true}, {.flags = PLAIT_MERGES}}, empty_scene()};
    add_ball(self->scene, "volume", &self->renderers[VOLUME], 0, 0, 0, 4);
    add_ball(self->scene, "pair", &self->renderers[PAIR], -150, 0, -30, 1);
    add_ball(self->scene, "pair", &self->renderers[PAIR], 150, 0, -30, 1);
    add_ball(self->scene, "pebble", &self->renderers[PEBBLE], 0, 0, 0, 0.2f);
    lay_out(self);
    replica_init(&self->assets, self->scene);
    assert_true(array_append(&self->assets.assets, self->scene->assets.items, self->scene->assets.count, NULL));
    const device *cpu = self->engine->devices.items[0];
    self->drawing =
        (server){worker_create(&(worker_desc){cpu, .display = cpu, .always_sends = true}, &error), {&self->assets}};
    assert_ok(self->drawing.runner != NULL, error);
}

static void stage_close(stage *self)
{
    server_free(&self->drawing);
    replica_free(&self->assets);
    assignment_free(&self->work);
    message_free(&self->request);
    message_free(&self->answer);
    plait_engine_destroy(self->engine);
    plait_scene_destroy(self->scene);
}

/* Every layer, packed and thinned. */
static void assign(stage *self)
{
    plait_engine *engine = self->engine;
    const flight *drawn = engine->flights.items[0];
    assignment_begin(&self->work, &drawn->views);
    self->work.packs = self->work.wants_counts = true;
    for (const plan_part *part = drawn->parts.items; part < drawn->parts.items + drawn->parts.count; part++) {
        layer_job next = engine_layer_job(engine, drawn, part, (plan_job){.views = 1, .end_group = part->end_group});
        assert_true(assignment_add(&self->work, self->scene, &engine->layouts[SET_FULL], next, NULL));
    }
    assert_true(count_layers(&engine->layouts[SET_FULL], &engine->setup, &self->work.layer_counts, NULL));
}

static void write_request(stage *self)
{
    message_begin(&self->request, MESSAGE_DRAW);
    assignment_write(&self->request, &self->work, &(const plait_environment *){NULL});
}

/* The seal is not looked at, as if the sender had made the mistake. */
static bool is_drawn(stage *self)
{
    message_open(&self->request);
    server_draw(&self->drawing, &self->request, &self->drawing.runner->slots[0], &self->answer);
    message_open(&self->answer);
    return message_read_outcome(&self->answer, NULL);
}

#define assert_refused(self, change)                                                                                   \
    (assign(self), (change), write_request(self), is_drawn(self) ? fail_test(#change) : (void)0)

static void fail_test(const char *change)
{
    fail_msg("it was drawn after %s", change);
}

static void numbers_that_lead_out_of_bounds_are_refused(void **state)
{
    (void)state;
    stage self;
    stage_open(&self);
    assign(&self);
    write_request(&self);
    assert_true(is_drawn(&self));
    assignment *work = &self.work;
    frame_setup *setup = &work->views.setups[SET_FULL];
    layer_job *tasks = work->tasks.items;
    task_view *volume = &tasks[VOLUME].views[0];
    task_view *pair = &tasks[PAIR].views[0];
    assert_true(volume->cut_rect.width == PLAIT_TILE && pair->first_mask != NO_LIST);

    assert_refused(&self, setup->view_count = PLAIT_MAX_VIEWS + 1);
    assert_refused(&self, setup->format = (plait_format)3);
    assert_refused(&self, setup->cameras[0].view.width -= 1);
    assert_refused(&self, work->tasks.count = 0);
    assert_refused(&self, work->layer_counts.count -= 1);
    assert_refused(&self, work->work_count -= 1);
    assert_refused(&self, work->cut_depths.items[0] = 1.0f);
    assert_refused(&self, work->areas.items[pair->first_area].x -= PLAIT_TILE);
    assert_refused(&self, array_push(&work->owners, ((row_owner){1, 2}), NULL));
    assert_refused(&self, tasks[VOLUME].set = SET_COUNT);
    assert_refused(&self, tasks[VOLUME].layer = -1);
    assert_refused(&self, tasks[VOLUME].into_frame = true);
    assert_refused(&self, tasks[VOLUME].has_stages = true);
    assert_refused(&self, tasks[VOLUME].views[1] = *volume);
    assert_refused(&self, volume->drawn.height -= 1);
    assert_refused(&self, volume->cut_rect.x = INT_MAX);
    assert_refused(&self, volume->first_cut += 1);
    assert_refused(&self, pair->first_mask += 1);
    assert_refused(&self, pair->first_area = SIZE_MAX);
    assert_refused(&self, work->sources.items[tasks[PAIR].first_element + 1].asset = work->sources.items[0].asset);

    /* The other end has loaded another build of the renderer. */
    plait_renderer *pebble = &self.scene->renderers.items[tasks[PEBBLE].source->renderer->index]->callbacks;
    assert_refused(&self, pebble->margin = 1);
    assert_refused(&self, pebble->flags = PLAIT_RUNS_ON_CUDA);
    stage_close(&self);
}

/* A stray access crashes this, or is found by ASan. */
static void any_word_may_be_wrong(void **state)
{
    (void)state;
    static const uint32_t awkward[] = {0, 1, 3, PLAIT_TILE, 70000, INT32_MAX, 1u << 31, UINT32_MAX};
    stage self;
    stage_open(&self);
    assign(&self);
    write_request(&self);
    int refused_count = 0;
    int drawn_count = 0;
    for (size_t place = 0; place < self.request.bytes.count; place += sizeof(uint32_t)) {
        uint32_t *word = (uint32_t *)(self.request.bytes.items + place);
        const uint32_t sound = *word;
        bool is_refused = false;
        /* Most words are matrices and padding, where anything goes, and two values show that. */
        for (int turn = COUNT_OF(awkward) - 1; turn >= (is_refused ? 0 : COUNT_OF(awkward) - 2); turn--) {
            *word = awkward[turn];
            is_refused |= !is_drawn(&self);
        }
        *word = sound;
        refused_count += is_refused;
        drawn_count += !is_refused;
    }
    assert_true(refused_count > 100 && drawn_count > 100 && is_drawn(&self));
    stage_close(&self);
}

static bool child_obeys(child *process, message *both, plait_error *error)
{
    assert_ok(child_ask(process, both, PATIENT_MS, NULL, error), *error);
    message_open(both);
    return message_read_outcome(both, error);
}

/* Here, one in the time, of which no value is wrong. */
static void a_child_refuses_a_message_with_one_bit_changed(void **state)
{
    (void)state;
    plait_error error;
    stage self = {.scene = empty_scene()};
    plait_element_desc particles = {.renderer = "particles", .options = "{\"count\": 10}"};
    assert_ok(plait_scene_add(self.scene, &particles, &error) == 0, error);
    lay_out(&self);
    assign(&self);
    replica_init(&self.assets, self.scene);
    message *both = &self.request;
    child *process = child_start(NULL, 0, &error);
    shared_block block = {self.engine->display};
    assert_ok(
        process && shared_block_reserve(&block, process->memory_files[0], 1, &error) &&
            child_load(process, asset_request_for(self.scene->assets.items[0]), both, NULL, &(asset_facts){0}, &error),
        error);
    message_begin(both, MESSAGE_OPEN);
    message_pass_release(both, NULL);
    PASS(both, ((child_device){PLAIT_DEVICE_CPU, 1}));
    assert_ok(child_obeys(process, both, &error), error);
    for (char flipped = 0; flipped < 2; flipped++) {
        message_begin(both, MESSAGE_DRAW);
        PASS(both, (int){0});
        PASS(both, block.offer);
        PASS(both, (child_frame){0});
        size_t time_place = both->cursor + offsetof(frame_setup, time);
        assignment_write(both, &self.work, &(const plait_environment *){NULL});
        both->bytes.items[time_place] ^= flipped;
        assert_int_equal(child_obeys(process, both, &error), !flipped);
    }
    assert_contains(error.message, "a message arrived damaged");
    child_end(process);
    shared_block_release(&block);
    stage_close(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_that_lead_out_of_bounds_are_refused),
        cmocka_unit_test(any_word_may_be_wrong),
        cmocka_unit_test(a_child_refuses_a_message_with_one_bit_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
