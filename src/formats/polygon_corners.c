/* For formats that list faces by their corners: which corners are one vertex, and which way each face winds. */
#include "base/digest.h"
#include "base/vector.h"
#include "formats/mesh_readers.h"

#include <stdlib.h>

typedef uint32_t __attribute__((may_alias)) corner_word;

PLAIT_INLINE bool same_words(const corner_word *first, const corner_word *second, size_t count)
{
    uint32_t difference = 0;
    for (size_t word = 0; word < count; word++)
        difference |= first[word] ^ second[word];
    return difference == 0;
}

/* A hash table of the first corner of each kind, from 1. A corner first tries the slot of its position, which most have
 * to themselves, so the table is visited in the order of the file and not at random. Returns how many kinds there are.
 */
static size_t weld(const corner_word *corners, size_t width, size_t count, uint32_t *slots, size_t mask,
                   uint32_t *indices)
{
    uint32_t kinds = 0;
    for (size_t index = 0; index < count; index++) {
        const corner_word *corner = corners + index * width;
        size_t slot = corner[0] & mask;
        while (slots[slot] && !same_words(corners + (slots[slot] - 1) * width, corner, width)) {
            uint64_t digest = 0;
            for (size_t word = 0; word < width; word++)
                digest = digest_add(digest, corner[word]);
            slot = (slot + (digest >> 32 | 1)) & mask;
        }
        indices[index] = slots[slot] ? indices[slots[slot] - 1] : kinds++;
        slots[slot] = slots[slot] ? slots[slot] : (uint32_t)index + 1;
    }
    return kinds;
}

uint32_t *polygon_weld_corners(mesh_model *model, mesh_primitive *primitive, const void *corners, size_t corner_bytes,
                               plait_error *error)
{
    size_t count = 3 * primitive->triangle_count;
    size_t slot_count = 4;
    while (slot_count < count + count / 4 + 1)
        slot_count *= 2;
    primitive->first_vertex = model->vertices.count;
    primitive->first_index = model->indices.count;
    uint32_t *slots = mesh_check_triangles(primitive->triangle_count, error) &&
                              array_resize(&model->indices, primitive->first_index + count, error)
                          ? allocate(slot_count, sizeof *slots, error)
                          : NULL;
    if (!slots)
        return NULL;
    uint32_t *indices = model->indices.items + primitive->first_index;
    primitive->vertex_count = weld(corners, corner_bytes / sizeof(uint32_t), count, slots, slot_count - 1, indices);
    free(slots);
    return mesh_add_vertices(model, primitive->vertex_count, error) ? indices : NULL;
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
