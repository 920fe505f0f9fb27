#include "schedule/row_profile.h"

#include "base/geometry.h"
#include "base/memory.h"

#include <stdlib.h>

/* No row is taken to be free, or a band's measurement could never be spread onto it. */
#define LEAST_SHARE 0.02f
#define BLUR 0.1f

static bool resample(row_profile *profile, int group_count, plait_error *error)
{
    row_profile old = *profile;
    float *memory = allocate(2 * (size_t)group_count + 1, sizeof(float), error);
    if (!memory)
        return false;
    *profile = (row_profile){.group_count = group_count, .values = memory, .sums = memory + group_count};
    if (old.first_known < old.end_known) {
        /* A view's width changes with its height, so a group costs in proportion. */
        float scale = (float)group_count / (float)old.group_count;
        profile->first_known = old.first_known * group_count / old.group_count;
        profile->end_known = divide_up(old.end_known * group_count, old.group_count);
        for (int group = profile->first_known; group < profile->end_known; group++) {
            int source = clamp_int((int)((float)group / scale), old.first_known, old.end_known - 1);
            profile->values[group] = scale * old.values[source];
        }
        row_profile_add_up(profile);
    }
    row_profile_free(&old);
    return true;
}

bool row_profile_cover(row_profile *profile, int group_count, int first, int end, float guess, plait_error *error)
{
    if (group_count != profile->group_count && !resample(profile, group_count, error))
        return false;
    if (first >= profile->first_known && end <= profile->end_known)
        return true;
    int known = profile->end_known - profile->first_known;
    float mean = known > 0 ? row_profile_sum(profile, profile->first_known, profile->end_known) / (float)known : guess;
    for (int group = first; group < end; group++)
        if (group < profile->first_known || group >= profile->end_known)
            profile->values[group] = mean;
    profile->first_known = first;
    profile->end_known = end;
    row_profile_add_up(profile);
    return true;
}

void row_profile_free(row_profile *profile)
{
    free(profile->values);
}

void row_profile_set_band(row_profile *profile, int first, int end, float total, const float *shape)
{
    if (!shape)
        shape = profile->values;
    float sum = 0.0f;
    for (int group = first; group < end; group++)
        sum += shape[group];
    float even = (sum > 0.0f ? LEAST_SHARE : 1.0f) * total / (float)(end - first);
    float scale = sum > 0.0f ? (1.0f - LEAST_SHARE) * total / sum : 0.0f;
    for (int group = first; group < end; group++)
        profile->values[group] = even + scale * shape[group];
}

void row_profile_blur(row_profile *profile)
{
    float before = profile->values[profile->first_known];
    for (int group = profile->first_known; group < profile->end_known; group++) {
        float here = profile->values[group];
        float after = profile->values[min_int(group + 1, profile->end_known - 1)];
        profile->values[group] = here + BLUR * (before + after - 2.0f * here);
        before = here;
    }
}

void row_profile_add_up(row_profile *profile)
{
    float sum = 0.0f;
    for (int group = profile->first_known; group < profile->end_known; group++) {
        profile->sums[group] = sum;
        sum += profile->values[group];
    }
    profile->sums[profile->end_known] = sum;
}
