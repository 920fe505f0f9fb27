#include "renderers/mesh/mesh_pose.h"

size_t mesh_pose_bytes(const mesh_model *model)
{
    return sizeof(plait_box) + model->nodes.count * sizeof(mesh_placement) +
           (model->nodes.count + model->joints.count) * sizeof(mesh_matrix) + model->weights.count * sizeof(float);
}

mesh_pose mesh_pose_in(const mesh_model *model, void *bytes)
{
    mesh_pose pose = {.bounds = bytes};
    pose.placements = (mesh_placement *)(pose.bounds + 1);
    pose.nodes = (mesh_matrix *)(pose.placements + model->nodes.count);
    pose.joints = pose.nodes + model->nodes.count;
    pose.weights = (float *)(pose.joints + model->joints.count);
    return pose;
}

void mesh_pose_reset(const mesh_model *model, mesh_pose pose)
{
    for (size_t index = 0; index < model->nodes.count; index++)
        pose.placements[index] = model->nodes.items[index].rest;
    for (size_t index = 0; index < model->weights.count; index++)
        pose.weights[index] = model->weights.items[index];
}

/* The last key that is not after `seconds`, or the first. */
static size_t find_key(const float *times, size_t count, float seconds)
{
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (times[middle] <= seconds)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* The weights of two quaternions, along the shorter arc between them. */
static void arc_weights(const float *from, const float *to, float share, float weights[2])
{
    float cosine = vector_dot(vector_load(from), vector_load(to)) + from[3] * to[3];
    float angle = acosf(plait_min(fabsf(cosine), 1.0f));
    if (angle > 1e-3f) {
        weights[0] = sinf((1.0f - share) * angle) / sinf(angle);
        weights[1] = sinf(share * angle) / sinf(angle);
    }
    weights[1] = copysignf(weights[1], cosine);
}

void mesh_channel_sample(const mesh_model *model, const mesh_channel *channel, float seconds, float *value)
{
    const float *times = model->keys.items + channel->first_time;
    size_t key = find_key(times, channel->key_count, seconds);
    size_t width = (size_t)channel->width;
    bool cubic = channel->interpolation == MESH_CUBIC;
    const float *from = model->keys.items + channel->first_value + (cubic ? 3 * key + 1 : key) * width;
    if (channel->interpolation == MESH_STEP || key + 1 == channel->key_count || !(seconds > times[key])) {
        memcpy(value, from, width * sizeof *value);
        return;
    }
    const float *to = from + (cubic ? 3 : 1) * width;
    float gap = times[key + 1] - times[key];
    float share = (seconds - times[key]) / gap;
    float eased = cubic ? share * share * (3.0f - 2.0f * share) : share;
    float weights[2] = {1.0f - eased, eased};
    if (!cubic && channel->path == MESH_ROTATION)
        arc_weights(from, to, share, weights);
    for (size_t part = 0; part < width; part++) {
        value[part] = weights[0] * from[part] + weights[1] * to[part];
        if (cubic)
            value[part] +=
                gap * share * (1.0f - share) * ((1.0f - share) * from[width + part] - share * from[2 * width + part]);
    }
}

void mesh_pose_apply(const mesh_model *model, const mesh_clip *clip, double seconds, mesh_pose pose)
{
    float within = clip->seconds > 0.0f ? (float)(seconds - clip->seconds * floor(seconds / clip->seconds)) : 0.0f;
    for (size_t index = 0; index < clip->channel_count; index++) {
        const mesh_channel *channel = &model->channels.items[clip->first_channel + index];
        mesh_channel_sample(model, channel, within,
                            channel->path == MESH_WEIGHTS
                                ? pose.weights + model->nodes.items[channel->node].first_weight
                                : mesh_placement_member(&pose.placements[channel->node], channel->path));
    }
}

/* A skinned vertex is a mean of where its joints would put it, so it stays within the box around all of those. */
static void include_part(const mesh_asset *asset, const mesh_part *part, mesh_pose pose)
{
    const mesh_primitive *primitive = &asset->model.primitives.items[part->primitive];
    const mesh_shape *shape = &asset->shapes.items[part->primitive];
    plait_box reach = {0};
    for (int target = 0; target < primitive->target_count; target++) {
        const plait_box *offsets = &asset->boxes.items[shape->first_box + (size_t)(primitive->joint_count + target)];
        float weight = pose.weights[part->first_weight + (size_t)target];
        for (int axis = 0; axis < 3; axis++) {
            reach.min[axis] += weight * (weight > 0.0f ? offsets->min : offsets->max)[axis];
            reach.max[axis] += weight * (weight > 0.0f ? offsets->max : offsets->min)[axis];
        }
    }
    bool skinned = part->first_joint != MESH_NONE;
    for (int joint = 0; joint < (skinned ? primitive->joint_count : 1); joint++) {
        plait_box box = skinned ? asset->boxes.items[shape->first_box + (size_t)joint] : shape->bounds;
        for (int axis = 0; axis < 3; axis++) {
            box.min[axis] += reach.min[axis];
            box.max[axis] += reach.max[axis];
        }
        box = affine_box(skinned ? pose.joints[part->first_joint + joint].rows : pose.nodes[part->node].rows, &box);
        box_include_box(pose.bounds, &box);
    }
}

void mesh_pose_finish(const mesh_asset *asset, mesh_pose pose)
{
    const mesh_model *model = &asset->model;
    mesh_place_nodes(model, pose.placements, pose.nodes);
    for (size_t index = 0; index < model->joints.count; index++) {
        const mesh_joint *joint = &model->joints.items[index];
        affine_multiply(pose.nodes[joint->node].rows, joint->inverse_bind.rows, pose.joints[index].rows);
    }
    *pose.bounds = box_empty();
    for (size_t index = 0; index < model->parts.count; index++)
        include_part(asset, &model->parts.items[index], pose);
}

void mesh_pose_at(const mesh_asset *asset, double seconds, mesh_pose pose)
{
    mesh_pose_reset(&asset->model, pose);
    for (size_t index = 0; index < asset->playing.count; index++)
        mesh_pose_apply(&asset->model, &asset->model.clips.items[asset->playing.items[index]], seconds, pose);
    mesh_pose_finish(asset, pose);
}
