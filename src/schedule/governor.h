/* Holds frames inside a budget, and spends what is left of it on quality. A zeroed governor is ready, at full quality.
 *
 * It has one setting, the level. From 0 to 1 that lowers the renderers' quality, from 1 to 2 the periphery's
 * resolution, and from 2 to 3 the whole view's. */
#pragma once

#include <stdbool.h>

#define GOVERNOR_STAGES 3
#define LEAST_QUALITY 0.2f /* below this, splats get far worse and hardly faster */
#define LEAST_QUALITY_LEVEL 1.0f

typedef struct governor {
    float level;
    /* How much each whole stage takes off the logarithm of the time; 0 until it is set. */
    float slopes[GOVERNOR_STAGES];

    float last_ms;    /* of the frame before, or 0 if that was at another level */
    float left_level; /* the level before the last move, and the time there; 0 once the move has been measured */
    float left_ms;
    int slack_frames; /* in a row with time to spare */
    float slack_ms;   /* the longest of them */
    int frames_since_rise;
    int patience; /* extra frames to wait before a rise, after one that had to be taken back */
    bool falling;
} governor;

typedef struct governor_setting {
    float quality;
    float foveation; /* 0 for none, up to 1 */
    float resolution;
} governor_setting;

/* Takes the time of a frame that was drawn at the current level. */
void governor_update(governor *self, float frame_ms, float budget_ms);
governor_setting governor_read(const governor *self);
