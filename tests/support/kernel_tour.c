#include "support/kernel_tour.h"

#include "support/every_renderer.h"
#include "support/ray_scenes.h"
#include "viewer/handover.h"

#include <plait/avatar.h>

/* Tiles, packets and cells all hang over the edges. */
enum {
    WIDTH = 101,
    HEIGHT = 75,
    FORMAT_COUNT = PLAIT_FORMAT_FLOAT + 1,
};

typedef struct tour {
    tour_visitor *visit;
    void *user;
} tour;

/* Takes the stop's scene. */
static void stop_at(const tour *self, tour_stop stop)
{
    stop.engine.split = stop.engine.split ? stop.engine.split : "even";
    self->visit(&stop, self->user);
    plait_scene_destroy(stop.engine.scene);
}

static plait_scene *scene_of_balls(int count, synthetic *first)
{
    static synthetic veil = {.alpha = 0.5f};
    plait_scene *scene = empty_scene();
    for (int index = 0; index < count; index++)
        add_ball(scene, index ? "veil" : "first", index ? &veil : first, 0.1f * (float)index, 0.0f, 0.2f * (float)index,
                 1.0f);
    return scene;
}

static void visit_layers(const tour *self, plait_format format)
{
    /* The compositor copies one, blends a few, and takes passes over more. */
    static const int counts[] = {1, 2, 6};
    synthetic first = {0};
    for (int index = 0; index < COUNT_OF(counts); index++) {
        stop_at(self,
                (tour_stop){"raw layers",
                            {scene_of_balls(counts[index], &first), .format = format, .tuning = PLAIT_NEVER_PACK}});
        stop_at(self,
                (tour_stop){"packed layers",
                            {scene_of_balls(counts[index], &first), .format = format, .tuning = PLAIT_ALWAYS_PACK}});
    }
    stop_at(self, (tour_stop){"foveation", {scene_of_balls(2, &first), .format = format}, {.foveation = 0.5f}});
    stop_at(self, (tour_stop){"a headset", {scene_of_balls(2, &first), .format = format}, .is_handed_over = true});
    stop_at(self, (tour_stop){"reprojection",
                              {scene_of_balls(2, &first), .format = format},
                              {.budget_ms = PATIENT_MS},
                              3,
                              true,
                              .failing = &first});
    stop_at(self, (tour_stop){"foreign code", {scene_of_foreign_code(), .format = format}});
}

static void visit_post(const tour *self, plait_format format)
{
    synthetic first = {0};
    for (plait_tone_map map = 0; map <= PLAIT_TONE_NONE; map++) {
        plait_error error;
        plait_scene *scene = scene_of_balls(1, &first);
        assert_ok(plait_scene_set_post(scene, &(plait_post_desc){2.0f, true, 0.1f, map}, &error), error);
        stop_at(self, (tour_stop){"post effects", {scene, .format = format}});
    }
}

static void visit_fields(const tour *self)
{
    /* The stock 32 inputs have kernels of their own. */
    for (int features = 2; features <= 4; features += 2)
        for (int inputs = 16; inputs <= 32; inputs += 16) {
            plait_scene *scene = empty_scene();
            test_path field =
                field_file("tour.msgpack", (ngp_recipe){1, inputs / features, features, 8, 1.2f, 64, 1, 2});
            add_element(scene, (plait_element_desc){field.text});
            stop_at(self, (tour_stop){"a radiance field", {scene}});
        }
}

static void visit_rays(const tour *self)
{
    static const char *const options[] = {"{\"first_hits\": \"rays\", \"packets\": \"always\"}",
                                          "{\"first_hits\": \"rays\", \"packets\": \"never\"}",
                                          "{\"samples\": 2, \"bounces\": 2}"};
    /* One still, opaque model has kernels of its own. The mirror gives direct light its later waves, and the glow a
     * lamp. */
    const test_path models[] = {
        soup_file("mirror.glb", MESH_WITH("{'pbrMetallicRoughness':{'roughnessFactor':0},'emissiveFactor':[0.1,0,0]}"),
                  closed_soup(3, 1.0f), NULL),
        moving_model()};
    for (int index = 0; index < COUNT_OF(models) * COUNT_OF(options); index++)
        for (int moves = 0; moves < 2; moves++) {
            plait_scene *scene = traced_scene(models[index % COUNT_OF(models)], options[index / COUNT_OF(models)]);
            stop_at(self, (tour_stop){"rays", {scene}, {.budget_ms = PATIENT_MS}, 2, moves});
        }
}

/* `places` has one for each half of the device. */
static void **place_of(void *places, const plait_device *where)
{
    return (void **)places + (strstr(where->name, ".1") != NULL);
}

