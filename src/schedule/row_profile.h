/* A cost for each group of a view's rows, learnt from the totals of bands. */
#pragma once

#include "base/error.h"

typedef struct row_profile {
    int group_count;
    int first_known;
    int end_known;
    float *values;
    float *sums; /* of the values before each group */
} row_profile;

/* Fits the profile to a view of `group_count` groups, and gives a value to each from `first` to `end`: the mean of
 * those that it knows, or else `guess`. */
bool row_profile_cover(row_profile *profile, int group_count, int first, int end, float guess, plait_error *error);
void row_profile_free(row_profile *profile);

/* Spreads `total` over a band in proportion to `shape`, or to what was there if that is NULL. */
void row_profile_set_band(row_profile *profile, int first, int end, float total, const float *shape);
/* Lets each value leak into its neighbours, as content does when the head moves. */
void row_profile_blur(row_profile *profile);
/* After the last change, and before row_profile_sum. */
void row_profile_add_up(row_profile *profile);

static inline float row_profile_sum(const row_profile *profile, int first, int end)
{
    return profile->sums[end] - profile->sums[first];
}
