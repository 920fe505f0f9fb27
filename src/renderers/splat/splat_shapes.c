/* The demo's shapes, as splats with their light baked in. */
#include "renderers/splat/splat_shapes.h"

#include "base/memory.h"
#include "renderers/splat/splat_renderer.h"

#include <cglm/struct.h>

#define TURN 6.2831853f
#define VECTOR(x, y, z) ((vec3s){{x, y, z}})

enum {
    MOST_SPLATS = 200000
};

typedef struct sculptor {
    splat_cloud cloud;
    unsigned seed;
} sculptor;

static const vec3s sun = {{-0.52f, 0.62f, 0.59f}};

static float between(sculptor *work, float low, float high)
{
    work->seed = work->seed * 1664525u + 1013904223u;
    return low + (high - low) * (float)(work->seed >> 8) * 0x1p-24f;
}

static vec3s any_direction(sculptor *work)
{
    float height = between(work, -1.0f, 1.0f);
    float angle = between(work, 0.0f, TURN);
    float radius = sqrtf(1.0f - height * height);
    return VECTOR(radius * cosf(angle), height, radius * sinf(angle));
}

static vec3s along(vec3s start, vec3s direction, float distance)
{
    return glms_vec3_add(start, glms_vec3_scale(direction, distance));
}

static vec3s blend(vec3s from, vec3s to, float share)
{
    return glms_vec3_lerp(from, to, plait_clamp(share, 0.0f, 1.0f));
}

/* `length` is the deviation along `axis` and `width` that across it: a disc or a needle. */
static void add_splat(sculptor *work, vec3s position, vec3s axis, float length, float width, vec3s color, float opacity)
{
    splat_cloud *cloud = &work->cloud;
    if (cloud->count == MOST_SPLATS)
        return;
    /* The half-way quaternion from +Z. An axis has no sign, so take the side that keeps it well defined. */
    axis = glms_vec3_scale_as(axis, axis.z < 0.0f ? -1.0f : 1.0f);
    vec3s turn = glms_vec3_normalize(VECTOR(1.0f + axis.z, -axis.y, axis.x));
    cloud->splats[cloud->count] =
        (splat){{position.x, position.y, position.z}, {width, width, length}, {turn.x, turn.y, turn.z, 0.0f}, opacity};
    for (size_t channel = 0; channel < 3; channel++)
        cloud->harmonics[3 * cloud->count + channel] =
            (uint16_t)plait_to_half((color.raw[channel] - 0.5f) / SPLAT_HARMONIC_0);
    cloud->count++;
}

static vec3s lit(vec3s albedo, vec3s normal, float openness, float gloss)
{
    const vec3s toward_viewer = {{0.25f, 0.1f, 0.96f}};
    float direct = fmaxf(glms_vec3_dot(normal, sun), 0.0f);
    vec3s light =
        along(glms_vec3_scale(VECTOR(0.36f, 0.36f, 0.5f), 1.0f + 0.3f * normal.y), VECTOR(0.85f, 0.74f, 0.6f), direct);
    vec3s half_way = glms_vec3_normalize(glms_vec3_add(sun, toward_viewer));
    float highlight = gloss * powf(fmaxf(glms_vec3_dot(normal, half_way), 0.0f), 70.0f);
    return glms_vec3_scale(along(glms_vec3_mul(albedo, light), VECTOR(1.0f, 0.95f, 0.85f), highlight), openness);
}

/* Each strand runs a figure of eight across the ring, a third of a period after the last. */
static vec3s strand_center(int strand, float angle)
{
    float phase = 7.0f * angle + TURN * (float)strand / 3.0f;
    float radius = 0.74f + 0.15f * sinf(phase);
    return VECTOR(radius * cosf(angle), radius * sinf(angle), 0.085f * sinf(2.0f * phase));
}

/* Darker where another strand is near. */
static float strand_openness(int strand, float angle, vec3s position, float radius)
{
    float nearest = 1.0f;
    for (int other = 1; other < 3; other++)
        for (int step = -5; step <= 5; step++)
            nearest = fminf(nearest,
                            glms_vec3_distance(position, strand_center(strand + other, angle + 0.02f * (float)step)));
    return plait_clamp(0.45f + 8.0f * (nearest - radius), 0.4f, 1.0f);
}

