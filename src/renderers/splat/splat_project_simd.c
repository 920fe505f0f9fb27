/* Projects one chunk, a splat to a lane, then packs those that show. */
#include "renderers/splat/splat_color.h"
#include "renderers/splat/splat_cpu.h"

typedef struct eye_lanes {
    float x[SPLAT_CHUNK];
    float shear[SPLAT_CHUNK];
    float across[SPLAT_CHUNK];
    uint32_t peak[SPLAT_CHUNK];
    uint32_t columns[SPLAT_CHUNK];
} eye_lanes;

typedef struct __attribute__((aligned(64))) chunk_lanes {
    eye_lanes eyes[2];
    float y[SPLAT_CHUNK];
    float along[SPLAT_CHUNK];
    float depth[SPLAT_CHUNK];
    uint32_t bands[SPLAT_CHUNK]; /* 0 if no eye sees it */
    uint32_t keys[SPLAT_CHUNK];
    uint32_t red_green[SPLAT_CHUNK];
    uint32_t blue[SPLAT_CHUNK];
} chunk_lanes;

PLAIT_INLINE void keep_image(eye_lanes *eye, int lane, splat_image image)
{
    eye->x[lane] = image.ellipse.x;
    eye->shear[lane] = image.ellipse.shear;
    eye->across[lane] = image.ellipse.across;
    eye->peak[lane] = splat_pack_peak(image.ellipse.peak);
    eye->columns[lane] = image.columns;
}

/* Both eyes always, in the same instructions, so that an eye rounds alike whether or not the other is drawn. */
PLAIT_INLINE void project_lanes(const splat_pass *restrict pass, const splat_instance *restrict instance,
                                const uint32_t *restrict words, const uint32_t *restrict details,
                                chunk_lanes *restrict lanes)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        splat_shape shape = splat_to_camera(pass, instance, words + lane);
        if (details)
            shape = splat_apply_detail(pass, instance, shape, details + lane);
        splat_image left = splat_to_eye(&pass->eyes[0], instance, shape);
        splat_image right = splat_to_eye(&pass->eyes[1], instance, shape);
        uint32_t bands = splat_bands(pass, instance, shape);
        keep_image(&lanes->eyes[0], lane, left);
        keep_image(&lanes->eyes[1], lane, right);
        lanes->y[lane] = shape.y;
        lanes->along[lane] = splat_pack_along(left.ellipse);
        lanes->depth[lane] = shape.center.z;
        lanes->bands[lane] = left.columns | right.columns ? bands : 0;
        lanes->keys[lane] = splat_key(pass, shape.center);
    }
}

/* A loop for each case, so that both vectorise. */
static void project(const splat_pass *restrict pass, const splat_instance *restrict instance,
                    const uint32_t *restrict words, const uint32_t *restrict details, chunk_lanes *restrict lanes)
{
    if (details)
        project_lanes(pass, instance, words, details, lanes);
    else
        project_lanes(pass, instance, words, NULL, lanes);
}

PLAIT_INLINE void shade_lanes(const splat_instance *restrict instance, const uint32_t *restrict words, int degree,
                              chunk_lanes *restrict lanes)
{
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        vector3 color = splat_color(instance, words + lane, degree);
        lanes->red_green[lane] = plait_to_half(color.x) | plait_to_half(color.y) << 16;
        lanes->blue[lane] = plait_to_half(color.z);
    }
}

static void shade(const splat_instance *restrict instance, const uint32_t *restrict words, chunk_lanes *restrict lanes)
{
    if (instance->degree == 0)
        shade_lanes(instance, words, 0, lanes);
    else if (instance->degree == 1)
        shade_lanes(instance, words, 1, lanes);
    else if (instance->degree == 2)
        shade_lanes(instance, words, 2, lanes);
    else
        shade_lanes(instance, words, 3, lanes);
}

int SIMD_NAME(splat_project_chunk)(const splat_pass *pass, const splat_instance *instance, uint32_t chunk,
                                   const splat_projection *projection)
{
    const uint32_t *words =
        instance->planes + (size_t)chunk * (size_t)splat_plane_count(instance->degree) * SPLAT_CHUNK;
    chunk_lanes lanes;
    project(pass, instance, words, splat_chunk_details(instance, chunk), &lanes);

    uint8_t shown[SPLAT_CHUNK];
    int count = 0;
    for (int lane = 0; lane < SPLAT_CHUNK; lane++) {
        shown[count] = (uint8_t)lane;
        count += lanes.bands[lane] != 0;
    }
    if (count == 0)
        return 0;
    shade(instance, words, &lanes);

    for (int place = 0; place < count; place++) {
        int lane = shown[place];
        projection->footprints[place] =
            splat_footprint(lanes.bands[lane], lanes.eyes[0].columns[lane], lanes.eyes[1].columns[lane]);
        projection->keys[place] = lanes.keys[lane];
        projection->orders[place] = instance->first_order + splat_word(words + lane, SPLAT_PLANE_ORDER);
    }
    for (int index = 0; index < 2; index++) {
        const eye_lanes *eye = &lanes.eyes[index];
        splat_record *records = projection->records[index];
        for (int place = 0; records && place < count; place++) {
            int lane = shown[place];
            records[place] = (splat_record){.x = eye->x[lane],
                                            .y = lanes.y[lane],
                                            .shear = eye->shear[lane],
                                            .across = eye->across[lane],
                                            .along = lanes.along[lane],
                                            .depth = lanes.depth[lane],
                                            .red_green = lanes.red_green[lane],
                                            .blue_peak = lanes.blue[lane] | eye->peak[lane]};
        }
    }
    return count;
}
