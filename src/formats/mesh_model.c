#include "base/geometry.h"
#include "formats/mesh_readers.h"

#include <cglm/cglm.h>
#include <stdlib.h>

mesh_material mesh_default_material(void)
{
    mesh_material material = {.base = {1.0f, 1.0f, 1.0f, 1.0f},
                              .metallic = 1.0f,
                              .roughness = 1.0f,
                              .specular = 1.0f,
                              .refraction = 1.5f,
                              .normal_scale = 1.0f,
                              .occlusion_strength = 1.0f,
                              .alpha_cutoff = 0.5f};
    for (int kind = 0; kind < MESH_MAP_COUNT; kind++)
        material.maps[kind] = (mesh_map){.image = MESH_NONE, .transform = {{1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f}}};
    return material;
}

mesh_material mesh_plain_material(float grey)
{
    mesh_material material = mesh_default_material();
    material.base[0] = material.base[1] = material.base[2] = grey;
    material.metallic = material.specular = 0.0f;
    material.double_sided = true;
    return material;
}

mesh_node mesh_default_node(void)
{
    return (mesh_node){.parent = MESH_NONE,
                       .rest = {.rotation = {0.0f, 0.0f, 0.0f, 1.0f}, .scale = {1.0f, 1.0f, 1.0f}}};
}

mesh_matrix mesh_matrix_from_columns(const float columns[16])
{
    mesh_matrix matrix;
    for (int index = 0; index < 12; index++)
        matrix.rows[index / 4][index % 4] = columns[index % 4 * 4 + index / 4];
    return matrix;
}

mesh_matrix mesh_placement_matrix(const mesh_placement *placement)
{
    versor rotation;
    mat3 columns;
    memcpy(rotation, placement->rotation, sizeof rotation);
    glm_quat_normalize(rotation);
    glm_quat_mat3(rotation, columns);
    mesh_matrix matrix;
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++)
            matrix.rows[row][column] = columns[column][row] * placement->scale[column];
        matrix.rows[row][3] = placement->translation[row];
    }
    return matrix;
}

void mesh_place_nodes(const mesh_model *model, const mesh_placement *placements, mesh_matrix *matrices)
{
    for (size_t next = 0; next < model->node_order.count; next++) {
        int index = model->node_order.items[next];
        const mesh_node *node = &model->nodes.items[index];
        const mesh_matrix local =
            node->has_matrix ? node->matrix : mesh_placement_matrix(placements ? &placements[index] : &node->rest);
        if (node->parent == MESH_NONE)
            matrices[index] = local;
        else
            affine_multiply(matrices[node->parent].rows, local.rows, matrices[index].rows);
    }
}

bool mesh_add_vertices(mesh_model *model, size_t count, plait_error *error)
{
    size_t first = model->vertices.count;
    if (count > MESH_MAX_ITEMS - first)
        return fail(error, "it has more than %u vertices; split or simplify it", MESH_MAX_ITEMS);
    if (!array_extend(&model->positions, first + count, error) || !array_resize(&model->vertices, first + count, error))
        return false;
    for (size_t index = first; index < first + count; index++)
        model->vertices.items[index] = (mesh_vertex){.color = {UINT16_MAX, UINT16_MAX, UINT16_MAX, UINT16_MAX}};
    return true;
}

bool mesh_check_triangles(size_t count, plait_error *error)
{
    return count <= MESH_MAX_ITEMS ||
           fail(error, "it has more than %u triangles; split or simplify it", MESH_MAX_ITEMS);
}

bool mesh_place_all(mesh_model *model, plait_error *error)
{
    if (!array_push(&model->nodes, mesh_default_node(), error) || !array_push(&model->node_order, 0, error))
        return false;
    for (size_t index = 0; index < model->primitives.count; index++) {
        mesh_part part = {.primitive = (int)index, .first_joint = MESH_NONE};
        if (!array_push(&model->parts, part, error))
            return false;
    }
    return true;
}

void mesh_model_free(mesh_model *model)
{
    for (size_t index = 0; index < model->images.count; index++)
        free(model->images.items[index].texels);
    for (size_t index = 0; index < model->nodes.count; index++)
        free(model->nodes.items[index].name);
    for (size_t index = 0; index < model->clips.count; index++)
        free(model->clips.items[index].name);
    void *arrays[] = {model->positions.items, model->vertices.items,   model->indices.items,   model->influences.items,
                      model->deltas.items,    model->primitives.items, model->materials.items, model->images.items,
                      model->nodes.items,     model->node_order.items, model->joints.items,    model->weights.items,
                      model->parts.items,     model->clips.items,      model->channels.items,  model->keys.items};
    for (int index = 0; index < COUNT_OF(arrays); index++)
        free(arrays[index]);
    *model = (mesh_model){0};
}
