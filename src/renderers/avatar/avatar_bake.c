/* Self-shadowing. The mesh is drawn into a depth map from each of many directions, and what a point finds blocked is
 * taken from the transfer that it would have in the open. So a convex shape's is exact. */
#include "renderers/avatar/avatar_bake.h"

#include "base/box_measures.h"

#include <stdlib.h>

enum {
    AXES = AVATAR_SHADOW_TEXELS / 2, /* a map keeps the nearest and the farthest depth, so each serves two directions */
    MAP_SIZE = 384,
    TASK_POINTS = 4096,
};

/* Along its normal, in texels: enough that a point's own surface does not shade it. */
#define LIFT 1.5f

typedef struct depth_span {
    float low;
    float high;
} depth_span;

typedef struct baking {
    const avatar_surface *surface;
    const vector3 *points;
    avatar_material *materials;
    size_t count;
    vector3 center;
    float texel;
    vector3 axes[AXES];
    float areas[AXES];
    int texels[AXES][2]; /* along each, and against it */
    depth_span *maps;    /* one for each thread */
    vector3 *projected;  /* the surface's positions, for each thread */
    uint8_t *blocked;    /* [axis][point] */
} baking;

static float edge_area(vector3 from, vector3 to, float x, float y)
{
    return (to.x - from.x) * (y - from.y) - (to.y - from.y) * (x - from.x);
}

/* Texels' centres are at whole numbers. */
static void draw_triangle(vector3 a, vector3 b, vector3 c, depth_span *map)
{
    int left = (int)(plait_min(a.x, plait_min(b.x, c.x)) + 0.999f);
    int right = (int)plait_max(a.x, plait_max(b.x, c.x));
    int top = (int)(plait_min(a.y, plait_min(b.y, c.y)) + 0.999f);
    int bottom = (int)plait_max(a.y, plait_max(b.y, c.y));
    float inverse_area = 1.0f / edge_area(a, b, c.x, c.y);
    for (int y = top; y <= bottom; y++)
        for (int x = left; x <= right; x++) {
            float of_a = edge_area(b, c, (float)x, (float)y) * inverse_area;
            float of_b = edge_area(c, a, (float)x, (float)y) * inverse_area;
            if (!(of_a >= 0.0f && of_b >= 0.0f && of_a + of_b <= 1.0001f))
                continue;
            float depth = c.z + of_a * (a.z - c.z) + of_b * (b.z - c.z);
            depth_span *span = &map[y * MAP_SIZE + x];
            *span = (depth_span){plait_min(depth, span->low), plait_max(depth, span->high)};
        }
}

static vector3 project(const baking *work, const vector3 frame[3], vector3 point)
{
    vector3 away = vector_scale(vector_subtract(point, work->center), 1.0f / work->texel);
    return vector_make(plait_clamp(vector_dot(away, frame[0]) + 0.5f * MAP_SIZE, 0.0f, MAP_SIZE - 1),
                       plait_clamp(vector_dot(away, frame[1]) + 0.5f * MAP_SIZE, 0.0f, MAP_SIZE - 1),
                       vector_dot(away, frame[2]));
}

static void look_along(void *context, int axis, int thread)
{
    const baking *work = context;
    const avatar_surface *surface = work->surface;
    depth_span *map = work->maps + (size_t)thread * MAP_SIZE * MAP_SIZE;
    vector3 *projected = work->projected + (size_t)thread * surface->positions.count;
    vector3 along = work->axes[axis];
    vector3 across = vector_normalize(vector_cross(along, vector_make(0.0f, 1.0f, 0.0f)));
    const vector3 frame[3] = {across, vector_cross(along, across), along};
    for (int texel = 0; texel < MAP_SIZE * MAP_SIZE; texel++)
        map[texel] = (depth_span){INFINITY, -INFINITY};
    for (size_t index = 0; index < surface->positions.count; index++)
        projected[index] = project(work, frame, surface->positions.items[index]);
    for (const uint32_t *corners = surface->indices.items; corners < surface->indices.items + surface->indices.count;
         corners += 3)
        draw_triangle(projected[corners[0]], projected[corners[1]], projected[corners[2]], map);
    for (size_t index = 0; index < work->count; index++) {
        vector3 normal = vector_load(work->materials[index].values + AVATAR_NORMAL);
        vector3 at = project(work, frame, vector_add_scaled(work->points[index], normal, LIFT * work->texel));
        depth_span span = map[(int)(at.y + 0.5f) * MAP_SIZE + (int)(at.x + 0.5f)];
        work->blocked[(size_t)axis * work->count + index] =
            vector_dot(normal, along) > 0.0f ? span.high > at.z : span.low < at.z;
    }
}

