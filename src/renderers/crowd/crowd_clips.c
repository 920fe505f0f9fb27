/* Clips are sampled at even steps, on the body's own bones, so that posing needs no search and no names.
 *
 * Another file's clip is retargeted: each bone turns from its rest as its namesake does from that file's. The rests may
 * be different poses, such as a T and arms down, so the body's is first bent until its bones point as the other's do.
 */
#include "base/rigid.h"
#include "renderers/crowd/crowd_asset.h"
#include "renderers/mesh/mesh_pose.h"

#include <stdio.h>
#include <stdlib.h>

#define STEPS_PER_SECOND 120.0f /* holds the keys of clips at 24, 30 and 60 a second */
#define MOST_STEPS 8192.0f
#define MOST_KEY_FLOATS ((size_t)1 << 29)
#define SAME_RIG_TOLERANCE 0.02f
#define ALIGNING_ROUNDS 64

typedef struct bone_link {
    int node;           /* of the source, or MESH_NONE */
    int anchor;         /* the nearest bone above that has one */
    float alignment[4]; /* these three are rotations in the file's axes */
    float offset[4];
    float turn[4];
    mesh_matrix placed;
} bone_link;

typedef struct retargeting {
    crowd_asset *asset;
    const mesh_model *source;
    mesh_matrix *rests; /* of the source's nodes */
    mesh_pose pose;
    bone_link *links;
    int bone_count;
    bool same_rig; /* the bones have the same axes and lengths, so their rests don't matter */
    float ratio;   /* the body's size over the source's */
} retargeting;

static mesh_placement local_placement(const mesh_node *node, const mesh_placement *placement)
{
    return node->has_matrix ? crowd_decompose(&node->matrix) : *placement;
}

static mesh_placement bone_rest(const crowd_asset *asset, int bone)
{
    const mesh_node *node = &asset->body.nodes.items[asset->bone_nodes.items[bone]];
    return local_placement(node, &node->rest);
}

static void turn_back_after(const float undone[4], const float first[4], float result[4])
{
    turn_after((float[]){-undone[0], -undone[1], -undone[2], undone[3]}, first, result);
}

/* From the bone's anchor to it, at rest: in the body, and in the source. */
static void rest_limbs(const retargeting *self, int bone, vector3 limbs[2])
{
    const bone_link *link = &self->links[bone];
    limbs[0] = vector_subtract(vector_translation(crowd_bone_rest(self->asset, bone)->rows),
                               vector_translation(crowd_bone_rest(self->asset, link->anchor)->rows));
    limbs[1] = vector_subtract(vector_translation(self->rests[link->node].rows),
                               vector_translation(self->rests[self->links[link->anchor].node].rows));
}

static bool has_limb(const bone_link *link)
{
    return link->node != MESH_NONE && link->anchor != MESH_NONE;
}

/* Sizes are compared along the limbs that lead to the lowest bone, so that feet stay on the ground. */
static void compare_rigs(retargeting *self)
{
    int lead = 0;
    int lowest = MESH_NONE;
    for (int bone = 0; bone < self->bone_count; bone++) {
        if (!has_limb(&self->links[bone]))
            continue;
        const mesh_node *node = &self->source->nodes.items[self->links[bone].node];
        mesh_placement own = bone_rest(self->asset, bone);
        mesh_placement other = local_placement(node, &node->rest);
        bool same = glm_vec3_distance(own.translation, other.translation) <=
                    SAME_RIG_TOLERANCE * glm_vec3_norm(own.translation);
        lead += same ? 1 : -4;
        if (lowest == MESH_NONE ||
            crowd_bone_rest(self->asset, bone)->rows[1][3] < crowd_bone_rest(self->asset, lowest)->rows[1][3])
            lowest = bone;
    }
    float lengths[2] = {0.0f, 0.0f};
    for (int bone = lowest; bone != MESH_NONE && has_limb(&self->links[bone]); bone = self->links[bone].anchor) {
        vector3 limbs[2];
        rest_limbs(self, bone, limbs);
        lengths[0] += vector_length(limbs[0]);
        lengths[1] += vector_length(limbs[1]);
    }
    self->same_rig = lead > 0;
    self->ratio = lengths[0] > 0.0f && lengths[1] > 0.0f ? lengths[0] / lengths[1] : 1.0f;
}

