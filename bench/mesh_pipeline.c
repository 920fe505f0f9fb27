/* Ways of sharing a heavy mesh frame between two devices: a field of rings under a moving sun, at 16:9.
 *
 *     mesh_pipeline ONE_DEVICE TWO_DEVICES WIDTH SHADOW_SIZE TARGET_MS [GB_PER_S...]
 *
 * Rings are added until one device takes the target time. A speed of 0 is the real bus. The published pipeline
 * sends 87 MB a frame; some rows pad our images to about that, and send them raw. */
#include "mesh_sheet.h"

#define PUBLISHED_BYTES 87e6

enum {
    RING_SIDE = 724, /* a million triangles */
    WARM_UP_FRAMES = 14,
    TRIAL_FRAMES = 16, /* that `auto` takes besides, to try a pipeline */
    FRAMES = 24,
};

typedef struct way {
    const char *name;
    const char *split;
    unsigned tuning;
    bool overlaps_frames;
    bool pads;
} way;

typedef struct field {
    plait_scene *scene;
    sheet_shape ring;
    int ring_count;
    plait_view view;
    float *reference; /* the last frame, from one device */
} field;

typedef struct outcome {
    double period_ms;
    double latency_ms;
    double bytes;
    float difference;
} outcome;

static double padding = 1.0;

static int list_padded_stages(const plait_job *job, plait_stage *stages)
{
    int count = mesh_renderer.list_stages(job, stages);
    for (int index = 0; index < count; index++)
        stages[index].row_bytes = (size_t)(padding * (double)stages[index].row_bytes);
    return count;
}

static void lay_out_rings(field *self, int count)
{
    plait_error error;
    int columns = (int)ceil(sqrt(count * 16.0 / 9.0));
    float step = 3.2f / (float)columns;
    for (int index = 0; index < max_int(count, self->ring_count); index++) {
        float size = 0.6f * step;
        float tilt = 0.3f * sinf(2.4f * (float)index);
        int row = index / columns;
        plait_placement place = {.position = {step * ((float)(index % columns) + 0.5f) - 1.6f,
                                              step * ((float)row + 0.5f) - 0.9f, 0.3f * step * (float)(index % 3)},
                                 .rotation = {sinf(tilt), 0.0f, 0.0f, cosf(tilt)},
                                 .scale = {size, size, size}};
        require((index < self->ring_count ||
                 plait_scene_add(self->scene, &(plait_element_desc){.renderer = "ring"}, &error) >= 0) &&
                    plait_scene_place(self->scene, index, &place, &error) &&
                    plait_scene_show(self->scene, index, index < count, &error),
                &error);
    }
    self->ring_count = max_int(count, self->ring_count);
}

static void set_quality(field *self, int shadow_size, int occlusion_samples)
{
    ((mesh_asset *)self->scene->assets.items[0]->loaded.data)->settings =
        (mesh_settings){1, shadow_size, true, occlusion_samples};
}

static void draw(field *self, plait_engine *engine, int number, bool overlaps_frames, plait_frame *frame)
{
    plait_error error;
    plait_view view = self->view;
    float angle = 0.5f + 0.01f * (float)number;
    view.position[0] = 0.02f * sinf(0.2f * (float)number);
    vector_store(vector_make(0.6f * sinf(angle), 0.6f * cosf(angle), 0.8f), self->scene->lights.sun_direction);
    require(plait_render(engine, &(plait_frame_desc){&view, 1, .pipelined = overlaps_frames}, frame, &error), &error);
}

static float compare_picture(field *self, plait_engine *engine, bool overlaps_frames)
{
    plait_error error;
    plait_frame frame;
    size_t count = 5 * (size_t)self->view.width * (size_t)self->view.height;
    float *pixels = allocate_bulk(count, sizeof *pixels, &error);
    for (int repeat = 0; repeat <= overlaps_frames; repeat++)
        draw(self, engine, FRAMES, overlaps_frames, &frame);
    require(pixels && plait_frame_read(&frame, pixels, &error), &error);
    if (!self->reference) {
        self->reference = pixels;
        return 0.0f;
    }
    float difference = 0.0f;
    for (size_t index = 0; index < count; index++)
        difference = plait_max(index % 5 < 4 ? fabsf(pixels[index] - self->reference[index]) : 0.0f, difference);
    free(pixels);
    return difference;
}

