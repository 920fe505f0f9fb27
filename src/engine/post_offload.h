/* Post effects on a CPU for a display that is another device. A thread of its own fetches a frame, finishes it and
 * sends it back, while the display draws the next. */
#pragma once

#include "base/counter.h"
#include "engine/picture.h"
#include "post/post.h"

#include <pthread.h>

typedef struct offloaded_frame {
    picture composited;
    device_buffer colors; /* finished, on the display */
    plait_image images[PLAIT_MAX_VIEWS];
    int view_count;
    plait_post_desc settings;
    double seconds;
    double pose_ms;

    /* Set by the thread. */
    bool done;
    plait_error error;
    double times_ms[4]; /* at the start, and after fetching, finishing and sending back */
    size_t bytes;
} offloaded_frame;

typedef struct post_offload {
    device *cpu;
    device *copier; /* a lane of the display */
    post_chain chain;
    device_buffer staging;
    pthread_t thread;
    bool stopping;
    counter started;
    counter finished;
    offloaded_frame frames[2]; /* by turns */
} post_offload;

post_offload *post_offload_create(const device *cpu, const device *display, plait_error *error);
/* Takes NULL. */
void post_offload_destroy(post_offload *self);

/* To be filled in and then started. */
static inline offloaded_frame *post_offload_next(post_offload *self)
{
    return &self->frames[self->started.value % 2];
}

static inline void post_offload_start(post_offload *self)
{
    counter_increment(&self->started);
}

/* Returns the last that was started. */
const offloaded_frame *post_offload_wait(post_offload *self);
