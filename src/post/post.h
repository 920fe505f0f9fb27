/* Exposure, bloom and tone mapping of a composited frame, on any device. The frame is read twice. */
#pragma once

#include "device/device.h"
#include "post/post_math.h"

/* Zeroed, but for its device, it is ready. */
typedef struct post_chain {
    const device *device;
    device_buffer scratch;
    device_buffer exposure;
} post_chain;

typedef struct post_job {
    const plait_post_desc *settings;
    const plait_image *from; /* whole views, in half or full floats */
    const plait_image *to;   /* the same, or images of bytes */
    int view_count;
    double seconds; /* since the last frame; the exposure jumps to the frame's own unless this is above 0 */
} post_job;

/* Enqueues on the device, which must be entered. */
bool post_run(post_chain *self, const post_job *job, plait_error *error);
/* Passes the eye's adaptation on. Neither device may have work left on it. */
bool post_hand_over(const post_chain *from, post_chain *to, plait_error *error);
void post_free(post_chain *self);
