/* Timings in, plans out. A zeroed planner is ready, and splits automatically. */
#pragma once

#include "schedule/plan_balanced.h"
#include "schedule/split_trial.h"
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
    split_trial packing_trial; /* its other plan packs where the model narrowly advises against it */
    float doubted_saving_ms;   /* what that would save on the bus in the last plan; 0 if there is no such doubt */
} planner;

bool planner_plan(planner *self, const plan_request *request, plan *made, plait_error *error);
/* The request is the one that the jobs were planned for. */
bool planner_learn(planner *self, const plan_request *request, const job_timing *timings, size_t count,
                   plait_error *error);
/* The whole time of the frame that was last planned, if nothing else was on trial in it. */
void planner_learn_frame(planner *self, float frame_ms);
void planner_free(planner *self);

/* For these two, the request must be the last that the model was prepared for. */
/* The least that a frame of this part can take, however many devices share it. 0 if that is not known yet. */
float planner_floor_ms(const planner *self, const plan_request *request, const plan_part *part);
/* The request's parts on its first `device_count` devices, perfectly shared. */
float planner_shared_ms(const planner *self, const plan_request *request, int device_count);
