/* What each technique of the crowd renderer gains, and what it costs in PSNR against none; then memory and arrivals.
 *
 *     crowd_techniques DEVICES SIZE FRAMES FOLDER COUNT...
 *
 * FOLDER holds valid_human.glb, and idle.glb, walk.glb and dance.glb in decentraland/. */
#include "bench_support.h"

#include <jansson.h>
#include <malloc.h>
#include <plait/crowd.h>

#define MOST_PLAIN_AVATARS 10000 /* for which the slow rows are measured */
#define SLOW_FRAME_SHARE 10
#define WARM_UP_FRAMES 10
#define OUTFITS 100
#define ARRIVALS 500
#define ARRIVAL_WAVES 4
#define CACHE_BYTES 256e6 /* of impostors, which a device allocates whole when it needs the first */

enum {
    MERGE = 1,
    THROTTLE = 2,
    LEVELS = 4,
    IMPOSTORS = 8,
    ALL = 15,
};

typedef struct setup {
    const char *devices;
    int size;
    int frames;
    const char *folder;
} setup;

/* No two have the same tints, and no two the same parts. */
static json_t *make_outfit(int number)
{
    static const char *const wearables[] = {"hat", "halo", "backpack", "skirt", "baton"};
    static const char *const hidden[] = {"h_TeethDown", "h_L_gland"};
    json_t *outfit = json_pack("{s[] s[] s{}}", "wear", "hide", "tints");
    for (int bit = 0; bit < COUNT_OF(wearables) + COUNT_OF(hidden); bit++) {
        bool wears = bit < COUNT_OF(wearables);
        if (number >> bit & 1)
            json_array_append_new(json_object_get(outfit, wears ? "wear" : "hide"),
                                  json_string(wears ? wearables[bit] : hidden[bit - COUNT_OF(wearables)]));
        double least = wears ? 0.2 : 0.7;
        json_t *tint = json_array();
        for (int channel = 0; channel < 3; channel++)
            json_array_append_new(
                tint, json_real(least + (1.0 - least) * fmod(0.618 * (number + 7 * bit) * (channel + 1.3), 1.0)));
        json_object_set_new(json_object_get(outfit, "tints"), wears ? wearables[bit] : "body", tint);
    }
    return outfit;
}

static plait_scene *make_scene(const setup *given, int count, unsigned techniques)
{
    json_t *outfits = json_array();
    for (int number = 0; number < OUTFITS; number++)
        json_array_append_new(outfits, make_outfit(number));
    json_t *options =
        json_pack("{si so s[sss] s[sssss] sb sb sb sb}", "count", count, "outfits", outfits, "clips",
                  "decentraland/idle.glb", "decentraland/walk.glb", "decentraland/dance.glb", "wearables", "hat",
                  "halo", "backpack", "skirt", "baton", "merge", techniques & MERGE, "throttle", techniques & THROTTLE,
                  "levels", techniques & LEVELS, "impostors", techniques & IMPOSTORS);
    char *text = json_dumps(options, 0);
    plait_error error;
    plait_scene *scene = load_scene(NULL, true);
    plait_element_desc desc = {
        .file = "valid_human.glb", .renderer = "crowd", .options = text, .folder = given->folder};
    require(plait_scene_add(scene, &desc, &error) >= 0 &&
                plait_scene_set_camera(scene, &(plait_camera_desc){.position = {0, 6, 20}, .fov_y = 70}, &error),
            &error);
    json_decref(options);
    free(text);
    return scene;
}

/* The host's and the GPU's together. */
static double bytes_in_use(const setup *given)
{
    struct mallinfo2 host = mallinfo2();
    return (double)(host.uordblks + host.hblkhd + gpu_bytes_in_use(given->devices));
}

static plait_crowd_totals totals_of(const plait_scene *scene)
{
    plait_error error;
    plait_crowd_info info;
    require(plait_crowd_describe(scene, 0, &info, &error), &error);
    return info.totals;
}

static double psnr(const float *a, const float *b, size_t pixels)
{
    double sum = 0.0;
    for (size_t index = 0; index < 5 * pixels; index++)
        sum += index % 5 < 4 ? (a[index] - b[index]) * (a[index] - b[index]) : 0.0;
    return -10.0 * log10(sum / (4.0 * (double)pixels));
}

/* Every row ends on the same frame, whose picture is compared. The first row's is kept. Returns the bytes in use,
 * besides the cache. */
