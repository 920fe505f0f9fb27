/* The CPU's steps. Its threads meet twice: after reducing, for the exposure, and at the end. Each blurs the rows of
 * cells that it needs itself, so a view's `across` is not used. */
#pragma once

#include "base/simd.h"
#include "post/post_math.h"

/* Cells that are blurred at once. */
#define POST_BLUR_BLOCK 32
/* Floats before and after a blurred row, of which the nearest repeat its ends. */
#define POST_GLOW_MARGIN 16
#define POST_MOST_TAPS (2 * POST_MOST_RADIUS + 1)

/* One thread's latest rows of cells. A row has a plane for each of red, green and blue. */
typedef struct post_glow {
    float *rows; /* two that are blurred, and then a ring of bright ones */
    int pitch;   /* between planes */
    const post_view *view;
    int held[2 + POST_MOST_TAPS]; /* which of the view's rows each is */
    bool lit[2 + POST_MOST_TAPS];
} post_glow;

/* Returns a row's first red cell, which lasts until a row that is not its neighbour is asked for. */
SIMD_DECLARE(const float *, post_glow_row, const post_task *task, const post_view *view, int row, post_glow *glow);

typedef void post_row(const post_task *task, const post_view *view, int row, post_glow *glow);
/* For one row of cells. */
SIMD_DECLARE(void, post_reduce_row, const post_task *task, const post_view *view, int row, post_glow *glow);
/* For the pixels between the centres of a row of cells and of the one above. `row` goes up to the view's `rows`. */
SIMD_DECLARE(void, post_finish_row, const post_task *task, const post_view *view, int row, post_glow *glow);

/* The scratch memory must be aligned to 64 bytes. */
size_t post_cpu_bytes(const post_task *task, int thread_count);
void post_on_cpu(const post_task *task, const plait_threads *threads, plait_simd simd, void *scratch);
