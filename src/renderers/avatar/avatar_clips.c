/* Samples glTF clips into takes of signals, so that everything that drives an avatar is one kind of thing. */
#include "renderers/avatar/avatar_binding.h"

#include "base/vector.h"
#include "renderers/mesh/mesh_pose.h"

#include <stdlib.h>

#define ROWS_PER_SECOND 60.0
#define LONGEST_SECONDS 3600.0f
/* Exporters key every bone's translation and scale, whether they change or not. */
#define NOISE 1e-3f
/* The cosine of half the angle beyond which a rotation vector comes near its jump. */
#define NEAR_HALF_TURN 0.25f

static int channel_bone(const avatar_rig *rig, const mesh_model *source, const avatar_binding *binding,
                        const mesh_channel *channel)
{
    return binding ? binding->bones.items[channel->node]
                   : avatar_find_bone(rig, source->nodes.items[channel->node].name);
}

static void free_bone(avatar_rig *rig, int bone, const mesh_model *source, const mesh_channel *channel)
{
    const float *rest = mesh_placement_member(&rig->skeleton.nodes.items[bone].rest, channel->path);
    uint8_t *freedoms = &rig->freedoms.items[bone];
    for (size_t key = 0; key < channel->key_count; key++) {
        float value[4];
        mesh_channel_sample(source, channel, source->keys.items[channel->first_time + key], value);
        if (channel->path != MESH_ROTATION) {
            if (vector_length(vector_subtract(vector_load(value), vector_load(rest))) >
                NOISE * (vector_length(vector_load(rest)) + NOISE))
                *freedoms |= channel->path == MESH_TRANSLATION ? AVATAR_SHIFTS : AVATAR_STRETCHES;
        } else if (fabsf(vector_dot(vector_load(value), vector_load(rest)) + value[3] * rest[3]) < NEAR_HALF_TURN) {
            *freedoms = (uint8_t)((*freedoms & ~AVATAR_TURNS) | AVATAR_SPINS);
        }
    }
}

static void sample_shapes(const avatar_binding *binding, const mesh_channel *channel, float seconds, float *signals)
{
    const mesh_model *model = binding->model;
    size_t first = model->nodes.items[channel->node].first_weight;
    float weights[AVATAR_MOST_SHAPES];
    mesh_channel_sample(model, channel, seconds, weights);
    for (size_t target = 0; target < (size_t)channel->width; target++)
        signals[binding->shapes.items[first + target]] = weights[target] - model->weights.items[first + target];
}

bool avatar_sample_clip(const avatar_rig *rig, const mesh_model *source, const mesh_clip *clip,
                        const avatar_binding *binding, avatar_take *take, plait_error *error)
{
    *take = (avatar_take){copy_text(clip->name, error), avatar_signal_count(rig)};
    const mesh_channel *channels = source->channels.items + clip->first_channel;
    if (clip->seconds > LONGEST_SECONDS)
        return fail(error, "the clip \"%s\" is longer than the limit of %.0f seconds", clip->name, LONGEST_SECONDS);
    avatar_posing posing;
    int *bones =
        avatar_posing_create(rig, &posing, error) ? allocate(clip->channel_count + 1, sizeof *bones, error) : NULL;
    for (size_t index = 0; bones && index < clip->channel_count; index++)
        bones[index] = channel_bone(rig, source, binding, &channels[index]);
    int last = (int)ceil(clip->seconds * ROWS_PER_SECOND - 1e-3);
    bool done = bones && take->name;
    for (int row = 0; done && row <= last; row++) {
        double seconds = last ? (double)clip->seconds * row / last : 0.0;
        float *signals = avatar_take_append(take, seconds, error);
        done = signals != NULL;
        avatar_posing_reset(rig, posing);
        for (size_t index = 0; done && index < clip->channel_count; index++)
            if (channels[index].path == MESH_WEIGHTS && binding)
                sample_shapes(binding, &channels[index], (float)seconds, signals);
            else if (channels[index].path != MESH_WEIGHTS && bones[index] != MESH_NONE)
                mesh_channel_sample(source, &channels[index], (float)seconds,
                                    mesh_placement_member(&posing.placements[bones[index]], channels[index].path));
        if (done)
            avatar_pose_from_placements(rig, posing.placements, signals + rig->shapes.count);
    }
    free(bones);
    avatar_posing_free(&posing);
    return done;
}

bool avatar_add_clips(avatar_rig *rig, const mesh_model *source, const avatar_binding *binding, plait_error *error)
{
    for (size_t index = 0; index < source->channels.count; index++) {
        const mesh_channel *channel = &source->channels.items[index];
        int bone = channel_bone(rig, source, binding, channel);
        if (bone != MESH_NONE && channel->path != MESH_WEIGHTS)
            free_bone(rig, bone, source, channel);
    }
    size_t number_count = 0;
    for (size_t index = 0; index < source->clips.count; index++) {
        if (!array_extend(&rig->clips, index + 1, error) ||
            !avatar_sample_clip(rig, source, &source->clips.items[index], binding, &rig->clips.items[index], error))
            return false;
        number_count += rig->clips.items[index].values.count;
        if (number_count > AVATAR_MOST_TAKE_NUMBERS)
            return fail(error, "its clips are more than the limit of %zu numbers", AVATAR_MOST_TAKE_NUMBERS);
    }
    return true;
}
