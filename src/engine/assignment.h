/* One device's share of one frame: all that its worker needs, and all that it gives back. */
#pragma once

#include "device/link.h"
#include "engine/frame_layout.h"
#include "layer/composite_math.h"
#include "schedule/plan.h"

typedef struct task_view {
    plait_rect kept;     /* empty if the view isn't drawn */
    plait_rect drawn;    /* wider, for a renderer with a margin or one that draws whole views */
    plait_rect cut_rect; /* within `drawn` */
    size_t first_cut;    /* in the assignment's depths */
} task_view;

typedef struct layer_job {
    plan_job job;
    int layer;
    const scene_layer *source;
    size_t first_element;
    int element_count;
    task_view views[PLAIT_MAX_VIEWS];
    bool into_frame; /* it is drawn straight into the composited picture */

    /* Set by the worker. */
    size_t first_piece;
    size_t end_piece;
    double start_ms;
    double render_ms;
} layer_job;

typedef struct assignment {
    frame_setup setup;
    plait_image frame[PLAIT_MAX_VIEWS];
    ARRAY(layer_job) tasks;
    ARRAY(plait_element) elements;
    ARRAY(const scene_asset *) assets; /* of those elements */
    ARRAY(float) cut_depths;

    /* Set by the worker. The pieces are in the display device's memory. */
    bool failed;
    plait_error error;
    ARRAY(layer_piece) pieces;
    device_buffer images;
    link_buffers sent;
    uint64_t wire_bytes;
    double busy_ms;
} assignment;

void assignment_begin(assignment *self, const frame_setup *setup, const plait_image *frame);
bool assignment_add(assignment *self, const plait_scene *scene, const frame_layout *layout, int layer, plan_job job,
                    bool into_frame, plait_error *error);
void assignment_free(assignment *self);