static void sculpt_plait(sculptor *work)
{
    const vec3s colors[3] = {{{1.0f, 0.36f, 0.33f}}, {{1.0f, 0.78f, 0.28f}}, {{0.2f, 0.8f, 0.85f}}};
    const int rings = 1100;
    const int sides = 56;
    const float radius = 0.062f;
    for (int strand = 0; strand < 3; strand++)
        for (int ring = 0; ring < rings; ring++) {
            float angle = TURN * (float)ring / (float)rings;
            vec3s center = strand_center(strand, angle);
            vec3s forward = glms_vec3_normalize(glms_vec3_sub(strand_center(strand, angle + 0.001f), center));
            vec3s side = glms_vec3_normalize(glms_vec3_cross(forward, VECTOR(0.0f, 0.0f, 1.0f)));
            vec3s top = glms_vec3_cross(forward, side);
            for (int place = 0; place < sides; place++) {
                float around = TURN * ((float)place + 0.5f * (float)(ring % 2)) / (float)sides;
                vec3s normal = along(glms_vec3_scale(side, cosf(around)), top, sinf(around));
                vec3s position = along(center, normal, radius);
                float thread = 0.93f + 0.07f * sinf(8.0f * around + 160.0f * angle);
                vec3s color = lit(glms_vec3_scale(colors[strand], thread), normal,
                                  strand_openness(strand, angle, position, radius), 0.55f);
                add_splat(work, position, normal, 0.0005f, 0.0048f, color, 0.97f);
            }
        }
}

static vec3s horizon_color(void)
{
    return VECTOR(0.98f, 0.62f, 0.45f);
}

static void sculpt_sky(sculptor *work)
{
    const int count = 6000;
    for (int index = 0; index < count; index++) {
        float height = 1.0f - 1.25f * ((float)index + 0.5f) / (float)count;
        float angle = 2.3999632f * (float)index;
        float radius = sqrtf(1.0f - height * height);
        vec3s direction = VECTOR(radius * cosf(angle), height, radius * sinf(angle));
        vec3s color = blend(blend(horizon_color(), VECTOR(0.45f, 0.3f, 0.55f), 6.0f * height),
                            VECTOR(0.06f, 0.08f, 0.24f), 2.8f * height - 0.3f);
        add_splat(work, glms_vec3_scale(direction, 60.0f), direction, 0.1f, 3.2f, color, 0.6f);
    }
    for (int star = 0; star < 1500; star++) {
        vec3s direction = any_direction(work);
        float size = between(work, 0.02f, 0.05f);
        if (direction.y > 0.15f)
            add_splat(work, glms_vec3_scale(direction, 50.0f), direction, size, size, VECTOR(1.0f, 0.97f, 0.9f),
                      fminf(2.5f * direction.y, 1.0f));
    }
}

static vec3s hazy(vec3s color, float distance)
{
    return blend(color, VECTOR(0.42f, 0.33f, 0.45f), 1.0f - expf(-0.035f * distance));
}

static void sculpt_meadow(sculptor *work)
{
    const vec3s up = {{0.0f, 1.0f, 0.0f}};
    const vec3s petals[3] = {{{1.0f, 0.55f, 0.6f}}, {{1.0f, 0.9f, 0.55f}}, {{0.75f, 0.7f, 1.0f}}};
    for (int index = 0; index < 150000; index++) {
        /* Sparser and larger with distance, so that each covers a similar angle. */
        float distance = 2.5f * (expf(2.7f * sqrtf(between(work, 0.0f, 1.0f))) - 1.0f) * between(work, 0.0f, 1.0f);
        float angle = between(work, 0.0f, TURN);
        float size = 1.0f + 0.22f * distance;
        vec3s root = VECTOR(distance * cosf(angle), 0.0f, distance * sinf(angle));
        float patch = sinf(1.3f * root.x + 2.0f * sinf(0.7f * root.z)) * sinf(1.1f * root.z);
        float shade = 1.0f - 0.55f * expf(-1.2f * root.x * root.x - 4.0f * root.z * root.z);
        vec3s green = glms_vec3_scale(blend(VECTOR(0.1f, 0.3f, 0.25f), VECTOR(0.36f, 0.52f, 0.26f),
                                            0.45f + 0.25f * patch + between(work, -0.35f, 0.35f)),
                                      shade);
        if (index % 6 == 0) {
            add_splat(work, root, up, 0.002f, 0.05f * size * size, hazy(VECTOR(0.05f, 0.13f, 0.13f), distance), 0.9f);
        } else if (index % 97 == 1) {
            add_splat(work, along(root, up, between(work, 0.12f, 0.22f)), along(up, any_direction(work), 0.7f), 0.004f,
                      0.009f * size, hazy(glms_vec3_scale(petals[index % 3], shade), distance), 1.0f);
        } else {
            vec3s lean = glms_vec3_normalize(along(up, any_direction(work), 0.45f));
            float length = between(work, 0.02f, 0.045f);
            add_splat(work, along(root, lean, 2.0f * length), lean, length, 0.0022f * size * size,
                      hazy(green, distance), 0.95f);
        }
    }
}

