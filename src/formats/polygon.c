/* Ear clipping. A convex polygon becomes the fan around its first corner. */
#include "base/vector.h"
#include "formats/mesh_readers.h"

#include "base/guard.h"

#include <meshoptimizer.h>

/* Clipping takes up to the cube of the corners, so the rare polygon with more is taken to be convex. */
#define MOST_CLIPPED_CORNERS 1024

static float turn(const polygon_corner *a, const polygon_corner *b, const polygon_corner *c, vector3 normal)
{
    vector3 origin = vector_load(a->xyz);
    return vector_dot(
        vector_cross(vector_subtract(vector_load(b->xyz), origin), vector_subtract(vector_load(c->xyz), origin)),
        normal);
}

static bool is_ear(const polygon_corner *corners, size_t count, size_t tip, vector3 normal)
{
    const polygon_corner *before = &corners[(tip + count - 1) % count];
    const polygon_corner *after = &corners[(tip + 1) % count];
    if (turn(before, &corners[tip], after, normal) <= 0.0f)
        return false;
    for (size_t step = 2; step + 1 < count; step++) {
        const polygon_corner *other = &corners[(tip + step) % count];
        if (turn(before, &corners[tip], other, normal) > 0.0f && turn(&corners[tip], after, other, normal) > 0.0f &&
            turn(after, before, other, normal) >= 0.0f)
            return false;
    }
    return true;
}

void polygon_triangulate(polygon_corner *corners, size_t count, uint32_t *indices)
{
    vector3 normal = vector_fill(0.0f);
    vector3 origin = vector_load(corners[0].xyz);
    for (size_t index = 2; count > 3 && index < count; index++)
        normal = vector_add(normal, vector_cross(vector_subtract(vector_load(corners[index - 1].xyz), origin),
                                                 vector_subtract(vector_load(corners[index].xyz), origin)));
    size_t tip = 1;
    for (size_t misses = 0; count > 3 && count <= MOST_CLIPPED_CORNERS && misses < count; tip %= count) {
        if (!is_ear(corners, count, tip, normal)) {
            misses++;
            tip++;
            continue;
        }
        *indices++ = corners[(tip + count - 1) % count].index;
        *indices++ = corners[tip].index;
        *indices++ = corners[(tip + 1) % count].index;
        memmove(corners + tip, corners + tip + 1, (--count - tip) * sizeof *corners);
        misses = 0;
    }
    for (size_t index = 2; index < count; index++) {
        *indices++ = corners[0].index;
        *indices++ = corners[index - 1].index;
        *indices++ = corners[index].index;
    }
}

typedef struct welding {
    mesh_primitive *primitive;
    uint32_t *indices;
    const void *corners;
    size_t corner_bytes;
} welding;

static bool weld(void *context, int index, plait_error *error)
{
    (void)index, (void)error;
    const welding *work = context;
    size_t count = 3 * work->primitive->triangle_count;
    work->primitive->vertex_count =
        meshopt_generateVertexRemap(work->indices, NULL, count, work->corners, count, work->corner_bytes);
    return true;
}

uint32_t *polygon_weld_corners(mesh_model *model, mesh_primitive *primitive, const void *corners, size_t corner_bytes,
                               plait_error *error)
{
    size_t count = 3 * primitive->triangle_count;
    primitive->first_vertex = model->vertices.count;
    primitive->first_index = model->indices.count;
    if (!array_resize(&model->indices, primitive->first_index + count, error))
        return NULL;
    uint32_t *indices = model->indices.items + primitive->first_index;
    bool done = run_guarded(weld, &(welding){primitive, indices, corners, corner_bytes}, 0, error) &&
                mesh_add_vertices(model, primitive->vertex_count, error);
    return done ? indices : NULL;
}

void polygon_face_normals(mesh_model *model, const mesh_primitive *primitive)
{
    for (size_t triangle = 0; primitive->attributes & MESH_HAS_NORMALS && triangle < primitive->triangle_count;
         triangle++) {
        uint32_t *corners = model->indices.items + primitive->first_index + 3 * triangle;
        vector3 points[3];
        vector3 normal = {0};
        for (int corner = 0; corner < 3; corner++) {
            size_t vertex = primitive->first_vertex + corners[corner];
            points[corner] = vector_load(model->positions.items[vertex].xyz);
            normal = vector_add(normal, vector_load(model->vertices.items[vertex].normal));
        }
        vector3 front = vector_cross(vector_subtract(points[1], points[0]), vector_subtract(points[2], points[0]));
        if (vector_dot(front, normal) < 0.0f) {
            uint32_t second = corners[1];
            corners[1] = corners[2];
            corners[2] = second;
        }
    }
}
