/* Fits an avatar to its takes, and measures the result on the frames that it has not seen. */
#include "renderers/avatar/avatar_fit.h"

#include "remote/code_packet.h"
#include "renderers/avatar/avatar_math.h"
#include "renderers/avatar/avatar_readers.h"

#include <stdlib.h>

#define HELD_SHARE 5 /* one part in this many, from the end: neighbouring frames are too alike to test on */
#define MOST_MEASURED 200
#define MEASURED_GAUSSIANS 4096
#define MOST_PICTURES 12
#define PICTURE_SIZE 512
#define PICTURE_NUMBERS ((size_t)PICTURE_SIZE * PICTURE_SIZE * 5)
#define CALL_HERTZ 72.0

typedef struct fitting {
    avatar_model source;
    avatar_model fitted;
    ARRAY(float) frames[2]; /* of signals: those to learn from, and those held out */
    avatar_matrix held;
    avatar_matrix codes; /* of the held frames, as they come out of a packet */
} fitting;

static bool add_take(fitting *self, const avatar_take *take, plait_error *error)
{
    size_t width = (size_t)take->width;
    size_t kept = take->times.count - take->times.count / HELD_SHARE;
    return array_append(&self->frames[0], take->values.items, kept * width, error) &&
           array_append(&self->frames[1], take->values.items + kept * width, (take->times.count - kept) * width, error);
}

static bool gather_frames(fitting *self, const plait_fit_desc *desc, plait_error *error)
{
    const avatar_rig *rig = &self->source.rig;
    bool done = true;
    for (int index = 0; done && index < desc->take_count; index++) {
        avatar_take take = {0};
        done = (avatar_take_read(desc->takes[index], rig, avatar_signal_count(rig), 0.0, &take, error) ||
                fail_in(error, "%s", desc->takes[index])) &&
               add_take(self, &take, error);
        avatar_take_free(&take);
    }
    for (size_t index = 0; done && index < rig->clips.count; index++)
        done = add_take(self, &rig->clips.items[index], error);
    return done && (self->frames[1].count > 0 ||
                    fail(error, "%s: fitting needs a take or a clip of at least %d frames", desc->avatar, HELD_SHARE));
}

static bool send_held_frames(fitting *self, plait_fit_report *report, plait_error *error)
{
    udp_address loopback;
    packet_key key;
    if (!udp_parse("1", false, &loopback, error) || !packet_key_read(NULL, &loopback, &key, error) ||
        !avatar_matrix_create(&self->codes, self->held.rows, (size_t)report->code_length, error))
        return false;
    for (size_t frame = 0; frame < self->held.rows; frame++) {
        code_packet packet = {.step = self->fitted.step, .length = report->code_length};
        uint8_t bytes[PACKET_MOST_BYTES];
        avatar_encode(&self->fitted, avatar_matrix_row(&self->held, frame), packet.code);
        size_t size = packet_seal(&packet, &key, bytes);
        packet_open(bytes, size, &key, &packet);
        memcpy(avatar_matrix_row(&self->codes, frame), packet.code, self->codes.columns * sizeof(float));
        report->kbit_per_s +=
            (double)(size + udp_header_bytes(&loopback)) * 8e-3 * CALL_HERTZ / (double)self->held.rows;
    }
    return true;
}

/* Of a sample of the Gaussians. */
static bool decode_positions(const avatar_model *model, const float *code, vector3 *positions, plait_error *error)
{
    avatar_posing posing;
    mesh_matrix *joints = avatar_posing_create(&model->rig, &posing, error) ? avatar_rest_joints(model, error) : NULL;
    float *pose =
        joints ? allocate((size_t)avatar_pose_count(&model->rig) + AVATAR_MOST_FEATURES, sizeof(float), error) : NULL;
    float *features = pose ? pose + avatar_pose_count(&model->rig) : NULL;
    if (pose) {
        avatar_decode_pose(model, code, pose);
        avatar_pose_joints(&model->rig, pose, posing, joints);
        avatar_features(model, code, features);
    }
    for (size_t index = 0; pose && index < model->gaussians.count;
         index += model->gaussians.count / MEASURED_GAUSSIANS + 1) {
        vector3 position = vector_load(model->gaussians.items[index].values + AVATAR_POSITION);
        for (size_t row = 0; index < model->moving_count && row < model->bases[0].rows; row++)
            position = vector_add_scaled(position, vector_load(avatar_matrix_row(&model->bases[0], row) + 3 * index),
                                         features[row]);
        const mesh_matrix skin = avatar_skin(model->influences.items, joints, index);
        *positions++ = vector_move(skin.rows, position);
    }
    bool done = pose != NULL;
    free(pose);
    free(joints);
    avatar_posing_free(&posing);
    return done;
}

static bool measure_moves(const fitting *self, plait_fit_report *report, plait_error *error)
{
    size_t count = (size_t)divide_up((int)self->source.gaussians.count,
                                     (int)self->source.gaussians.count / MEASURED_GAUSSIANS + 1);
    vector3 *positions = allocate(2 * count, sizeof *positions, error);
    bool done = positions != NULL;
    double measured = 0.0;
    for (size_t frame = 0; done && frame < self->held.rows; frame += self->held.rows / MOST_MEASURED + 1) {
        done = decode_positions(&self->source, avatar_matrix_row(&self->held, frame), positions, error) &&
               decode_positions(&self->fitted, avatar_matrix_row(&self->codes, frame), positions + count, error);
        for (size_t index = 0; index < count; index++, measured++) {
            double move = vector_length(vector_subtract(positions[index], positions[count + index]));
            report->mean_error += move * move;
            report->largest_error = fmax(move, report->largest_error);
        }
    }
    report->mean_error = sqrt(report->mean_error / measured);
    free(positions);
    return done;
}

