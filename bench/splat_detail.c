/* Time and PSNR against quality, for a field of copies of one splat capture. A swaying head looks across it from a
 * corner, in stereo and 90 degrees wide, so that nearly every splat is in view.
 *
 *     splat_detail FILE COPIES distinct|elements DEVICES PIXELS FRAMES [PICTURE.png]
 *
 * `distinct` makes one asset that holds every copy; `elements` places one asset many times. */
#include "base/clock.h"
#include "base/compare.h"
#include "base/memory.h"
#include "renderers/splat/splat_renderer.h"

#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>

#define SPACING 2.4f /* metres */
#define SWAY_SECONDS 4.0

enum {
    COMPARED_POSES = 2,
    MOST_FRAMES = 1000,
};

typedef struct field {
    const char *file;
    int copies;
    bool distinct;
    int pixels;
    int frames;
    plait_scene *scene;
    plait_engine *engine;
} field;

static void copy_position(const field *bench, int copy, float position[3])
{
    int side = (int)ceil(sqrt(bench->copies));
    int row = copy / side;
    position[0] = SPACING * (float)(copy % side);
    position[1] = 0.0f;
    position[2] = SPACING * (float)row;
}

static bool load_distinct(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    const field *bench = user;
    splat_cloud one;
    splat_cloud all = {0};
    if (!splat_file_read(bench->file, load->threads, &one, error))
        return false;
    bool done = splat_cloud_allocate(&all, one.count * (size_t)bench->copies, one.degree, error);
    size_t halves = one.count * 3 * (size_t)splat_term_count(one.degree);
    for (int copy = 0; done && copy < bench->copies; copy++) {
        float position[3];
        copy_position(bench, copy, position);
        splat *splats = memcpy(all.splats + (size_t)copy * one.count, one.splats, one.count * sizeof(splat));
        for (size_t index = 0; index < one.count; index++) {
            splats[index].position[0] += position[0];
            splats[index].position[2] += one.up == PLAIT_UP_PLUS_Y ? position[2] : -position[2];
        }
        memcpy(all.harmonics + (size_t)copy * halves, one.harmonics, halves * sizeof(uint16_t));
    }
    all.up = one.up;
    done = done && splat_asset_create(load, &all, asset, error);
    splat_cloud_free(&one);
    splat_cloud_free(&all);
    return done;
}

static bool plant_field(field *bench, plait_error *error)
{
    plait_renderer renderer = splat_renderer;
    renderer.name = "field";
    renderer.accepts = NULL;
    renderer.load = load_distinct;
    renderer.user = bench;
    bench->scene = plait_scene_create(&(plait_scene_desc){.adaptive = true}, error);
    if (!bench->scene || !plait_scene_add_renderer(bench->scene, &renderer, error))
        return false;
    plait_camera_desc camera = {.position = {-1.0f, 1.6f, -1.0f}, .look_at = {1.0f, 0.0f, 1.0f}, .fov_y = 90.0f};
    if (!plait_scene_set_camera(bench->scene, &camera, error))
        return false;
    if (bench->distinct)
        return plait_scene_add(bench->scene, &(plait_element_desc){.renderer = "field"}, error) >= 0;
    for (int copy = 0; copy < bench->copies; copy++) {
        plait_element_desc element = {.file = bench->file};
        copy_position(bench, copy, element.placement.position);
        if (plait_scene_add(bench->scene, &element, error) < 0)
            return false;
    }
    return true;
}

static bool draw(const field *bench, double seconds, float quality, plait_frame *frame, plait_error *error)
{
    plait_view eyes[2];
    plait_scene_views(bench->scene, bench->pixels, bench->pixels, 2, eyes);
    plait_views_sway(eyes, 2, seconds);
    plait_frame_desc desc = {.views = eyes, .view_count = 2, .headset = true, .quality = quality};
    return plait_render(bench->engine, &desc, frame, error);
}

/* Lowers two figures to this picture's: over the whole frame, and over the pixels that either picture touches. */
static void lower_psnr(const float *picture, const float *reference, size_t pixel_count, double psnr[2])
{
    double sum = 0.0;
    double touched = 0.0;
    for (size_t first = 0; first < 5 * pixel_count; first += 5) {
        touched += picture[first + 3] > 0.0f || reference[first + 3] > 0.0f;
        for (size_t index = first; index < first + 3; index++)
            sum += (picture[index] - reference[index]) * (picture[index] - reference[index]);
    }
    psnr[0] = fmin(psnr[0], 10.0 * log10(3.0 * (double)pixel_count / sum));
    psnr[1] = fmin(psnr[1], 10.0 * log10(3.0 * touched / sum));
}

