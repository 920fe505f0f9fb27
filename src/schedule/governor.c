#include "schedule/governor.h"

#include <plait/pixel.h>

/* Shares of the budget. Between the first and the last nothing moves, and a move aims between them. */
#define SLACK_SHARE 0.62f
#define AIM_SHARE 0.74f
#define HIGH_SHARE 0.87f

#define LEAST_RESOLUTION 0.375f
#define RESOLUTION_STEPS 16.0f
#define LEAST_SLOPE 0.02f
#define MOST_SLOPE 6.0f
#define LARGEST_RISE 0.25f

enum {
    RISE_FRAMES = 8,
    REGRET_FRAMES = 40,
    MOST_PATIENCE = 2000,
};

static float slope(const governor *self, int stage)
{
    static const float guesses[GOVERNOR_STAGES] = {1.2f, 0.7f, 1.4f};
    return self->slopes[stage] > 0.0f ? self->slopes[stage] : guesses[stage];
}

/* The level that would take `change` off the logarithm of the time. */
static float level_after(const governor *self, float change)
{
    float level = self->level;
    while (change != 0.0f) {
        int stage = (int)(change > 0.0f ? floorf(level) : ceilf(level) - 1.0f);
        if (stage < 0 || stage >= GOVERNOR_STAGES)
            break;
        float edge = (float)(change > 0.0f ? stage + 1 : stage);
        float available = (edge - level) * slope(self, stage);
        if (fabsf(available) >= fabsf(change))
            return level + change / slope(self, stage);
        change -= available;
        level = edge;
    }
    return level;
}

static float stage_span(float low, float high, int stage)
{
    return fmaxf(fminf(high, (float)stage + 1.0f) - fmaxf(low, (float)stage), 0.0f);
}

/* Renderers differ in what quality saves them, and some ignore it. */
static void learn_slopes(governor *self, float frame_ms)
{
    float low = fminf(self->level, self->left_level);
    float high = fmaxf(self->level, self->left_level);
    float expected = 0.0f;
    for (int stage = 0; stage < GOVERNOR_STAGES; stage++)
        expected += stage_span(low, high, stage) * slope(self, stage);
    float seen = logf(self->left_ms / frame_ms) * (self->level > self->left_level ? 1.0f : -1.0f);
    /* A small move is mostly noise, and teaches little. */
    float trust = fminf((high - low) / 0.3f, 1.0f);
    for (int stage = 0; stage < GOVERNOR_STAGES && expected > 0.0f; stage++) {
        float share = trust * stage_span(low, high, stage) / (high - low);
        float factor = 1.0f + share * (plait_clamp(seen / expected, 0.0f, 8.0f) - 1.0f);
        self->slopes[stage] = plait_clamp(slope(self, stage) * factor, LEAST_SLOPE, MOST_SLOPE);
    }
    self->left_ms = 0.0f;
}

static void move(governor *self, float level, float from_ms)
{
    self->slack_frames = 0;
    self->slack_ms = 0.0f;
    if (level == self->level)
        return;
    self->left_level = self->level;
    self->left_ms = from_ms;
    self->level = level;
    self->last_ms = 0.0f;
}

void governor_update(governor *self, float frame_ms, float budget_ms)
{
    frame_ms = fmaxf(frame_ms, 1e-3f);
    /* Longer than before a fall is a stall or more load, and no fault of the slopes. */
    if (self->left_ms > 0.0f && self->falling && frame_ms > 1.3f * self->left_ms)
        self->left_ms = 0.0f;
    /* One frame alone may be a stall, so it takes two, and the shorter counts. A fall that wasn't enough goes on. */
    float steady_ms = fminf(frame_ms, self->falling && self->left_ms > 0.0f ? self->left_ms : self->last_ms);
    if (self->left_ms > 0.0f)
        learn_slopes(self, frame_ms);
    self->last_ms = frame_ms;
    self->frames_since_rise += self->frames_since_rise > 0 && self->frames_since_rise <= REGRET_FRAMES;
    self->falling = steady_ms > HIGH_SHARE * budget_ms;

    if (self->falling) {
        if (self->frames_since_rise > 0 && self->frames_since_rise <= REGRET_FRAMES)
            self->patience = (int)fminf(4.0f * (float)(self->patience + RISE_FRAMES), MOST_PATIENCE);
        self->frames_since_rise = 0;
        move(self, level_after(self, logf(steady_ms / (AIM_SHARE * budget_ms))), steady_ms);
        return;
    }
    if (frame_ms >= SLACK_SHARE * budget_ms) {
        move(self, self->level, frame_ms);
        return;
    }
    self->slack_ms = fmaxf(self->slack_ms, frame_ms);
    /* Far more room than there was says that the load has changed, and so has the reason to wait. */
    bool has_plenty = self->slack_ms < 0.5f * SLACK_SHARE * budget_ms;
    if (++self->slack_frames >= RISE_FRAMES + (has_plenty ? self->patience / 8 : self->patience)) {
        float level = level_after(self, logf(self->slack_ms / (AIM_SHARE * budget_ms)));
        if (self->frames_since_rise > REGRET_FRAMES)
            self->patience /= 2;
        self->frames_since_rise = 1;
        move(self, fmaxf(level, self->level - LARGEST_RISE), self->slack_ms);
    }
}

governor_setting governor_read(const governor *self)
{
    float resolution = powf(LEAST_RESOLUTION, stage_span(0.0f, self->level, 2));
    return (governor_setting){.quality = 1.0f - (1.0f - LEAST_QUALITY) * stage_span(0.0f, self->level, 0),
                              .foveation = stage_span(0.0f, self->level, 1),
                              .resolution = roundf(resolution * RESOLUTION_STEPS) / RESOLUTION_STEPS};
}
