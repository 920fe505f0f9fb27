/* Principal components, in a metric that measures how far the Gaussians move: so a code of any length is the linear
 * one with the least error, and all its numbers deserve the same step. The face and the pose are analysed apart, which
 * keeps the basis as small as the face needs, and then compete for the code's places.
 *
 * With G the metric, L L^T the signals' second moments, and L^T G L = V E V^T, the decoder is D = L V E^-1/2 and the
 * encoder is D^T G. Moments are about the rest, not the mean, so that a code of zeros is the rest. */
#include "renderers/avatar/avatar_fit.h"

#include "base/box_measures.h"
#include "renderers/avatar/avatar_algebra.h"

#include <plait/avatar.h>

#include <stdlib.h>

/* A code's unit moves the Gaussians by this share of the avatar's size, as a root mean square. */
#define UNIT 1e-3
/* These three are in that unit. */
#define STEP (1.0f / 128.0f)
#define NEGLIGIBLE 0.004
/* Every signal is taken to move the Gaussians by this much more than the takes show, so that what they lack gets a
 * place too, after all that they have. */
#define UNSEEN 0.01
#define NUDGE 1e-3f
#define POSE_SAMPLES 4096
#define MOST_SIGNALS 1536
#define RIDGE 1e-4

/* The face or the pose. */
typedef struct signal_group {
    size_t first;
    size_t count;
    double *metric; /* these four are count x count */
    double *factor;
    double *spectrum;
    double *vectors;
    size_t *order; /* of the components, by their variance */
    size_t kept;
} signal_group;

static double variance_of(const signal_group *group, size_t rank)
{
    return rank < group->count ? fmax(group->spectrum[group->order[rank] * (group->count + 1)], 0.0) : 0.0;
}

static bool create_group(signal_group *group, size_t first, size_t count, plait_error *error)
{
    *group = (signal_group){first, count, allocate(4 * count * count + 1, sizeof(double), error)};
    group->order = group->metric ? allocate(count + 1, sizeof(size_t), error) : NULL;
    if (!group->order)
        return false;
    group->factor = group->metric + count * count;
    group->spectrum = group->factor + count * count;
    group->vectors = group->spectrum + count * count;
    return true;
}

/* A change of one in anything but a position counts as a move by the Gaussian's size. */
static void measure_face(const avatar_model *model, double unit, signal_group *face)
{
    for (int field = 0; field < AVATAR_FIELD_COUNT; field++) {
        const avatar_matrix *basis = &model->bases[field];
        for (size_t column = 0; basis->values && column < basis->columns; column++) {
            const float *scale =
                model->gaussians.items[column / (size_t)avatar_fields[field].width].values + AVATAR_SCALE;
            double lever = (field == 0 ? 1.0 : vector_length(vector_load(scale))) / unit;
            double weight = lever * lever / (double)model->moving_count;
            double values[MOST_SIGNALS];
            for (size_t row = 0; row < basis->rows; row++)
                values[row] = avatar_matrix_row(basis, row)[column];
            for (size_t row = 0; row < basis->rows; row++)
                for (size_t other = 0; values[row] != 0.0 && other < basis->rows; other++)
                    face->metric[row * face->count + other] += weight * values[row] * values[other];
        }
    }
}

static double mean_squared_move(const avatar_model *model, const mesh_matrix *from, const mesh_matrix *to)
{
    size_t stride = model->gaussians.count / POSE_SAMPLES + 1;
    double sum = 0.0;
    for (size_t index = 0; index < model->gaussians.count; index += stride) {
        vector3 move =
            vector_subtract(avatar_skinned_position(model, to, index), avatar_skinned_position(model, from, index));
        sum += vector_dot(move, move);
    }
    return sum * (double)stride / (double)model->gaussians.count;
}

/* Each number by itself, since bones that cancel at rest don't in other poses. The numbers of one freedom share their
 * largest effect, because half of a spin's have none at rest. */
static bool measure_pose(const avatar_model *model, const mesh_matrix *rest, double unit, signal_group *pose,
                         plait_error *error)
{
    const avatar_rig *rig = &model->rig;
    avatar_posing posing;
    mesh_matrix *joints = avatar_posing_create(rig, &posing, error) ? avatar_rest_joints(model, error) : NULL;
    float numbers[MOST_SIGNALS] = {0.0f};
    for (size_t item = 0, first = 0; joints && item < 4 * rig->freedoms.count; item++) {
        size_t end = first + (size_t)avatar_freedom_numbers(rig->freedoms.items[item / 4] & 1u << item % 4);
        double effect = 0.0;
        for (size_t number = first; number < end; number++) {
            numbers[number] = NUDGE;
            avatar_pose_joints(rig, numbers, posing, joints);
            numbers[number] = 0.0f;
            effect = fmax(mean_squared_move(model, rest, joints), effect);
        }
        for (; first < end; first++)
            pose->metric[first * (pose->count + 1)] = effect / (NUDGE * NUDGE * unit * unit);
    }
    bool done = joints != NULL;
    free(joints);
    avatar_posing_free(&posing);
    return done;
}

