/* Chooses between the usual plan and another that no model foresees well, by timing some frames of each now and then.
 */
#pragma once

#include <stdbool.h>

/* Zeroed, it starts with the usual plan. */
typedef struct split_trial {
    bool prefers_other;
    bool is_trying; /* the one that it does not prefer */
    int frame_count;
    int pause; /* frames until the next trial */
    float least_ms[2];
} split_trial;

static inline bool split_trial_wants_other(const split_trial *trial)
{
    return trial->prefers_other != trial->is_trying;
}

/* Takes the time of a frame that was planned as it wanted. A trial starts only if `may_try`. */
void split_trial_learn(split_trial *trial, float frame_ms, bool may_try);
