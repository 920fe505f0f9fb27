/* Posing takes a vector of bones at a time, and skinning a vector of vertices. Both read whole rows, with no gather. */
#include "renderers/crowd/crowd_loops.h"
#include "renderers/mesh/mesh_cpu.h"

enum {
    MATRIX_FLOATS = 12
};

/* `layers` must be a constant. */
PLAIT_INLINE void pose_bones(const crowd_rig *restrict rig, const crowd_play *restrict play, int first, bool layers,
                             float rows[restrict MATRIX_FLOATS][CROWD_LANES])
{
    VECTOR_LOOP
    for (int lane = 0; lane < CROWD_LANES; lane++) {
        const mesh_matrix matrix = crowd_pose_bone(rig, play, first + lane, layers);
        UNROLL
        for (int index = 0; index < MATRIX_FLOATS; index++)
            rows[index][lane] = matrix.rows[index / 4][index % 4];
    }
}

PLAIT_INLINE mesh_matrix matrix_in_lane(float rows[MATRIX_FLOATS][CROWD_LANES], int lane)
{
    mesh_matrix matrix;
    UNROLL
    for (int index = 0; index < MATRIX_FLOATS; index++)
        matrix.rows[index / 4][index % 4] = rows[index][lane];
    return matrix;
}

void SIMD_NAME(crowd_pose_avatar)(void *context, int task, int thread)
{
    (void)thread;
    const crowd_batch *batch = context;
    const crowd_rig rig = batch->rig;
    const crowd_play play = batch->tasks[task].play;
    mesh_matrix bones[CROWD_MOST_BONES];
    for (int first = 0; first < rig.bone_count; first += CROWD_LANES) {
        float rows[MATRIX_FLOATS][CROWD_LANES];
        if (crowd_has_layers(&play))
            pose_bones(&rig, &play, first, true, rows);
        else
            pose_bones(&rig, &play, first, false, rows);
        for (int lane = 0; lane < CROWD_LANES; lane++)
            bones[first + lane] = matrix_in_lane(rows, lane);
    }
    if (rig.bone_count > 0)
        crowd_chain_bones(&rig, bones, batch->palettes + (size_t)task * (size_t)rig.joint_count);
}

/* crowd_blend_joints for CROWD_LANES vertices. */
PLAIT_INLINE void blend_joints(const crowd_rig *rig, const crowd_patch *patch, const mesh_matrix *palette, int first,
                               float sums[restrict MATRIX_FLOATS][CROWD_LANES])
{
    memset(sums, 0, MATRIX_FLOATS * sizeof *sums);
    for (int joint = 0; joint < patch->joint_count; joint++) {
        const mesh_matrix *matrix = &palette[rig->patch_joints[patch->first_joint + (uint32_t)joint]];
        const float *weights = crowd_weights(rig, patch, joint) + first;
        VECTOR_LOOP
        for (int lane = 0; lane < CROWD_LANES; lane++) {
            UNROLL
            for (int index = 0; index < MATRIX_FLOATS; index++)
                sums[index][lane] += weights[lane] * matrix->rows[index / 4][index % 4];
        }
    }
}

/* `packs` must be a constant. */
PLAIT_INLINE void skin_patch(const crowd_rig *rig, const crowd_patch *patch, const mesh_matrix *palette, bool packs,
                             float packing, void *restrict vertices)
{
    int pitch = crowd_pitch(patch->vertex_count);
    for (int first = 0; first < pitch; first += CROWD_LANES) {
        float sums[MATRIX_FLOATS][CROWD_LANES];
        const float *rows = rig->values + patch->first_value + first;
        blend_joints(rig, patch, palette, first, sums);
        VECTOR_LOOP
        for (int lane = 0; lane < CROWD_LANES; lane++) {
            const mesh_matrix skin = matrix_in_lane(sums, lane);
            crowd_skin_vertex(&skin, rows + lane, pitch, packs, packing, vertices, first + lane);
        }
    }
}

void SIMD_NAME(crowd_skin_clusters)(void *context, int index, int thread)
{
    (void)thread;
    const crowd_batch *batch = context;
    int share_count = divide_up((int)batch->most_clusters, CROWD_CLUSTERS_PER_TASK);
    const crowd_task *task = &batch->tasks[index / share_count];
    const mesh_matrix *palette = batch->palettes + (size_t)(index / share_count) * (size_t)batch->rig.joint_count;
    uint32_t first = (uint32_t)(index % share_count) * CROWD_CLUSTERS_PER_TASK;
    for (uint32_t number = first; number < first + CROWD_CLUSTERS_PER_TASK && number < task->mesh.cluster_count;
         number++) {
        mesh_cluster *cluster = &task->mesh.clusters[number];
        const crowd_patch *patch = crowd_merge_cluster(&batch->rig, task, number, cluster);
        union {
            mesh_wide_vertex wide[MESH_CLUSTER_VERTICES];
            mesh_packed_vertex packed[MESH_CLUSTER_VERTICES];
        } vertices;
        if (task->mesh.packing > 0.0f)
            skin_patch(&batch->rig, patch, palette, true, task->mesh.packing, &vertices);
        else
            skin_patch(&batch->rig, patch, palette, false, 0.0f, &vertices);
        size_t bytes = crowd_vertex_bytes(task->mesh);
        memcpy((char *)crowd_vertices(task->mesh) + cluster->first_vertex * bytes, &vertices,
               (size_t)cluster->vertex_count * bytes);
    }
}
