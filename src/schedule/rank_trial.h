/* Whether the other ranks are worth their links. Where they promise little, what the planner can't see may undo it: the
 * network's work on rank 0's cores, or ranks that share theirs. So some frames are then timed without them. */
#pragma once

#include "schedule/planner.h"
#include "schedule/split_trial.h"

typedef struct rank_trial {
    split_trial trial; /* its other plan is rank 0 alone */
    float shared_ms;   /* the last frame that was open to the ranks */
    bool is_close;     /* these two are about the frame in hand */
    bool is_alone;
} rank_trial;

/* `devices` are the request's. It may mark the remote ones unavailable. The planner's model must be prepared. */
void rank_trial_plan(rank_trial *self, const planner *costs, const plan_request *request, plan_device *devices);
void rank_trial_learn(rank_trial *self, float frame_ms);
