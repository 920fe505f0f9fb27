/* Where the time of a scene's crowds goes. */
#pragma once

#include "cli/cli.h"

#include <plait/crowd.h>

typedef struct crowd_sums {
    bool any;
    plait_crowd_totals totals;
} crowd_sums;

/* Takes `sums` from what the scene's crowds have spent so far, so a second call leaves what they spent in between. */
void crowd_sums_take(crowd_sums *sums, const plait_scene *scene);
/* Both give the mean over `frames`, and do nothing without a crowd. */
void crowd_sums_print(const crowd_sums *sums, int frames);
void crowd_sums_add_json(const crowd_sums *sums, int frames, json_t *root);
