/* Plans for the earliest composited frame, by the cost model. */
#pragma once

#include "schedule/cost_model.h"

typedef struct whole_job {
    plan_job job;
    float cost;
} whole_job;

typedef struct balancer {
    ARRAY(whole_job) whole_jobs;
    ARRAY(plan_job) divisible_jobs;
    plan other;
    float limit_ms; /* of the last frame */
} balancer;

/* With `keep_whole`, no part is divided. made->packs and last_band_share must be set. */
bool plan_balanced(balancer *self, cost_model *model, const plan_request *request, bool keep_whole, plan *made,
                   plait_error *error);
void balancer_free(balancer *self);