static void multiply(const double *left, bool transposed, const double *right, size_t size, double *result)
{
    memset(result, 0, size * size * sizeof *result);
    for (size_t row = 0; row < size; row++)
        for (size_t inner = 0; inner < size; inner++)
            for (size_t column = 0; column < size; column++)
                result[row * size + column] +=
                    left[transposed ? inner * size + row : row * size + inner] * right[inner * size + column];
}

static void analyse(signal_group *group, const avatar_matrix *frames)
{
    size_t size = group->count;
    for (size_t frame = 0; frame < frames->rows; frame++) {
        const float *signals = avatar_matrix_row(frames, frame) + group->first;
        for (size_t row = 0; row < size; row++)
            for (size_t column = 0; column <= row; column++)
                group->factor[row * size + column] += (double)signals[row] * signals[column] / (double)frames->rows;
    }
    for (size_t row = 0; row < size; row++)
        group->factor[row * (size + 1)] += UNSEEN * UNSEEN / (group->metric[row * (size + 1)] + UNSEEN * UNSEEN);
    algebra_factor(group->factor, size);
    multiply(group->metric, false, group->factor, size, group->vectors);
    multiply(group->factor, true, group->vectors, size, group->spectrum);
    algebra_diagonalise(group->spectrum, size, group->vectors);
    for (size_t index = 0; index < size; index++) {
        size_t place = index;
        for (; place > 0 && variance_of(group, place - 1) < group->spectrum[index * (size + 1)]; place--)
            group->order[place] = group->order[place - 1];
        group->order[place] = index;
    }
}

static void share_code(signal_group groups[2], int code_length)
{
    double left = 0.0;
    for (size_t rank = 0; rank < groups[0].count + groups[1].count; rank++)
        left += variance_of(&groups[0], rank) + variance_of(&groups[1], rank);
    double least = 1e-14 * left;
    for (int place = 0; code_length ? place < code_length : place < PLAIT_MAX_CODE && left > NEGLIGIBLE * NEGLIGIBLE;
         place++) {
        signal_group *next = &groups[variance_of(&groups[1], groups[1].kept) > variance_of(&groups[0], groups[0].kept)];
        if (variance_of(next, next->kept) <= least)
            return;
        left -= variance_of(next, next->kept++);
    }
}

/* Fills its rows of the encoder, and its columns of `decoder`, which has a row for each of its signals. */
static void write_group(const signal_group *group, size_t first_place, avatar_matrix *encoder, avatar_matrix *decoder)
{
    size_t size = group->count;
    for (size_t rank = 0; rank < group->kept; rank++)
        for (size_t row = 0; row < size; row++) {
            double value = 0.0;
            for (size_t inner = 0; inner <= row; inner++)
                value += group->factor[row * size + inner] * group->vectors[group->order[rank] * size + inner];
            value /= sqrt(variance_of(group, rank));
            avatar_matrix_row(decoder, row)[first_place + rank] = (float)value;
            for (size_t column = 0; column < size; column++)
                avatar_matrix_row(encoder, first_place + rank)[group->first + column] +=
                    (float)(value * group->metric[row * size + column]);
        }
}

static float next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (float)(*state >> 40) * 0x1p-23f - 1.0f;
}

/* Two units pass on each number of the code, so the network can do all that the basis does. The others bend at random
 * places among the takes' codes. */
static bool create_layer(const signal_group *face, size_t hidden, avatar_model *fitted, plait_error *error)
{
    if (hidden < 2 * face->kept || face->kept == 0)
        return fail_argument(
            error,
            "%zu of the code's numbers are for the face, and a network needs some, and twice as many hidden units",
            face->kept);
    fitted->layer_count = 1;
    if (!avatar_matrix_create(fitted->weights, hidden, face->kept, error) ||
        !avatar_matrix_create(fitted->biases, hidden, 1, error))
        return false;
    uint64_t state = 1;
    for (size_t unit = 0; unit < hidden; unit++) {
        float *weights = avatar_matrix_row(fitted->weights, unit);
        bool passes = unit < 2 * face->kept;
        for (size_t input = 0; input < face->kept; input++)
            weights[input] = passes ? (float)(unit / 2 == input) * (unit % 2 ? -1.0f : 1.0f)
                                    : next_random(&state) / (float)sqrt(variance_of(face, input) * (double)face->kept);
        /* None is active at rest. */
        fitted->biases->values[unit] = passes ? 0.0f : -0.5f * fabsf(next_random(&state));
    }
    return true;
}

/* Ridge regression from the hidden units to what the linear decoder misses. `mixing` comes as shapes x code, and leaves
 * as shapes x hidden. */