typedef struct branch {
    vec3s start;
    vec3s direction;
    int level;
} branch;

static void add_blossom(sculptor *work, vec3s center)
{
    for (int petal = 0; petal < 110; petal++) {
        vec3s outward = any_direction(work);
        vec3s pink = blend(VECTOR(1.0f, 0.55f, 0.68f), VECTOR(1.0f, 0.86f, 0.88f), between(work, 0.0f, 1.0f));
        add_splat(work, along(center, outward, between(work, 0.04f, 0.24f)), any_direction(work), 0.003f, 0.013f,
                  lit(pink, outward, plait_clamp(0.45f + 0.3f * center.y, 0.0f, 1.1f), 0.0f), 0.9f);
    }
}

static void sculpt_tree(sculptor *work)
{
    enum {
        LEVELS = 6,
        FORKS = 3
    };
    branch waiting[LEVELS * FORKS] = {{VECTOR(0.0f, 0.0f, 0.0f), VECTOR(0.05f, 1.0f, 0.0f), 0}};
    for (int count = 1; count > 0;) {
        branch next = waiting[--count];
        float length = 0.85f * powf(0.72f, (float)next.level);
        float width = 0.045f * powf(0.6f, (float)next.level);
        for (int step = 0; step < 24; step++) {
            vec3s outward = any_direction(work);
            add_splat(
                work, along(along(next.start, next.direction, length * (float)step / 24.0f), outward, 0.5f * width),
                next.direction, length / 14.0f, 0.7f * width, lit(VECTOR(0.3f, 0.2f, 0.2f), outward, 1.0f, 0.0f), 1.0f);
        }
        vec3s end = along(next.start, next.direction, length);
        if (next.level >= LEVELS - 2)
            add_blossom(work, end);
        for (int fork = 0; fork < FORKS && next.level < LEVELS - 1; fork++)
            waiting[count++] =
                (branch){end, glms_vec3_normalize(along(next.direction, any_direction(work), 0.85f)), next.level + 1};
    }
}

static void sculpt_fireflies(sculptor *work)
{
    for (int index = 0; index < 70; index++) {
        vec3s position = VECTOR(between(work, -2.2f, 2.0f), 0.0f, 0.0f);
        position.y = between(work, 0.25f, 1.5f);
        position.z = between(work, 0.4f, 1.5f);
        float size = between(work, 0.002f, 0.005f);
        add_splat(work, position, sun, 4.0f * size, 4.0f * size, VECTOR(1.2f, 0.95f, 0.4f), 0.25f);
        add_splat(work, position, sun, size, size, VECTOR(1.5f, 1.4f, 1.0f), 1.0f);
    }
}

static bool load_shape(void *user, const plait_load *load, plait_asset *asset, plait_error *error)
{
    (void)user;
    static const char *const names[] = {"plait", "sky", "meadow", "tree", "fireflies", NULL};
    static void (*const sculpt[])(sculptor *) = {sculpt_plait, sculpt_sky, sculpt_meadow, sculpt_tree,
                                                 sculpt_fireflies};
    int shape = 0;
    sculptor work = {.seed = 7};
    if (!load->choice(load, "shape", names, &shape, error) || !splat_cloud_allocate(&work.cloud, MOST_SPLATS, 0, error))
        return false;
    work.cloud.count = 0;
    work.cloud.up = PLAIT_UP_PLUS_Y;
    sculpt[shape](&work);
    bool done = splat_asset_create(load, &work.cloud, asset, error);
    splat_cloud_free(&work.cloud);
    return done;
}

plait_renderer splat_shape_renderer(void)
{
    static const char *const options[] = {"shape", NULL};
    plait_renderer renderer = splat_renderer;
    renderer.name = "shape";
    renderer.options = options;
    renderer.accepts = NULL;
    renderer.load = load_shape;
    return renderer;
}
