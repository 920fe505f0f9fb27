/* Cut depths against trying every box at every tile. */
#include "support/testing.h"

#include "base/geometry.h"
#include "engine/cuts.h"

enum {
    LAYERS = 5,
    COLUMNS = 21,
    ROWS = 13,
};

static void add_random_box(frame_layout *layout, uint64_t *seed)
{
    plait_error error;
    int column = (int)(random_bits(seed) % COLUMNS);
    int row = (int)(random_bits(seed) % ROWS);
    plait_rect rect = {column * PLAIT_TILE, row * PLAIT_TILE,
                       (1 + (int)(random_bits(seed) % (unsigned)(COLUMNS - column))) * PLAIT_TILE,
                       (1 + (int)(random_bits(seed) % (unsigned)(ROWS - row))) * PLAIT_TILE};
    view_box box = {{rect, (int)(random_bits(seed) % 2)}, (int)(random_bits(seed) % LAYERS)};
    box.nearest = random_between(seed, 1.0f, 9.0f);
    box.farthest = box.nearest + random_between(seed, 0.0f, 4.0f);
    assert_ok(array_push(&layout->boxes, box, &error), error);
    layer_view *whole = &layout->layers.items[box.layer].views[box.place.view];
    whole->nearest = rect_is_empty(whole->rect) ? box.nearest : fminf(whole->nearest, box.nearest);
    whole->farthest = fmaxf(whole->farthest, box.farthest);
    whole->rect = rect_union(whole->rect, rect);
}

static float expected_depth(const frame_layout *layout, int layer, int view, int x, int y)
{
    const layer_view *volume = &layout->layers.items[layer].views[view];
    float least = INFINITY;
    for (const view_box *box = layout->boxes.items; box < layout->boxes.items + layout->boxes.count; box++) {
        float middle = 0.5f * (box->nearest + box->farthest);
        if (box->layer != layer && box->place.view == view && rect_contains(box->place.rect, x, y) &&
            rect_contains(volume->rect, x, y) && middle > volume->nearest && middle < volume->farthest &&
            box->farthest - box->nearest < volume->farthest - volume->nearest)
            least = fminf(least, middle);
    }
    return isfinite(least) ? least : 0.0f;
}

/* Returns how many tiles are cut. */
static int check_volume(const frame_layout *layout, int layer, int view)
{
    const layer_view *volume = &layout->layers.items[layer].views[view];
    int count = 0;
    for (int tile = 0; tile < COLUMNS * ROWS; tile++) {
        int x = tile % COLUMNS * PLAIT_TILE;
        int y = tile / COLUMNS * PLAIT_TILE;
        float depth =
            rect_contains(volume->cut_rect, x, y) ? layout->cut_depths.items[volume->first_cut + (size_t)tile] : 0.0f;
        assert_near(depth, expected_depth(layout, layer, view, x, y), 0.0);
        count += depth > 0.0f;
    }
    return count;
}

static void test_few_boxes_and_many(void **state)
{
    (void)state;
    plait_error error;
    scene_renderer renderer = {.callbacks.flags = PLAIT_CUTS};
    scene_layer layer = {.renderer = &renderer};
    scene_layer *layers[LAYERS] = {&layer, &layer, &layer, &layer, &layer};
    const plait_scene scene = {.layers = {.items = layers, .count = LAYERS}};
    const plait_camera camera = {.view = {.width = COLUMNS * PLAIT_TILE, .height = ROWS * PLAIT_TILE}};
    const frame_setup setup = {2, {camera, camera}};
    uint64_t seed = 1;
    for (int box_count = 20; box_count < 200; box_count += 10) {
        frame_layout layout = {.shown_count = LAYERS};
        assert_ok(array_extend(&layout.layers, LAYERS, &error), error);
        for (int index = 0; index < box_count; index++)
            add_random_box(&layout, &seed);
        assert_ok(place_cuts(&layout, &scene, &setup, &error), error);
        int cut_count = 0;
        for (int index = 0; index < 2 * LAYERS; index++)
            cut_count += check_volume(&layout, index / 2, index % 2);
        assert_true(cut_count > 0);
        frame_layout_free(&layout);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_few_boxes_and_many)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
