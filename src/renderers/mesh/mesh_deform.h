/* Morphing and skinning one vertex. */
#pragma once

#include "base/vector.h"
#include "formats/mesh_model.h"

/* The vertices of one part. The pointers are to the device's memory. */
typedef struct mesh_deformation {
    const mesh_position *positions;
    const mesh_vertex *vertices;
    const mesh_influence *influences;
    const mesh_delta *deltas;
    const mesh_matrix *joints;
    const float *weights;
    mesh_position *moved_positions;
    mesh_vertex *moved_vertices;
    size_t vertex_count;
    int influence_sets; /* 0 without a skin */
    int target_count;
} mesh_deformation;

PLAIT_INLINE void mesh_add_joint(mesh_matrix *sum, const mesh_matrix *joint, float weight)
{
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            sum->rows[row][column] += weight * joint->rows[row][column];
}

PLAIT_INLINE mesh_matrix mesh_blend_joints(const mesh_deformation *part, size_t index)
{
    mesh_matrix sum = {{{0.0f}}};
    for (int slot = 0; slot < 4 * part->influence_sets; slot++) {
        const mesh_influence *influence = &part->influences[(size_t)(slot / 4) * part->vertex_count + index];
        mesh_add_joint(&sum, &part->joints[influence->joints[slot % 4]], influence->weights[slot % 4]);
    }
    return sum;
}

PLAIT_INLINE void mesh_deform_vertex(const mesh_deformation *part, size_t index)
{
    mesh_vertex vertex = part->vertices[index];
    vector3 position = vector_load(part->positions[index].xyz);
    vector3 normal = vector_load(vertex.normal);
    for (int target = 0; target < part->target_count; target++) {
        float weight = part->weights[target];
        if (weight == 0.0f)
            continue;
        const mesh_delta *delta = &part->deltas[(size_t)target * part->vertex_count + index];
        position = vector_add_scaled(position, vector_load(delta->position), weight);
        normal = vector_add_scaled(normal, vector_load(delta->normal), weight);
    }
    if (part->influence_sets > 0) {
        const mesh_matrix skin = mesh_blend_joints(part, index);
        position = vector_move(skin.rows, position);
        normal = vector_turn_normal(skin.rows, normal);
        if (vertex.tangent[3] != 0) {
            vector3 tangent = vector_normalize(
                vector_turn(skin.rows, vector_make(vertex.tangent[0], vertex.tangent[1], vertex.tangent[2])));
            vertex.tangent[0] = (int8_t)(127.0f * tangent.x);
            vertex.tangent[1] = (int8_t)(127.0f * tangent.y);
            vertex.tangent[2] = (int8_t)(127.0f * tangent.z);
        }
    }
    vector_store(position, part->moved_positions[index].xyz);
    vector_store(vector_normalize(normal), vertex.normal);
    part->moved_vertices[index] = vertex;
}
