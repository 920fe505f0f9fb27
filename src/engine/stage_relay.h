/* Carries one frame's stage images from a helper to the display device, band by band, while both work.
 *
 * The helper posts each band as it enqueues it. A thread of the relay's own sees it over the link, so that neither
 * worker waits for a copy. If the helper fails or overflows the relay is spoiled, and the display makes the rest. */
#pragma once

#include "base/counter.h"
#include "device/link.h"
#include "layer/composite.h"
#include "layer/parcel.h"
#include "schedule/stage_cut.h"

#include <pthread.h>

/* One call of a stage, on either side. */
typedef struct stage_run {
    int stage;
    int first_row; /* from the image's top */
    int end_row;
    mark_pair marks;
    double start_ms;
    double end_ms;
} stage_run;

/* One plane's rows on their way. */
typedef struct stage_band {
    int stage;
    int first_row;
    int end_row;
    size_t offset; /* among the images */
    size_t parcel_offset;
    size_t bytes; /* that crossed the link */
    device_mark posted;
    bool was_posted; /* and not given up */
    double posted_ms;
    double arrival_ms;
} stage_band;

typedef struct stage_relay {
    const device *helper;
    device_link link;
    pthread_t thread;
    bool stopping;
    counter posted;
    counter arrived;
    atomic_int user_count; /* of workers that have not yet left this frame */

    cut_request request;
    stage_cut cut;
    plait_stage stages[2][PLAIT_MAX_STAGES]; /* as each side sees them */
    ARRAY(stage_band) bands;                 /* never shrinks, so that its marks are kept */
    unsigned first_band;                     /* what the counters stood at */
    int band_count;
    int posted_count;
    atomic_bool spoiled;
    bool cold;

    ARRAY(stage_run) runs[2]; /* likewise */
    size_t run_counts[2];
    int made_rows[PLAIT_MAX_STAGES]; /* by the display so far */

    device_buffer made;     /* the helper's images */
    device_buffer overflow; /* its renderer's, in host memory */
    link_buffers images;    /* the display's are where these arrive */
    link_buffers parcels;
    device_buffer blank; /* zeros, as the depth that the codec expects beside colour */
    size_t sink_offset;  /* where that is unpacked to */
    packer packing;
    compositor unpacking;
} stage_relay;

stage_relay *relay_create(const device *helper, const device *display, modelled_bus *bus, plait_error *error);
/* No worker may be using it. Takes NULL. */
void relay_destroy(stage_relay *self);

/* Makes room for a frame. Both sides must then leave it. */
bool relay_begin(stage_relay *self, const cut_request *request, const stage_cut *cut, plait_error *error);
/* The helper calls this after enqueuing each run of a stage that is sent. */
bool relay_post(stage_relay *self, const stage_run *run, plait_error *error);
/* Waits until the stage's rows above `end_row` have arrived. Returns false if they never will. */
bool relay_await(stage_relay *self, int stage, int end_row);
void relay_leave(stage_relay *self, stage_side side);
