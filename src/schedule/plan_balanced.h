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
    float limit_ms; /* these two are from the last frame */
    bool by_eyes;
} balancer;

/* With `keep_whole`, no part is divided. made->packs must be set. */
bool plan_balanced(balancer *self, cost_model *model, const plan_request *request, bool keep_whole, plan *made,
                   plait_error *error);
void balancer_free(balancer *self);
