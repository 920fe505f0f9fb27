/* Ear clipping. A convex polygon becomes the fan around its first corner. */
#include "base/vector.h"
#include "formats/mesh_readers.h"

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