static void sum_transfer(void *context, int task, int thread)
{
    (void)thread;
    const baking *work = context;
    size_t first = (size_t)task * TASK_POINTS;
    for (size_t index = first; index < first + TASK_POINTS && index < work->count; index++) {
        float *transfer = work->materials[index].values + AVATAR_TRANSFER;
        vector3 normal = vector_load(work->materials[index].values + AVATAR_NORMAL);
        for (int term = 0; term < ENVIRONMENT_TERMS; term++)
            transfer[term] = environment_basis(term, normal);
        for (int axis = 0; axis < AXES; axis++) {
            if (!work->blocked[(size_t)axis * work->count + index])
                continue;
            float cosine = vector_dot(normal, work->axes[axis]);
            avatar_add_shadow(work->materials[index].values, work->texels[axis][cosine < 0.0f]);
            vector3 direction = vector_scale(work->axes[axis], copysignf(1.0f, cosine));
            /* The environment's terms have the cosine lobe's factor for their band in them already. */
            UNROLL
            for (int term = 0; term < ENVIRONMENT_TERMS; term++)
                transfer[term] -= work->areas[axis] / (float)M_PI * fabsf(cosine) * environment_basis(term, direction) *
                                  (term == 0   ? 1.0f
                                   : term <= 3 ? 1.5f
                                               : 4.0f);
        }
    }
}

/* The shadow map's texels, in opposite pairs. */
static void choose_axes(baking *work)
{
    for (int texel = 0, axis = 0; texel < AVATAR_SHADOW_TEXELS; texel++)
        for (int other = texel + 1; other < AVATAR_SHADOW_TEXELS; other++) {
            vector3 direction = avatar_shadow_direction(texel);
            if (vector_length(vector_add(direction, avatar_shadow_direction(other))) > 1e-3f)
                continue;
            work->axes[axis] = vector_normalize(direction);
            work->areas[axis] = 4.0f / AVATAR_SHADOW_TEXELS / powf(vector_length(direction), 3.0f);
            work->texels[axis][0] = texel;
            work->texels[axis++][1] = other;
        }
}

/* A direction is blocked where the transfer lets in less than half of what an open surface would. */
void avatar_guess_shadows(avatar_material *material)
{
    for (int texel = 0; texel < AVATAR_SHADOW_TEXELS; texel++) {
        vector3 direction = vector_normalize(avatar_shadow_direction(texel));
        vector3 normal = vector_load(material->values + AVATAR_NORMAL);
        float excess = 0.0f;
        UNROLL
        for (int term = 0; term < ENVIRONMENT_TERMS; term++)
            excess += environment_weight(term) * environment_basis(term, direction) *
                      (material->values[AVATAR_TRANSFER + term] - 0.5f * environment_basis(term, normal));
        if (excess < 0.0f && vector_dot(normal, direction) > 0.0f)
            avatar_add_shadow(material->values, texel);
    }
}

plait_box avatar_surface_box(const avatar_surface *surface)
{
    plait_box box = box_empty();
    for (size_t index = 0; index < surface->positions.count; index++) {
        vector3 position = surface->positions.items[index];
        box_include(&box, (float[]){position.x, position.y, position.z});
    }
    return box;
}

bool avatar_bake(const avatar_surface *surface, const vector3 *points, avatar_material *materials, size_t count,
                 const plait_threads *threads, plait_error *error)
{
    plait_box box = avatar_surface_box(surface);
    baking work = {surface, points, materials, count, box_center(&box)};
    for (size_t index = 0; index < surface->positions.count; index++)
        work.texel =
            plait_max(vector_length(vector_subtract(surface->positions.items[index], work.center)), work.texel);
    work.texel = plait_max(2.0f * work.texel / (MAP_SIZE - 8), 1e-20f);
    choose_axes(&work);
    work.maps = allocate_bulk((size_t)threads->count * MAP_SIZE * MAP_SIZE, sizeof *work.maps, error);
    work.projected = allocate_bulk((size_t)threads->count * surface->positions.count, sizeof(vector3), error);
    work.blocked = allocate_bulk(count, AXES, error);
    bool done = work.maps && work.projected && work.blocked;
    if (done) {
        plait_parallel_for(threads, AXES, look_along, &work);
        plait_parallel_for(threads, divide_up((int)count, TASK_POINTS), sum_transfer, &work);
    }
    free(work.maps);
    free(work.projected);
    free(work.blocked);
    return done;
}
