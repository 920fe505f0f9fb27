/* Stands in for an avatar by a few balls, from k-means over a sample of its Gaussians. */
#include "renderers/avatar/avatar_packed.h"

enum {
    SAMPLES = 4096,
    ROUNDS = 6,
};

#define LEAST_OPACITY 0.05f

typedef struct sample {
    size_t index;
    vector3 position;
    int ball;
    float distance;
} sample;

static void offer(sample *samples, int count, const avatar_ball *balls, int ball)
{
    for (sample *next = samples; next < samples + count; next++) {
        float distance = vector_length(vector_subtract(next->position, balls[ball].center));
        if (ball == 0 || distance < next->distance) {
            next->ball = ball;
            next->distance = distance;
        }
    }
}

static void fit_ball(const sample *samples, int count, avatar_ball *balls, int ball)
{
    vector3 sum = vector_fill(0.0f);
    float distances = 0.0f;
    float nearest = INFINITY;
    int members = 0;
    balls[ball].extent = 0.0f;
    for (const sample *next = samples; next < samples + count; next++) {
        if (next->ball != ball)
            continue;
        sum = vector_add(sum, next->position);
        distances += next->distance;
        members++;
        balls[ball].extent = plait_max(next->distance, balls[ball].extent);
        balls[ball].middle = next->distance < nearest ? next->index : balls[ball].middle;
        nearest = plait_min(next->distance, nearest);
    }
    balls[ball].radius = distances / (float)max_int(members, 1);
    if (members > 0)
        balls[ball].center = vector_scale(sum, 1.0f / (float)members);
}

int avatar_find_balls(const avatar_model *model, avatar_ball balls[PLAIT_SHADOW_BALLS])
{
    sample samples[SAMPLES];
    int count = 0;
    for (size_t index = 0; index < model->gaussians.count; index += model->gaussians.count / SAMPLES + 1) {
        const float *values = model->gaussians.items[index].values;
        if (values[AVATAR_OPACITY] >= LEAST_OPACITY)
            samples[count++] = (sample){index, vector_load(values + AVATAR_POSITION)};
    }
    /* Each starts at the sample that is farthest from those before. */
    int ball_count = min_int(PLAIT_SHADOW_BALLS, divide_up(count, 8));
    for (int ball = 0; ball < ball_count; ball++) {
        const sample *farthest = samples;
        for (const sample *next = samples; next < samples + count; next++)
            farthest = next->distance > farthest->distance ? next : farthest;
        balls[ball] = (avatar_ball){farthest->index, farthest->position};
        offer(samples, count, balls, ball);
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int ball = 0; ball < ball_count; ball++)
            offer(samples, count, balls, ball);
        for (int ball = 0; ball < ball_count; ball++)
            fit_ball(samples, count, balls, ball);
    }
    return ball_count;
}
