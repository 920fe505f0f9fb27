/* How far the clips take the body and its wearables: in each pose that impostors show, and in all of them. */
#include "base/box_measures.h"
#include "renderers/crowd/crowd_roster.h"
#include "renderers/crowd/crowd_sprite.h"

#include <stdlib.h>

#define MOST_POSES 4096.0f
#define POSE_MULTIPLE 12   /* of every size's stride */
#define BLENDING_ROOM 0.2f /* heights: what fades and emotes may add to the clips' reach */

typedef struct measuring {
    crowd_rig rig;
    mesh_matrix *bones;
    mesh_matrix *palette;
    ARRAY(mesh_position) points;
} measuring;

/* A part that is simplified away is measured at the last level that has it. */
static const crowd_span *coarse_span(const crowd_rig *rig, int part)
{
    const crowd_span *span = &rig->spans[part * PLAIT_CROWD_LEVELS + CROWD_IMPOSTOR_LEVEL];
    while (span->patch_count == 0 && span > &rig->spans[part * PLAIT_CROWD_LEVELS])
        span--;
    return span;
}

static bool skin_points(measuring *self, const crowd_play *play, plait_error *error)
{
    const crowd_rig *rig = &self->rig;
    for (int bone = 0; bone < rig->bone_count; bone++)
        self->bones[bone] = crowd_pose_bone(rig, play, bone, false);
    crowd_chain_bones(rig, self->bones, self->palette);
    self->points.count = 0;
    for (int part = 0; part < rig->part_count; part++) {
        const crowd_span *span = coarse_span(rig, part);
        if (!array_reserve(&self->points, self->points.count + span->vertex_count + 1, error))
            return false;
        for (uint32_t number = 0; number < span->patch_count; number++) {
            const crowd_patch *patch = &rig->patches[span->first_patch + number];
            for (int vertex = 0; vertex < patch->vertex_count; vertex++) {
                const mesh_matrix skin = crowd_blend_joints(rig, patch, self->palette, vertex);
                vector_store(crowd_skin_position(&skin, rig->values + patch->first_value + vertex,
                                                 crowd_pitch(patch->vertex_count)),
                             self->points.items[self->points.count++].xyz);
            }
        }
    }
    return true;
}

static crowd_cylinder enclose(const measuring *self, float margin)
{
    plait_box box = box_empty();
    for (size_t index = 0; index < self->points.count; index++)
        box_include(&box, self->points.items[index].xyz);
    crowd_cylinder around = {box_center(&box), 0.0f, 0.5f * (box.max[1] - box.min[1]) + margin};
    for (size_t index = 0; index < self->points.count; index++) {
        vector3 away = vector_subtract(vector_load(self->points.items[index].xyz), around.center);
        around.radius = plait_max(away.x * away.x + away.z * away.z, around.radius);
    }
    around.radius = sqrtf(around.radius) + margin;
    return around;
}

bool crowd_measure_poses(crowd_asset *asset, plait_error *error)
{
    measuring self = {crowd_host_rig(asset), allocate(asset->parents.count, sizeof(mesh_matrix), error),
                      allocate(asset->joints.count, sizeof(mesh_matrix), error)};
    bool done = self.bones && self.palette;
    plait_box reach = box_empty();
    for (crowd_clip *clip = asset->clips.items; done && clip < asset->clips.items + asset->clips.count; clip++) {
        clip->first_pose = asset->poses.count;
        clip->pose_count =
            POSE_MULTIPLE * (int)ceilf(plait_min(clip->seconds * CROWD_POSES_PER_SECOND, MOST_POSES) / POSE_MULTIPLE);
        for (int pose = 0; done && pose < clip->pose_count; pose++) {
            crowd_play play = {0};
            crowd_seek(clip, (double)pose / clip->pose_count, CROWD_CLIP, &play);
            done = skin_points(&self, &play, error);
            crowd_cylinder around = enclose(&self, crowd_level_error(CROWD_IMPOSTOR_LEVEL) * asset->height);
            float radius = hypotf(around.center.x, around.center.z) + around.radius;
            done = done && array_push(&asset->poses, around, error) &&
                   (radius + fabsf(around.center.y) + around.half_height < 1e12f ||
                    fail(error, "the clip \"%s\" takes the body out of the range of floats",
                         asset->clip_names.items[clip - asset->clips.items]));
            box_include(&reach, (float[]){radius, around.center.y - around.half_height, 0.0f});
            box_include(&reach, (float[]){radius, around.center.y + around.half_height, 0.0f});
        }
    }
    reach = box_grow(reach, BLENDING_ROOM * asset->height);
    asset->reach = (crowd_cylinder){
        {0.0f, 0.5f * (reach.min[1] + reach.max[1]), 0.0f}, reach.max[0], 0.5f * (reach.max[1] - reach.min[1])};
    free(self.bones);
    free(self.palette);
    free(self.points.items);
    return done;
}