/* Goes on from its parent's alignment, turning by the torque that the source's limbs put on the body's. */
static void align_bone(retargeting *self, int bone)
{
    float *alignment = self->links[bone].alignment;
    for (int round = 0; round < ALIGNING_ROUNDS; round++) {
        vector3 torque = vector_fill(0.0f);
        float weight = 1e-30f;
        for (int child = bone + 1; child < self->bone_count; child++) {
            if (!has_limb(&self->links[child]) || self->links[child].anchor != bone)
                continue;
            vector3 limbs[2];
            vec3 turned;
            rest_limbs(self, child, limbs);
            turn_vector(alignment, (float[]){limbs[0].x, limbs[0].y, limbs[0].z}, turned);
            torque = vector_add(torque, vector_cross(vector_load(turned), limbs[1]));
            weight += vector_length(limbs[0]) * vector_length(limbs[1]);
        }
        torque = vector_scale(torque, 0.5f / weight);
        turn_after((float[]){torque.x, torque.y, torque.z, 1.0f}, alignment, alignment);
    }
}

/* Clips that fit no bone are an error. Those that fit only a few would leave the body stiff, with no sign of why. */
static bool check_fit(const mesh_model *source, const int *bones, const char *name, const plait_load *load,
                      plait_error *error)
{
    size_t lost = 0;
    const char *example = NULL;
    for (size_t index = source->channels.count; index-- > 0;) {
        const mesh_channel *channel = &source->channels.items[index];
        if (bones[channel->node] != MESH_NONE)
            continue;
        lost++;
        /* A mesh with morph targets often has the name of a bone that does fit. */
        if (!example || channel->path != MESH_WEIGHTS)
            example = crowd_node_name(source, channel->node);
    }
    if (lost > 0 && lost == source->channels.count)
        return fail(error, "the body has none of the bones that it moves, such as \"%s\"", example);
    if (2 * lost > source->channels.count) {
        char text[300];
        snprintf(text, sizeof text, "the body lacks most of the bones that \"%s\" moves, such as \"%s\"", name,
                 example);
        load->note(load, text);
    }
    return true;
}

static bool link_bones(retargeting *self, const char *name, const plait_load *load, plait_error *error)
{
    const crowd_asset *asset = self->asset;
    int *bones = crowd_match_bones(asset, self->source, error);
    if (!bones)
        return false;
    for (int bone = 0; bone < self->bone_count; bone++)
        self->links[bone] = (bone_link){MESH_NONE, MESH_NONE, GLM_QUAT_IDENTITY_INIT, GLM_QUAT_IDENTITY_INIT};
    for (int node = 0; node < (int)self->source->nodes.count; node++)
        if (bones[node] != MESH_NONE)
            self->links[bones[node]].node = node;
    bool fits = check_fit(self->source, bones, name, load, error);
    free(bones);
    if (!fits)
        return false;
    for (int bone = 0; bone < self->bone_count; bone++) {
        int parent = asset->parents.items[bone];
        if (parent != MESH_NONE)
            self->links[bone].anchor = self->links[parent].node != MESH_NONE ? parent : self->links[parent].anchor;
    }
    compare_rigs(self);
    for (int bone = 0; !self->same_rig && bone < self->bone_count; bone++) {
        bone_link *link = &self->links[bone];
        if (link->node == MESH_NONE)
            continue;
        if (link->anchor != MESH_NONE)
            memcpy(link->alignment, self->links[link->anchor].alignment, sizeof link->alignment);
        align_bone(self, bone);
        const mesh_placement own = crowd_decompose(crowd_bone_rest(asset, bone));
        const mesh_placement other = crowd_decompose(&self->rests[link->node]);
        turn_after(link->alignment, own.rotation, link->offset);
        turn_back_after(other.rotation, link->offset, link->offset);
    }
    return true;
}

/* Keeps the bone's own length, and adds how far its namesake has moved from its rest. */
static vector3 follow_translation(const retargeting *self, int bone, const mesh_matrix *above, vector3 rest)
{
    const bone_link *link = &self->links[bone];
    const mesh_node *node = &self->source->nodes.items[link->node];
    const mesh_matrix to_parent = crowd_invert(above);
    vector3 place = vector_translation(self->pose.nodes[link->node].rows);
    if (link->anchor == MESH_NONE && self->same_rig)
        return vector_move(to_parent.rows, vector_scale(place, self->ratio));
    vector3 moved = vector_subtract(place, vector_translation(self->rests[link->node].rows));
    if (link->anchor != MESH_NONE && node->parent != MESH_NONE)
        moved = vector_turn(self->pose.nodes[node->parent].rows,
                            vector_subtract(vector_load(self->pose.placements[link->node].translation),
                                            vector_load(node->rest.translation)));
    return vector_add_scaled(rest, vector_turn(to_parent.rows, moved), self->ratio);
}

