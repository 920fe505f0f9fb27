/* What leaves a scene is unloaded everywhere. Under mpirun, the other ranks are among the devices. */
#include "support/test_scenes.h"

#include "base/own_library.h"
#include "engine/engine.h"
#include "synthetic/children.h"

#include <fcntl.h>
#include <glob.h>
#include <plait/cluster.h>
#include <sys/file.h>

enum {
    CHANGES = 12
};

static plait_cluster *cluster;

typedef struct stage {
    plait_scene *scene;
    plait_engine *engine;
    plait_element_desc sheet;
    double budget_ms;
    float shade; /* of the last frame, if all of it has one */
} stage;

static stage stage_open(bool isolated, double budget_ms)
{
    plait_error error;
    stage self = {plait_scene_create(&(plait_scene_desc){.plugins = true}, &error), .budget_ms = budget_ms};
    self.sheet =
        (plait_element_desc){.renderer = path_beside_library("plugins/ledger.so", &error), .process = isolated};
    self.engine = start_engine(
        (plait_engine_desc){self.scene, "cpu/2", "even", .cluster = cluster, .rank_timeout = PATIENT_MS / 1e3});
    return self;
}

static void stage_close(const stage *self)
{
    plait_engine_destroy(self->engine);
    plait_scene_destroy(self->scene);
    free((char *)self->sheet.renderer);
}

static int add_sheet(const stage *self, const char *name, uint8_t shade)
{
    plait_error error;
    /* The size changes too, since a file's time may be coarse. */
    uint8_t bytes[256] = {shade};
    test_path path = scratch_file(name, bytes, (size_t)shade + 1);
    plait_element_desc desc = self->sheet;
    desc.file = path.text;
    int index = plait_scene_add(self->scene, &desc, &error);
    assert_ok(index >= 0, error);
    return index;
}

static void step(stage *self)
{
    plait_error error;
    plait_view view;
    plait_frame frame;
    test_views(32, 128, 1, &view);
    plait_frame_desc desc = {&view, 1, .quality = 1.0f, .budget_ms = self->budget_ms};
    assert_ok(plait_render(self->engine, &desc, &frame, &error), error);
    test_picture got = frame_picture(&frame);
    self->shade = roundf(255.0f * got.pixels[0].red);
    for (int index = 0; index < got.width * got.height; index++)
        self->shade = got.pixels[index].red == got.pixels[0].red ? self->shade : NAN;
    free(got.pixels);
}

/* In all processes. A child that is slow to end is killed and leaves its marker, but not the lock on it. */
static size_t loaded_count(const char *pattern)
{
    glob_t found;
    glob(scratch_path(pattern).text, 0, NULL, &found);
    size_t count = 0;
    for (size_t index = 0; index < found.gl_pathc; index++) {
        int marker = open(found.gl_pathv[index], O_RDONLY | O_CLOEXEC);
        if (marker < 0)
            continue;
        count += flock(marker, LOCK_SH | LOCK_NB) != 0;
        close(marker);
    }
    globfree(&found);
    return count;
}

static void files_that_come_and_go_show_and_are_unloaded(void **state)
{
    (void)state;
    plait_error error;
    for (int way = 0; way < 4; way++) {
        stage self = stage_open(way % 2, way / 2 ? PATIENT_MS : 0.0);
        int index = -1;
        for (int turn = 1; turn <= CHANGES; turn++) {
            assert_ok(index < 0 || plait_scene_remove(self.scene, index, &error), error);
            index = add_sheet(&self, turn % 4 < 2 ? "one" : "other", (uint8_t)(turn + 20 * way));
            assert_int_equal(index, 0);
            step_until(step(&self), self.shade == (float)(turn + 20 * way));
            step_until(step(&self), loaded_count(turn % 4 < 2 ? "other.*" : "one.*") == 0);
        }
        assert_true(loaded_count("*.*") > 0);
        assert_in_range(self.scene->assets.count, 1, CHANGES / 2);
        assert_ok(plait_scene_remove(self.scene, index, &error), error);
        step_until(step(&self), self.shade == 0.0f && loaded_count("*.*") == 0 && signal_children(0) == 0);
        stage_close(&self);
    }
}

static void a_file_stays_loaded_while_any_element_has_it(void **state)
{
    (void)state;
    plait_error error;
    stage self = stage_open(false, 0.0);
    test_path path = scratch_file("shared", "\x40", 1);
    self.sheet.file = path.text;
    assert_ok(plait_scene_add(self.scene, &self.sheet, &error) == 0, error);
    step(&self);
    const scene_asset *asset = self.scene->elements.items[0].asset;
    uint64_t number = asset->number;
    assert_ok(plait_scene_add(self.scene, &self.sheet, &error) == 1 && plait_scene_remove(self.scene, 0, &error),
              error);
    step(&self);
    assert_near(self.shade, 0x40, 0.0);
    assert_true(self.scene->elements.items[1].asset == asset && asset->number == number);

    /* Nor is it loaded again if it comes back while a device still holds it. */
    asset_hold(asset);
    assert_ok(plait_scene_remove(self.scene, 1, &error), error);
    assert_true(asset->life.retired);
    assert_ok(plait_scene_add(self.scene, &self.sheet, &error) == 1, error);
    asset_let_go(asset);
    step(&self);
    assert_near(self.shade, 0x40, 0.0);
    assert_true(self.scene->elements.items[1].asset == asset && asset->number == number);
    stage_close(&self);
}

static void a_hung_job_keeps_its_asset_until_it_returns(void **state)
{
    (void)state;
    plait_error error;
    synthetic actor = {.hangs = 1};
    stage self = stage_open(false, HASTY_MS);
    int index = add_ball(self.scene, "actor", &actor, 0, 0, 1, 0.5f);
    const scene_asset *asset = self.scene->elements.items[index].asset;
    step_until(step(&self), __atomic_load_n(&actor.hung_count, __ATOMIC_SEQ_CST) > 0);
    assert_ok(plait_scene_remove(self.scene, index, &error), error);
    for (int frame = 0; frame < 5; frame++)
        step(&self);
    bool was_unloaded = asset->life.is_unloaded;
    __atomic_store_n(&actor.hangs, 0, __ATOMIC_RELAXED);
    assert_false(was_unloaded);
    step_until(step(&self), asset->life.is_unloaded && self.shade == 0.0f);
    stage_close(&self);
}

int main(void)
{
    plait_error error;
    cluster = plait_cluster_is_launched() ? plait_cluster_join(&error) : NULL;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_that_come_and_go_show_and_are_unloaded),
        cmocka_unit_test(a_file_stays_loaded_while_any_element_has_it),
        cmocka_unit_test(a_hung_job_keeps_its_asset_until_it_returns),
    };
    int status = cluster && plait_cluster_rank(cluster) > 0
                     ? !plait_cluster_serve(cluster, &(plait_serve_desc){"cpu"}, &error)
                     : cmocka_run_group_tests(tests, NULL, NULL);
    if (cluster)
        plait_cluster_leave(cluster, status);
    return status;
}
