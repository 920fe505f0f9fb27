/* The CPU's bloom. It blurs down first, so that a row costs its neighbours only their bright pass. */
#include "post/post_cpu.h"

#include "post/post_lanes.h"

#include <stdlib.h>
#include <string.h>

enum {
    PADDED_PITCH = PLAIT_MAX_VIEW_SIZE / POST_CELL + 2 * POST_MOST_RADIUS
};

typedef struct tap {
    const float *cells;
    float weight;
} tap;

static float *row_in(const post_glow *glow, int slot)
{
    return glow->rows + 3 * (size_t)slot * (size_t)glow->pitch + POST_GLOW_MARGIN;
}

/* Returns NULL for a row with nothing above white. */
static const float *bright_row(const post_task *task, int row, post_glow *glow)
{
    const int slot = 2 + row % (2 * task->radius + 1);
    float *cells = row_in(glow, slot);
    if (glow->held[slot] != row) {
        const post_view view = *glow->view;
        const float exposure = post_exposure(task);
        const ptrdiff_t pitch = glow->pitch;
        int lit = 0;
        VECTOR_LOOP
        for (int column = 0; column < view.columns; column++) {
            vector3 bright =
                post_bright(vector_scale(post_load_cell(&view, view.cells, row * view.columns + column), exposure));
            cells[column] = bright.x;
            cells[pitch + column] = bright.y;
            cells[2 * pitch + column] = bright.z;
            lit |= post_peak(bright) > 0.0f;
        }
        for (int column = view.columns; column % POST_BLUR_BLOCK; column++)
            cells[column] = cells[pitch + column] = cells[2 * pitch + column] = 0.0f;
        glow->held[slot] = row;
        glow->lit[slot] = lit;
    }
    return glow->lit[slot] ? cells : NULL;
}

/* A block's sums stay in registers. */
static void add_taps(const tap *taps, int tap_count, ptrdiff_t from_pitch, float *to, ptrdiff_t to_pitch, int columns)
{
    int left = 0;
    do {
        post_lanes sums[3][POST_BLUR_BLOCK / POST_LANES] = {0};
        for (const tap *each = taps; each < taps + tap_count; each++) {
            UNROLL
            for (int plane = 0; plane < 3; plane++) {
                const post_lanes *from = (const post_lanes *)(each->cells + plane * from_pitch + left);
                UNROLL
                for (int part = 0; part < POST_BLUR_BLOCK / POST_LANES; part++)
                    sums[plane][part] += each->weight * from[part];
            }
        }
        UNROLL
        for (int plane = 0; plane < 3; plane++) {
            UNROLL
            for (int part = 0; part < POST_BLUR_BLOCK / POST_LANES; part++)
                ((post_lanes *)(to + plane * to_pitch + left))[part] = sums[plane][part];
        }
        left += POST_BLUR_BLOCK;
    } while (left < columns);
}

static void repeat_ends(float *cells, ptrdiff_t pitch, int columns, int before, int after)
{
    for (int index = 0; index < 3; index++) {
        float *plane = cells + index * pitch;
        for (int step = 1; step <= before; step++)
            plane[-step] = plane[0];
        for (int step = 0; step < after; step++)
            plane[columns + step] = plane[columns - 1];
    }
}

const float *SIMD_NAME(post_glow_row)(const post_task *task, const post_view *view, int row, post_glow *glow)
{
    if (glow->view != view)
        memset(glow->held, -1, sizeof glow->held);
    glow->view = view;
    float *blurred = row_in(glow, row % 2);
    if (glow->held[row % 2] == row)
        return blurred;
    glow->held[row % 2] = row;
    const int radius = task->radius;
    tap taps[POST_MOST_TAPS];
    int count = 0;
    for (int step = -radius; step <= radius; step++) {
        const float *cells = bright_row(task, min_int(max_int(row + step, 0), view->rows - 1), glow);
        if (cells)
            taps[count++] = (tap){cells, task->settings.bloom * task->weights[abs(step)]};
    }
    _Alignas(64) float padded[3 * PADDED_PITCH];
    float *down = padded + POST_MOST_RADIUS;
    add_taps(taps, count, glow->pitch, down, PADDED_PITCH, view->columns);
    repeat_ends(down, PADDED_PITCH, view->columns, radius, radius + (-view->columns & (POST_BLUR_BLOCK - 1)));
    for (int step = -radius; step <= radius; step++)
        taps[radius + step] = (tap){down + step, task->weights[abs(step)]};
    add_taps(taps, count ? 2 * radius + 1 : 0, PADDED_PITCH, blurred, glow->pitch, view->columns);
    repeat_ends(blurred, glow->pitch, view->columns, 1, 1);
    return blurred;
}