/* Bones must come in order. */
static mesh_placement retarget_bone(retargeting *self, int bone)
{
    static const float none[4] = GLM_QUAT_IDENTITY_INIT;
    bone_link *link = &self->links[bone];
    int parent = self->asset->parents.items[bone];
    const mesh_matrix above = parent == MESH_NONE ? mesh_matrix_identity() : self->links[parent].placed;
    const float *above_turn = parent == MESH_NONE ? none : self->links[parent].turn;
    mesh_placement placement = bone_rest(self->asset, bone);
    turn_after(above_turn, placement.rotation, link->turn);
    if (link->node != MESH_NONE) {
        const mesh_placement posed = crowd_decompose(&self->pose.nodes[link->node]);
        const float *rest_scale = self->source->nodes.items[link->node].rest.scale;
        turn_after(posed.rotation, link->offset, link->turn);
        turn_back_after(above_turn, link->turn, placement.rotation);
        vector_store(follow_translation(self, bone, &above, vector_load(placement.translation)), placement.translation);
        for (int axis = 0; self->same_rig && axis < 3; axis++)
            if (rest_scale[axis] != 0.0f)
                placement.scale[axis] *= self->pose.placements[link->node].scale[axis] / rest_scale[axis];
    }
    const mesh_matrix local = mesh_placement_matrix(&placement);
    link->placed = crowd_after(&above, &local);
    return placement;
}

static void store_key(retargeting *self, const mesh_clip *clip, double seconds, float *key)
{
    const crowd_asset *asset = self->asset;
    mesh_pose_reset(self->source, self->pose);
    mesh_pose_apply(self->source, clip, seconds, self->pose);
    mesh_place_nodes(self->source, self->pose.placements, self->pose.nodes);
    int pitch = crowd_pitch(self->bone_count);
    for (int bone = 0; bone < pitch; bone++) {
        mesh_placement placement = mesh_default_node().rest;
        if (bone < self->bone_count) {
            int node = asset->bone_nodes.items[bone];
            placement = self->source == &asset->body
                            ? local_placement(&asset->body.nodes.items[node], &self->pose.placements[node])
                            : retarget_bone(self, bone);
        }
        float rows[CROWD_KEY_ROWS];
        turn_after(placement.rotation, GLM_QUAT_IDENTITY, placement.rotation);
        memcpy(rows, &placement, sizeof rows);
        for (int row = 0; row < CROWD_KEY_ROWS; row++)
            key[row * pitch + bone] = rows[row];
    }
}

static bool add_clip(retargeting *self, const mesh_clip *clip, const char *name, plait_error *error)
{
    crowd_asset *asset = self->asset;
    size_t key_floats = CROWD_KEY_ROWS * (size_t)crowd_pitch(max_int(self->bone_count, 1));
    crowd_clip made = {clip->seconds > 0.0f ? clip->seconds : 1.0f, (uint32_t)(asset->keys.count / key_floats),
                       (int)plait_clamp(rintf(clip->seconds * STEPS_PER_SECOND), 1.0f, MOST_STEPS)};
    size_t end = asset->keys.count + (size_t)(made.step_count + 1) * key_floats;
    if (end > MOST_KEY_FLOATS)
        return fail(error, "the clips take more than 2 GiB; use fewer");
    if (!array_resize(&asset->keys, end, error) || !array_push(&asset->clips, made, error) ||
        !array_extend(&asset->clip_names, asset->clips.count, error))
        return false;
    /* Just short of the end, where the clip would start again. */
    for (int step = 0; step <= made.step_count; step++)
        store_key(self, clip, (1.0 - 1e-12) * clip->seconds * step / made.step_count,
                  asset->keys.items + (made.first_key + (size_t)step) * key_floats);
    char *copy = asset->clip_names.items[asset->clips.count - 1] = copy_text(name, error);
    return copy != NULL;
}

bool crowd_add_clips(crowd_asset *asset, const mesh_model *model, const char *name, const plait_load *load,
                     plait_error *error)
{
    retargeting self = {asset, model, allocate(model->nodes.count + 1, sizeof *self.rests, error),
                        .links = allocate(asset->parents.count, sizeof *self.links, error),
                        .bone_count = (int)asset->parents.count};
    void *pose_bytes = allocate(1, mesh_pose_bytes(model), error);
    bool done = self.rests && self.links && pose_bytes;
    if (done) {
        self.pose = mesh_pose_in(model, pose_bytes);
        mesh_place_nodes(model, NULL, self.rests);
        done = model == &asset->body || link_bones(&self, name, load, error);
    }
    for (size_t index = 0; done && index < model->clips.count; index++) {
        const mesh_clip *clip = &model->clips.items[index];
        done = add_clip(&self, clip, name && model->clips.count == 1 ? name : clip->name, error);
    }
    if (done && model->clips.count == 0 && model == &asset->body)
        load->note(load,
                   "it has no clips, so the avatars stand still; the option \"clips\" takes files that have some");
    if (done && model->clips.count == 0)
        done = model == &asset->body ? add_clip(&self, &(mesh_clip){0}, "rest", error) : fail(error, "it has no clips");
    free(pose_bytes);
    free(self.links);
    free(self.rests);
    return done;
}
