/* Replays recorded row costs through a planner, on devices that need not exist. */
#pragma once

#include "schedule/planner.h"

/* One stereo layer. */
typedef struct recording {
    int frame_count;
    int group_count;
    int strip_count;    /* a power of two, and the most that it can be planned in */
    const float *costs; /* by frame, strip, side and group; in milliseconds on a device of one unit */
} recording;

typedef struct simulation {
    const plan_device *devices;
    int device_count;
    float fixed_ms;
    float noise;       /* each job's time is off by up to this share */
    bool gives_counts; /* the renderer reports its work for each row */
    /* From this frame on, if it is above 0, that device has half of its speed. */
    int slowed_from;
    int slowed_device;
} simulation;

/* Fills in, for each frame, the slowest device's time over the time if all had ended together. */
bool simulate(planner *self, const recording *costs, const simulation *machine, float *imbalances, plait_error *error);
