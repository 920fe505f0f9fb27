#include "renderers/crowd/crowd_simplify.h"

#include "base/box_measures.h"

#include <meshoptimizer.h>
#include <stdlib.h>

/* Simplifying sees only shape, and would straighten an elbow away. So each joint's vertices are pushed aside, by this
 * share of their extent, which makes a bend of wherever weights change. */
#define JOINT_PUSH 0.05f
/* Tolerances, across a part that is only a few pixels wherever its level is used. Its seams don't show, and would keep
 * hundreds of triangles in such things as teeth. */
#define SEAMLESS_EXTENT 12.0f

mesh_matrix *crowd_simplifying_pose(const crowd_asset *asset, plait_error *error)
{
    plait_box *boxes = allocate(asset->joints.count, sizeof *boxes, error);
    if (!boxes)
        return NULL;
    for (size_t index = 0; index < asset->joints.count; index++)
        boxes[index] = box_empty();
    for (const crowd_piece *piece = asset->pieces.items; piece < asset->pieces.items + asset->pieces.count; piece++)
        for (size_t vertex = 0; vertex < piece->mesh.positions.count; vertex++)
            for (int slot = 0; slot < 4 * piece->influence_sets; slot++) {
                uint32_t joint;
                if (crowd_influence(piece, vertex, slot, &joint) > 0.5f)
                    box_include(&boxes[joint], piece->mesh.positions.items[vertex].xyz);
            }
    mesh_matrix *palette = allocate(asset->joints.count, sizeof *palette, error);
    for (size_t index = 0; palette && index < asset->joints.count; index++) {
        const mesh_joint *joint = &asset->joints.items[index];
        mesh_matrix *matrix = &palette[index];
        *matrix = crowd_after(crowd_bone_rest(asset, joint->node), &joint->inverse_bind);
        plait_box box = affine_box(matrix->rows, &boxes[index]);
        float extent = box_is_empty(&box) ? 0.0f : box_diagonal(&box);
        for (int axis = 0; axis < 3; axis++)
            matrix->rows[axis][3] += JOINT_PUSH * extent * sinf(2.4f * (float)(joint->node * (axis + 1)));
    }
    free(boxes);
    return palette;
}

static void pose_piece(const mesh_matrix *palette, const crowd_piece *piece, mesh_position *posed)
{
    const mesh_model *mesh = &piece->mesh;
    mesh_deformation skin = {.influences = mesh->influences.items,
                             .joints = palette,
                             .vertex_count = mesh->positions.count,
                             .influence_sets = piece->influence_sets};
    for (size_t index = 0; index < mesh->positions.count; index++) {
        const mesh_matrix matrix = mesh_blend_joints(&skin, index);
        vector_store(vector_move(matrix.rows, vector_load(mesh->positions.items[index].xyz)), posed[index].xyz);
    }
}

/* Only the vertices that are used, or the others would lock them. */
static bool collapse(const crowd_piece *piece, const mesh_matrix *palette, float tolerance, crowd_surface *result,
                     plait_error *error)
{
    const mesh_model *mesh = &piece->mesh;
    size_t count = mesh->positions.count;
    mesh_position *posed = allocate(2 * count, sizeof *posed, error);
    uint32_t *numbers = allocate(2 * count, sizeof *numbers, error);
    if (posed && numbers) {
        uint32_t *originals = numbers + count;
        mesh_position *used = posed + count;
        pose_piece(palette, piece, posed);
        size_t used_count = meshopt_optimizeVertexFetchRemap(numbers, result->indices, result->count, count);
        meshopt_remapIndexBuffer(result->indices, result->indices, result->count, numbers);
        meshopt_remapVertexBuffer(used, posed, count, sizeof *posed, numbers);
        for (uint32_t index = 0; index < count; index++)
            if (numbers[index] != UINT32_MAX)
                originals[numbers[index]] = index;
        float extent = meshopt_simplifyScale(used->xyz, used_count, sizeof *used);
        result->count = !(extent > tolerance)
                            ? 0
                            : meshopt_simplify(result->indices, result->indices, result->count, used->xyz, used_count,
                                               sizeof *used, 0, tolerance / extent, 0, NULL);
        if (result->count > 0 && extent < SEAMLESS_EXTENT * tolerance)
            result->count = meshopt_simplifySloppy(result->indices, result->indices, result->count, used->xyz,
                                                   used_count, sizeof *used, 0, tolerance / extent, NULL);
        meshopt_remapIndexBuffer(result->indices, result->indices, result->count, originals);
    }
    bool done = posed && numbers;
    free(posed);
    free(numbers);
    return done;
}

bool crowd_simplify(const crowd_piece *piece, const mesh_matrix *palette, float tolerance, crowd_surface *result,
                    plait_error *error)
{
    const mesh_model *mesh = &piece->mesh;
    *result = (crowd_surface){allocate(mesh->indices.count, sizeof(uint32_t), error), mesh->indices.count};
    if (!result->indices)
        return false;
    memcpy(result->indices, mesh->indices.items, result->count * sizeof(uint32_t));
    return tolerance == 0.0f || collapse(piece, palette, tolerance, result, error);
}