/* `pictures` has room for a reference at each pose, which quality 1 fills, and then one more. */
static bool measure(const field *bench, float quality, float *pictures, plait_error *error)
{
    size_t pixel_count = 2 * (size_t)bench->pixels * (size_t)bench->pixels;
    plait_frame frame;
    double psnr[2] = {INFINITY, INFINITY};
    for (size_t pose = 0; pose < COMPARED_POSES; pose++) {
        float *reference = pictures + pose * 5 * pixel_count;
        float *picture = quality == 1.0f ? reference : pictures + (size_t)COMPARED_POSES * 5 * pixel_count;
        if (!draw(bench, SWAY_SECONDS * (double)pose / COMPARED_POSES, quality, &frame, error) ||
            !plait_frame_read(&frame, picture, error))
            return false;
        lower_psnr(picture, reference, pixel_count, psnr);
    }
    double times_ms[MOST_FRAMES];
    for (int index = 0; index < bench->frames; index++) {
        if (!draw(bench, SWAY_SECONDS * index / bench->frames, quality, &frame, error))
            return false;
        times_ms[index] = frame.frame_ms;
    }
    qsort(times_ms, (size_t)bench->frames, sizeof *times_ms, compare_doubles);
    printf("%7.2f %10.2f %10.2f %9.1f %10.1f\n", quality, times_ms[bench->frames / 2], times_ms[bench->frames - 1],
           psnr[0], psnr[1]);
    return true;
}

static bool run(field *bench, const char *devices, const char *picture_path, plait_error *error)
{
    static const float qualities[] = {1.0f, 0.9f, 0.8f, 0.7f, 0.6f, 0.5f, 0.4f, 0.2f, 0.001f};
    double start_ms = clock_ms();
    plait_element_info info;
    if (!plant_field(bench, error) || !plait_scene_element(bench->scene, 0, &info, error))
        return false;
    printf("%.1f million splats, %s, loaded in %.2f s\nquality  median ms slowest ms  frame dB covered dB\n",
           1e-6 * (double)info.count * plait_scene_element_count(bench->scene),
           bench->distinct ? "distinct" : "as elements", 1e-3 * (clock_ms() - start_ms));
    bench->engine = plait_engine_create(&(plait_engine_desc){.scene = bench->scene, .devices = devices}, error);
    size_t picture_floats = (size_t)bench->pixels * (size_t)bench->pixels * 2 * 5;
    float *pictures = bench->engine ? allocate_bulk(COMPARED_POSES + 1, picture_floats * sizeof(float), error) : NULL;
    bool done = pictures != NULL;
    for (int index = 0; done && index < COUNT_OF(qualities); index++)
        done = measure(bench, qualities[index], pictures, error);
    free(pictures);
    plait_frame frame;
    return done &&
           (!picture_path || (draw(bench, 0.0, 0.5f, &frame, error) && plait_frame_write(&frame, picture_path, error)));
}

static int whole_number(const char *text, int most)
{
    long value = strtol(text, NULL, 10);
    return value > 0 && value <= most ? (int)value : 0;
}

int main(int count, char **arguments)
{
    field bench = {0};
    if (count == 7 || count == 8)
        bench = (field){arguments[1], whole_number(arguments[2], PLAIT_MAX_ELEMENTS), !strcmp(arguments[3], "distinct"),
                        whole_number(arguments[5], PLAIT_MAX_VIEW_SIZE), whole_number(arguments[6], MOST_FRAMES)};
    if (!bench.copies || !bench.pixels || !bench.frames || !(bench.distinct || !strcmp(arguments[3], "elements"))) {
        fprintf(stderr, "usage: splat_detail FILE COPIES distinct|elements DEVICES PIXELS FRAMES [PICTURE.png]\n");
        return 2;
    }
    plait_error error;
    bool done = run(&bench, arguments[4], arguments[7], &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    plait_engine_destroy(bench.engine);
    plait_scene_destroy(bench.scene);
    return !done;
}
