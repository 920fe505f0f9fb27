/* Timings in, plans out. A zeroed planner is ready, and splits automatically. */
#pragma once

#include "schedule/plan_balanced.h"
#include "schedule/steady_bands.h"

typedef enum split_kind {
    SPLIT_AUTO,
    SPLIT_EVEN,
    SPLIT_FEEDBACK,
    SPLIT_ELEMENTS,
    SPLIT_VIEWS,
    SPLIT_FRAMES,
    SPLIT_PIPELINE, /* for the layers that have no stages, the same as SPLIT_AUTO */
} split_kind;

extern const char *const split_names[];

typedef struct planner {
    split_kind split;
    float feedback_gain; /* 0 means the default */

    cost_model model;
    balancer balancer;
    band_edges edges;
    float shares[PLAIT_MAX_DEVICES];
    unsigned frame_count;
} planner;

bool planner_plan(planner *self, const plan_request *request, plan *made, plait_error *error);
/* The request is the one that the jobs were planned for. */
bool planner_learn(planner *self, const plan_request *request, const job_timing *timings, size_t count,
                   plait_error *error);
void planner_free(planner *self);

/* For these two, the request must be the last that the model was prepared for. */
/* The least that a frame of this part can take, however many devices share it. 0 if that is not known yet. */
float planner_floor_ms(const planner *self, const plan_request *request, const plan_part *part);
/* The request's parts on its first `device_count` devices, perfectly shared. */
float planner_shared_ms(const planner *self, const plan_request *request, int device_count);