static outcome time_frames(field *self, plait_engine_desc desc, bool overlaps_frames, int warm_up_count, int count,
                           bool compares)
{
    plait_error error;
    plait_frame frame;
    outcome seen = {0};
    plait_engine *engine = plait_engine_create(&desc, &error);
    require(engine, &error);
    for (int number = -warm_up_count; number < 0; number++)
        draw(self, engine, number, overlaps_frames, &frame);
    double start_ms = clock_ms();
    for (int number = 0; number < count; number++) {
        draw(self, engine, number, overlaps_frames, &frame);
        seen.latency_ms += frame.latency_ms / count;
        seen.bytes += (double)frame.wire_bytes / count;
    }
    seen.period_ms = (clock_ms() - start_ms) / count;
    seen.difference = compares ? compare_picture(self, engine, overlaps_frames) : 0.0f;
    plait_engine_destroy(engine);
    return seen;
}

static void print_row(const char *name, outcome seen, outcome alone)
{
    printf("  %-36s %6.1f FPS (%.2f times), latency %5.1f ms (%.2f), %5.1f MB, differs by %.0f/255\n", name,
           1e3 / seen.period_ms, alone.period_ms / seen.period_ms, seen.latency_ms, seen.latency_ms / alone.latency_ms,
           seen.bytes / 1e6, 255.0 * seen.difference);
}

int main(int count, char **arguments)
{
    static const way ways[] = {
        {"alternate frames", "frames", 0, true},
        {"rows", "feedback"},
        {"pipeline", "pipeline", 0, true},
        {"pipeline, always packed", "pipeline", PLAIT_ALWAYS_PACK, true},
        {"padded, blocking copies", "pipeline", PLAIT_STAGE_COPIES_BLOCK | PLAIT_NEVER_PACK, true, true},
        {"padded, overlapped copies", "pipeline", PLAIT_STAGE_COPIES_WHOLE | PLAIT_NEVER_PACK, true, true},
        {"padded, banded copies", "pipeline", PLAIT_NEVER_PACK, true, true},
        {"pipeline within a frame", "pipeline"},
        {"auto", "auto"},
    };
    if (count < 6) {
        fprintf(stderr, "usage: mesh_pipeline ONE_DEVICE TWO_DEVICES WIDTH SHADOW_SIZE TARGET_MS [GB_PER_S...]\n");
        return 2;
    }
    int width = (int)strtol(arguments[3], NULL, 10);
    int shadow_size = (int)strtol(arguments[4], NULL, 10);
    double target_ms = strtod(arguments[5], NULL);
    field self = {
        load_scene(NULL, false),
        {RING_SIDE, true},
        .view = {
            {0.0f, 0.0f, 2.0f}, .tangents = {-0.8f, 0.8f, -0.45f, 0.45f}, .width = width, .height = width * 9 / 16}};
    plait_engine_desc one = {self.scene, arguments[1]};
    plait_renderer renderer = mesh_renderer;
    renderer.list_stages = list_padded_stages;
    add_sheet_renderer(self.scene, renderer, "ring", &self.ring);
    int rings = 4;
    for (int round = 0; round < 4; round++) {
        lay_out_rings(&self, rings);
        set_quality(&self, shadow_size, 0);
        rings = max_int((int)lround(rings * target_ms / time_frames(&self, one, false, 3, 2, false).period_ms), 1);
    }
    lay_out_rings(&self, rings);
    outcome alone = time_frames(&self, one, false, 3, FRAMES, true);
    printf("%d rings of %d triangles\n", rings, 2 * RING_SIDE * RING_SIDE);
    print_row("one device", alone, alone);
    double own_bytes = 0.0;
    for (int speed = 6; speed < count; speed++) {
        printf("at %s GB/s\n", arguments[speed]);
        for (const way *next = ways; next < ways + COUNT_OF(ways); next++) {
            plait_engine_desc desc = {self.scene, arguments[2], next->split,
                                      .link_gb_per_s = strtod(arguments[speed], NULL), .tuning = next->tuning};
            int warm_up_count = WARM_UP_FRAMES + (strcmp(next->split, "auto") == 0 ? TRIAL_FRAMES : 0);
            padding = next->pads && own_bytes > 0.0 ? fmax(PUBLISHED_BYTES / own_bytes, 1.0) : 1.0;
            outcome seen = time_frames(&self, desc, next->overlaps_frames, warm_up_count, FRAMES, true);
            own_bytes = own_bytes == 0.0 && strcmp(next->split, "pipeline") == 0 ? seen.bytes : own_bytes;
            print_row(next->name, seen, alone);
        }
    }
    printf("with a shadow map twice as wide, and 64 occlusion samples in place of 8\n");
    set_quality(&self, 2 * shadow_size, 64);
    plait_engine_desc two = {self.scene, arguments[2], "pipeline"};
    print_row("one device", time_frames(&self, one, false, 3, FRAMES / 4, false), alone);
    print_row("pipeline within a frame", time_frames(&self, two, false, WARM_UP_FRAMES, FRAMES, false), alone);
    free(self.reference);
    plait_scene_destroy(self.scene);
    return 0;
}
