#include "schedule/split_trial.h"

#include "base/geometry.h"

#define CLEAR_GAIN 0.95f
#define HOPELESS 1.5f

enum {
    TRIAL_FRAMES = 8,
    LEAST_TRIAL_FRAMES = 3,
    FIRST_PAUSE = 512,
    LONGEST_PAUSE = 1 << 15,
};

void split_trial_learn(split_trial *trial, float frame_ms, bool may_try)
{
    /* Both are judged by their best of the same number of frames, so a stall counts against neither. */
    float *least_ms = &trial->least_ms[trial->is_trying];
    *least_ms = trial->frame_count++ % TRIAL_FRAMES == 0 ? frame_ms : fminf(*least_ms, frame_ms);
    bool is_whole = trial->frame_count % TRIAL_FRAMES == 0;
    if (!trial->is_trying) {
        trial->is_trying = is_whole && may_try && trial->frame_count >= trial->pause;
        trial->frame_count = trial->is_trying ? 0 : trial->frame_count % (2 * LONGEST_PAUSE);
    } else if (is_whole || (trial->frame_count >= LEAST_TRIAL_FRAMES && *least_ms > HOPELESS * trial->least_ms[0])) {
        bool won = *least_ms < CLEAR_GAIN * trial->least_ms[0];
        *trial = (split_trial){trial->prefers_other != won,
                               .pause = won ? FIRST_PAUSE : min_int(4 * trial->pause + FIRST_PAUSE, LONGEST_PAUSE)};
    }
}