static double measure_row(const setup *given, int count, unsigned techniques, const char *name, float **plain)
{
    plait_error error;
    size_t pixels = 2 * (size_t)given->size * (size_t)given->size;
    int frames = techniques & LEVELS ? given->frames : (given->frames + SLOW_FRAME_SHARE - 1) / SLOW_FRAME_SHARE;
    int warm_up = given->frames < WARM_UP_FRAMES ? given->frames : WARM_UP_FRAMES;
    float *picture = allocate(5 * pixels, sizeof *picture, &error);
    float *frame_ms = allocate((size_t)frames, sizeof *frame_ms, &error);
    require(picture && frame_ms, &error);
    double bytes = bytes_in_use(given);
    plait_scene *scene = make_scene(given, count, techniques);
    viewing run = start_viewing((plait_engine_desc){.scene = scene, .devices = given->devices}, given->size);
    run.number = WARM_UP_FRAMES + given->frames - frames - warm_up;
    for (int number = 0; number < warm_up; number++)
        next_frame(&run, 0.0);
    plait_crowd_totals before = totals_of(scene);
    for (int number = 0; number < frames; number++)
        frame_ms[number] = (float)next_frame(&run, 0.0)->frame_ms;
    plait_crowd_totals after = totals_of(scene);
    bytes = bytes_in_use(given) - bytes;
    require(plait_frame_read(&run.frame, picture, &error), &error);
    summary times = summarise(frame_ms, frames);
    printf("%6d %-10s %8.2f %8.2f %5.1f %6.0f |", count, name, times.median, times.p99,
           *plain ? psnr(picture, *plain, pixels) : NAN, bytes / 1e6);
#define EACH_FRAME(member) ((double)(after.member - before.member) / frames)
    printf(" %6.2f %6.2f %7.2f %7.2f %6.2f | %6.2fM %5.0f %5.0f %5.0f\n", EACH_FRAME(choosing_ms),
           EACH_FRAME(posing_ms), EACH_FRAME(skinning_ms), EACH_FRAME(drawing_ms), EACH_FRAME(impostor_ms),
           EACH_FRAME(triangles) / 1e6, EACH_FRAME(posed), EACH_FRAME(impostors), EACH_FRAME(built));
    fflush(stdout);
    if (techniques == 0)
        *plain = picture;
    else
        free(picture);
    free(frame_ms);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
    return bytes - (after.built > 0 ? CACHE_BYTES : 0.0);
}

/* Live at the headset's rate and full quality. Each wave lands in view, in one call, in outfits that are new. */
static void measure_arrivals(const setup *given, int count)
{
    plait_error error;
    plait_scene *scene = make_scene(given, count, ALL);
    viewing run = start_viewing((plait_engine_desc){.scene = scene, .devices = given->devices}, given->size);
    int late[2] = {0}; /* while it starts, and from then on */
    int frames = ARRIVAL_WAVES * given->frames;
    float *frame_ms = allocate((size_t)frames, sizeof *frame_ms, &error);
    require(frame_ms, &error);
    float least_quality = 1.0f;
    float arrival_ms = 0.0f;
    for (int number = -given->frames; number < frames; number++) {
        double start_ms = clock_ms();
        if (number >= 0 && number % given->frames == 0) {
            float positions[ARRIVALS][3] = {{0}};
            int outfits[ARRIVALS];
            int wave = number / given->frames;
            for (int index = 0; index < ARRIVALS; index++) {
                const float tint[3] = {1.0f, (float)index / ARRIVALS, 1.0f};
                plait_outfit outfit = {(const char *[]){"hat"}, 1, NULL, 0, (const char *[]){"body"}, 1, tint};
                outfits[index] = plait_crowd_add_outfit(scene, 0, &outfit, &error);
                positions[index][0] = 0.5f * (float)(index % 25 - 12);
                positions[index][2] = (float)(12 - index % 20 - 20 * wave) - 0.002f * (float)index;
            }
            require(
                plait_crowd_add(scene, 0, &(plait_avatars){ARRIVALS, positions[0], .outfits = outfits}, NULL, &error),
                &error);
        }
        double adding_ms = clock_ms() - start_ms;
        const plait_frame *frame = next_frame(&run, 1e3 / HEADSET_FPS);
        late[number >= 0] += frame->late || frame->layers[0].stale;
        if (number < 0)
            continue;
        frame_ms[number] = (float)(adding_ms + frame->frame_ms);
        arrival_ms = fmaxf(arrival_ms, number % given->frames == 0 ? frame_ms[number] : 0.0f);
        least_quality = fminf(least_quality, frame->quality * frame->resolution);
    }
    summary times = summarise(frame_ms, frames);
    printf("%6d live, joined by %d, %d times: %d of %d frames late (%d of the %d before), median %.2f ms, the longest "
           "%.2f, of arrivals %.2f, quality at least %.2f\n",
           count, ARRIVALS, ARRIVAL_WAVES, late[1], frames, late[0], given->frames, times.median, frame_ms[frames - 1],
           arrival_ms, least_quality);
    free(frame_ms);
    plait_engine_destroy(run.engine);
    plait_scene_destroy(scene);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        unsigned techniques;
    } rows[] = {{"none", 0},        {"merge", MERGE},         {"throttle", THROTTLE},
                {"levels", LEVELS}, {"impostors", IMPOSTORS}, {"all", ALL}};
    if (count < 6) {
        fprintf(stderr, "usage: crowd_techniques DEVICES SIZE FRAMES FOLDER COUNT...\n");
        return 2;
    }
    setup given = {arguments[1], (int)strtol(arguments[2], NULL, 10), (int)strtol(arguments[3], NULL, 10),
                   arguments[4]};
    printf(" count techniques median ms  p99 ms    dB     MB | choose   pose    skin    draw  impos | triangles posed "
           "impos built\n");
    double bytes_before = 0.0;
    int avatars_before = 0;
    for (int next = 5; next < count; next++) {
        int avatars = (int)strtol(arguments[next], NULL, 10);
        float *plain = NULL;
        double bytes = 0.0;
        for (int row = 0; row < COUNT_OF(rows); row++)
            if (avatars <= MOST_PLAIN_AVATARS || rows[row].techniques % ALL == 0)
                bytes = measure_row(&given, avatars, rows[row].techniques, rows[row].name, &plain);
        free(plain);
        if (next > 5)
            printf("%6d takes %.1f KB for each avatar beyond %d, besides the cache\n", avatars,
                   1e-3 * (bytes - bytes_before) / (avatars - avatars_before), avatars_before);
        bytes_before = bytes;
        avatars_before = avatars;
        if (strncmp(given.devices, "cuda", 4) == 0)
            measure_arrivals(&given, avatars);
    }
    return 0;
}