static bool decode_on_device(void *places, const plait_decoder_input *input, plait_decoded *result, plait_error *error)
{
    const plait_device *where = input->device;
    float values[64];
    for (int index = 0; index < COUNT_OF(values); index++)
        values[index] = 0.1f + 0.1f * (float)(index % 7);
    void **memory = place_of(places, where);
    *memory = *memory ? *memory : where->allocate(where, sizeof values, error);
    result->splats = splats_in(*memory, where->kind == PLAIT_DEVICE_CPU ? -1 : where->cuda_ordinal);
    return *memory && where->upload(where, *memory, values, sizeof values, error);
}

static void close_decoder(void *places, const plait_device *where)
{
    where->release(where, *place_of(places, where));
    *place_of(places, where) = NULL;
}

static void visit_tensors(const tour *self)
{
    plait_error error;
    void *places[2] = {0};
    plait_decoder decoder = {"decoder",
                             PLAIT_RUNS_ON_CPU | PLAIT_RUNS_ON_CUDA,
                             .bounds = {{-2, -2, -2}, {2, 2, 2}},
                             .user = places,
                             .decode = decode_on_device,
                             .close = close_decoder};
    plait_scene *scene = empty_scene();
    assert_ok(plait_scene_add_decoder(scene, &decoder, &error), error);
    add_element(scene, (plait_element_desc){.renderer = "decoder"});
    stop_at(self, (tour_stop){"splats in the device's tensors", {scene}});
}

/* With enough clusters for the rasteriser's second round. */
static void visit_many_meshes(const tour *self)
{
    const int side = 130;
    test_path square = soup_obj("square.obj", square_soup(), "Kd 1 0.5 0");
    plait_scene *scene = empty_scene();
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            plait_placement place = {.position = {0.015f * (float)column - 1.0f, 0.015f * (float)row - 1.0f},
                                     .scale = {0.01f, 0.01f, 0.01f}};
            add_element(scene, (plait_element_desc){square.text, .options = PLAIN_OPTIONS, .placement = place});
        }
    stop_at(self, (tour_stop){"many meshes", {scene}, .frame_count = 2, .moves = true});
}

static void visit_every_renderer(const tour *self)
{
    stop_at(self, (tour_stop){"every renderer", {scene_of_every_renderer(WIDTH, HEIGHT)}});
    plait_scene *scene = scene_of_every_renderer(WIDTH, HEIGHT);
    /* Live, the exposure would follow the clock. */
    plait_scene_set_post(scene, NULL, NULL);
    stop_at(self, (tour_stop){"every renderer, live", {scene}, {.budget_ms = PATIENT_MS}, 2, true});
}

void tour_visit(tour_visitor *visit, void *user)
{
    const tour self = {visit, user};
    for (int format = 0; format < FORMAT_COUNT; format++) {
        visit_layers(&self, (plait_format)format);
        visit_post(&self, (plait_format)format);
    }
    visit_fields(&self);
    visit_rays(&self);
    visit_tensors(&self);
    visit_many_meshes(&self);
    visit_every_renderer(&self);
}

static void replace_by_headsets(const plait_frame *frame, test_picture picture)
{
    plait_error error;
    const handover_layout layout = {WIDTH, HEIGHT, 2, .passthrough = true, .depth_bytes = 4};
    uint8_t *bytes = calloc(handover_bytes(&layout), 1);
    handover *own = plait_handover_wrap(bytes, &error);
    assert_ok(own && plait_handover_write(own, frame, &layout, 0.1f, &error), error);
    plait_handover_destroy(own);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < picture.width; x++) {
            const uint8_t *color =
                bytes + handover_offset(&layout, x / WIDTH, false) + 4 * (size_t)(y * WIDTH + x % WIDTH);
            picture.pixels[y * picture.width + x] = (plait_pixel){(float)color[0] / 255.0f, (float)color[1] / 255.0f,
                                                                  (float)color[2] / 255.0f, (float)color[3] / 255.0f};
        }
    free(bytes);
}

test_picture tour_draw(const tour_stop *stop, const char *devices)
{
    plait_error error;
    plait_frame frame;
    plait_view views[2];
    plait_engine_desc settings = stop->engine;
    plait_frame_desc desc = stop->frame;
    settings.devices = devices;
    desc.views = views;
    desc.view_count = 2;
    plait_engine *engine = start_engine(settings);
    for (int number = 0; number < max_int(stop->frame_count, 1); number++) {
        if (stop->failing)
            __atomic_store_n(&stop->failing->fails, number > 0, __ATOMIC_SEQ_CST);
        desc.time = stop->moves ? 0.05 * number : 0.0;
        test_views(WIDTH, HEIGHT, 2, views);
        plait_views_sway(views, 2, desc.time);
        assert_ok(plait_render(engine, &desc, &frame, &error), error);
    }
    test_picture picture = frame_picture(&frame);
    if (stop->is_handed_over)
        replace_by_headsets(&frame, picture);
    plait_engine_destroy(engine);
    return picture;
}