static bool learn_outputs(const avatar_model *fitted, const avatar_matrix *frames, avatar_matrix *mixing,
                          plait_error *error)
{
    size_t hidden = fitted->weights->rows;
    size_t shapes = mixing->rows;
    avatar_matrix linear = *mixing;
    double *moments = avatar_matrix_create(mixing, shapes, hidden, error)
                          ? allocate((hidden + shapes) * hidden, sizeof(double), error)
                          : NULL;
    for (size_t frame = 0; moments && frame < frames->rows; frame++) {
        float code[PLAIT_MAX_CODE];
        float values[AVATAR_MOST_FEATURES + MOST_SIGNALS];
        avatar_encode(fitted, avatar_matrix_row(frames, frame), code);
        avatar_features(fitted, code, values);
        avatar_matrix_apply(&linear, code, values + hidden);
        for (size_t row = 0; row < hidden + shapes; row++) {
            double value = row < hidden ? values[row] : avatar_matrix_row(frames, frame)[row - hidden] - values[row];
            for (size_t column = 0; value != 0.0 && column < hidden; column++)
                moments[row * hidden + column] += value * values[column] / (double)frames->rows;
        }
    }
    for (size_t unit = 0; moments && unit < hidden; unit++)
        moments[unit * (hidden + 1)] += RIDGE * (1.0 + 100.0 * moments[unit * (hidden + 1)]);
    if (moments)
        algebra_factor(moments, hidden);
    for (size_t shape = 0; moments && shape < shapes; shape++) {
        double *solved = moments + (hidden + shape) * hidden;
        algebra_solve(moments, hidden, solved);
        for (size_t unit = 0; unit < hidden; unit++)
            avatar_matrix_row(mixing, shape)[unit] =
                (float)solved[unit] + (unit < 2 * linear.columns
                                           ? avatar_matrix_row(&linear, shape)[unit / 2] * (unit % 2 ? -1.0f : 1.0f)
                                           : 0.0f);
    }
    bool done = moments != NULL;
    free(moments);
    free(linear.values);
    return done;
}

static bool mix_bases(const avatar_model *source, const avatar_matrix *mixing, avatar_model *fitted, plait_error *error)
{
    fitted->feature_count = mixing->columns;
    for (int field = 0; field < AVATAR_FIELD_COUNT; field++) {
        const avatar_matrix *basis = &source->bases[field];
        if (basis->values && !avatar_matrix_create(&fitted->bases[field], mixing->columns, basis->columns, error))
            return false;
        for (size_t item = 0; basis->values && item < basis->rows * mixing->columns; item++) {
            const float *shape = avatar_matrix_row(basis, item / mixing->columns);
            float *sum = avatar_matrix_row(&fitted->bases[field], item % mixing->columns);
            float share = mixing->values[item];
            for (size_t column = 0; column < basis->columns; column++)
                sum[column] += share * shape[column];
        }
    }
    return true;
}

static bool write_codec(const avatar_model *source, const signal_group groups[2], const avatar_matrix *frames,
                        int hidden, avatar_model *fitted, plait_error *error)
{
    size_t length = groups[0].kept + groups[1].kept;
    avatar_matrix mixing = {0};
    bool done = (length > 0 || fail(error, "nothing moves it, so there is no code to learn")) &&
                avatar_matrix_create(&fitted->encoder, length, frames->columns, error) &&
                avatar_matrix_create(&fitted->pose_decoder, groups[1].count, length, error) &&
                avatar_matrix_create(&mixing, groups[0].count, groups[0].kept, error);
    if (done) {
        write_group(&groups[0], 0, &fitted->encoder, &mixing);
        write_group(&groups[1], groups[0].kept, &fitted->encoder, &fitted->pose_decoder);
    }
    done = done &&
           (hidden == 0 || (create_layer(&groups[0], (size_t)hidden, fitted, error) &&
                            learn_outputs(fitted, frames, &mixing, error))) &&
           mix_bases(source, &mixing, fitted, error);
    free(mixing.values);
    return done;
}

bool avatar_learn(const avatar_model *source, const avatar_matrix *frames, int code_length, int hidden,
                  avatar_model *fitted, plait_error *error)
{
    *fitted = *source;
    fitted->step = STEP;
    memset(fitted->bases, 0, sizeof fitted->bases);
    size_t shapes = source->rig.shapes.count;
    if (shapes > MOST_SIGNALS || frames->columns - shapes > MOST_SIGNALS)
        return fail(error, "it has more than %d blend shapes, or numbers in its pose, which is too many to fit",
                    MOST_SIGNALS);
    signal_group groups[2] = {0};
    mesh_matrix *rest = avatar_rest_joints(source, error);
    bool done = rest && create_group(&groups[0], 0, shapes, error) &&
                create_group(&groups[1], shapes, frames->columns - shapes, error);
    plait_box box = done ? avatar_centers(source, rest) : box_empty();
    double unit = UNIT * plait_max(box_diagonal(&box), 1e-9f);
    done = done && measure_pose(source, rest, unit, &groups[1], error);
    if (done) {
        measure_face(source, unit, &groups[0]);
        analyse(&groups[0], frames);
        analyse(&groups[1], frames);
        share_code(groups, code_length);
    }
    done = done && write_codec(source, groups, frames, hidden, fitted, error);
    for (int index = 0; index < 2; index++) {
        free(groups[index].metric);
        free(groups[index].order);
    }
    free(rest);
    return done;
}

void avatar_fitted_free(avatar_model *fitted)
{
    fitted->rig = (avatar_rig){0};
    fitted->gaussians.items = NULL;
    fitted->influences.items = NULL;
    fitted->materials.items = NULL;
    avatar_model_free(fitted);
}