static bool draw_code(plait_scene *scene, plait_engine *engine, int element, const avatar_matrix *codes, size_t frame,
                      const plait_view *view, float *pixels, plait_error *error)
{
    plait_frame drawn;
    return plait_scene_show(scene, element, true, error) && plait_scene_show(scene, 1 - element, false, error) &&
           plait_scene_set_code(scene, element, avatar_matrix_row(codes, frame), (int)codes->columns, error) &&
           plait_render(engine, &(plait_frame_desc){view, 1}, &drawn, error) && plait_frame_read(&drawn, pixels, error);
}

/* From the front, filling the picture at rest. */
static plait_view front_view(const plait_scene *scene)
{
    plait_element_info info;
    plait_scene_element(scene, 0, &info, NULL);
    vector3 half = vector_scale(vector_subtract(vector_load(info.bounds.max), vector_load(info.bounds.min)), 0.5f);
    vector3 center = vector_add(vector_load(info.bounds.min), half);
    float distance = half.z + 3.0f * plait_max(half.x, half.y);
    return (plait_view){{center.x, center.y, center.z + distance},
                        .tangents = {-0.33f, 0.33f, -0.33f, 0.33f},
                        .near = 0.01f * distance,
                        .width = PICTURE_SIZE,
                        .height = PICTURE_SIZE};
}

static bool compare_pictures(const fitting *self, const plait_fit_desc *desc, plait_fit_report *report,
                             plait_error *error)
{
    plait_scene *scene = plait_scene_create(NULL, error);
    bool done = scene && plait_scene_add(scene, &(plait_element_desc){desc->avatar, "avatar"}, error) >= 0 &&
                plait_scene_add(scene, &(plait_element_desc){desc->output, "avatar"}, error) >= 0;
    plait_view view = done ? front_view(scene) : (plait_view){0};
    plait_engine *engine = done ? plait_engine_create(&(plait_engine_desc){scene, "cpu"}, error) : NULL;
    float *pixels = engine ? allocate(2 * PICTURE_NUMBERS, sizeof(float), error) : NULL;
    done = pixels != NULL;
    report->picture_count = min_int(MOST_PICTURES, (int)self->held.rows);
    report->least_psnr = INFINITY;
    for (size_t picture = 0; done && picture < (size_t)report->picture_count; picture++) {
        size_t frame = (2 * picture + 1) * self->held.rows / (2 * (size_t)report->picture_count);
        done = draw_code(scene, engine, 0, &self->held, frame, &view, pixels, error) &&
               draw_code(scene, engine, 1, &self->codes, frame, &view, pixels + PICTURE_NUMBERS, error);
        double sum = 1e-6;
        for (size_t index = 0; index < PICTURE_NUMBERS; index++) {
            double difference = index % 5 == 4 ? 0.0 : pixels[index] - pixels[PICTURE_NUMBERS + index];
            sum += difference * difference;
        }
        double psnr = -10.0 * log10(sum / (4.0 * PICTURE_SIZE * PICTURE_SIZE));
        report->mean_psnr += psnr / report->picture_count;
        report->least_psnr = fmin(psnr, report->least_psnr);
    }
    free(pixels);
    plait_engine_destroy(engine);
    plait_scene_destroy(scene);
    return done;
}

static bool fit(fitting *self, const plait_fit_desc *desc, plait_fit_report *report, plait_error *error)
{
    size_t width = (size_t)avatar_signal_count(&self->source.rig);
    if (self->source.encoder.values || self->source.layer_count ||
        self->source.feature_count > self->source.rig.shapes.count || width == 0)
        return fail(error, "%s: only blend shapes and bones can be fitted; if it is fitted already, fit its original",
                    desc->avatar);
    if (!gather_frames(self, desc, error))
        return false;
    avatar_matrix seen = {self->frames[0].count / width, width, self->frames[0].items};
    self->held = (avatar_matrix){self->frames[1].count / width, width, self->frames[1].items};
    if (!avatar_learn(&self->source, &seen, desc->code_length, desc->hidden, &self->fitted, error))
        return fail_in(error, "%s", desc->avatar);
    *report = (plait_fit_report){avatar_code_length(&self->fitted), (int)seen.rows, (int)self->held.rows};
    return send_held_frames(self, report, error) && measure_moves(self, report, error) &&
           (avatar_file_write(desc->output, &self->fitted, error) || fail_in(error, "%s", desc->output)) &&
           compare_pictures(self, desc, report, error);
}

bool plait_avatar_fit(const plait_fit_desc *desc, plait_fit_report *report, plait_error *error)
{
    if (!desc->avatar || desc->code_length < 0 || desc->code_length > PLAIT_MAX_CODE || desc->hidden < 0 ||
        desc->hidden > AVATAR_MOST_FEATURES)
        return fail_argument(error, "fitting takes an avatar, a code of up to %d numbers, and up to %d hidden units",
                             PLAIT_MAX_CODE, AVATAR_MOST_FEATURES);
    fitting self = {0};
    bool done = avatar_check_output(desc->output, desc->avatar, error) &&
                avatar_read_alone(desc->avatar, true, &self.source, error) && fit(&self, desc, report, error);
    avatar_fitted_free(&self.fitted);
    avatar_model_free(&self.source);
    free(self.frames[0].items);
    free(self.frames[1].items);
    free(self.codes.values);
    return done;
}
