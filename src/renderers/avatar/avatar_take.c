#include "renderers/avatar/avatar_take.h"

#include <math.h>
#include <stdlib.h>

float *avatar_take_append(avatar_take *take, double seconds, plait_error *error)
{
    size_t first = take->values.count;
    if (first + (size_t)take->width > AVATAR_MOST_TAKE_NUMBERS || take->times.count == AVATAR_MOST_TAKE_NUMBERS) {
        error_set(error, false, "it is more than the limit of %zu numbers; cut it shorter", AVATAR_MOST_TAKE_NUMBERS);
        return NULL;
    }
    bool grown = array_push(&take->times, seconds, error) &&
                 array_reserve(&take->values, first + (size_t)take->width + 1, error) &&
                 array_extend(&take->values, first + (size_t)take->width, error);
    return grown ? take->values.items + first : NULL;
}

void avatar_take_add(const avatar_take *take, double seconds, float *sum)
{
    const double *times = take->times.items;
    size_t last = take->times.count - 1;
    double length = times[last] - times[0];
    /* The last row shows at its own time, before the take starts again. */
    bool within = seconds >= 0.0 && seconds <= length * (1.0 + 1e-9);
    double time = times[0] + (within || length <= 0.0 ? seconds : seconds - length * floor(seconds / length));
    size_t row = 0;
    for (size_t end = last; end - row > 1;) {
        size_t middle = (row + end) / 2;
        *(times[middle] <= time ? &row : &end) = middle;
    }
    size_t next = row < last ? row + 1 : row;
    float share = times[next] > times[row] ? (float)fmin((time - times[row]) / (times[next] - times[row]), 1.0) : 0.0f;
    const float *from = take->values.items + row * (size_t)take->width;
    const float *to = take->values.items + next * (size_t)take->width;
    for (int index = 0; index < take->width; index++)
        sum[index] += from[index] + share * (to[index] - from[index]);
}

void avatar_take_free(avatar_take *take)
{
    free(take->name);
    free(take->times.items);
    free(take->values.items);
}
