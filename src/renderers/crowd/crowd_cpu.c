#include "base/clock.h"
#include "renderers/crowd/crowd_loops.h"

#include <stdlib.h>

#define IMPOSTORS_PER_THREAD 16

static void pose(const plait_device *device, const crowd_batch *batch)
{
    plait_parallel_for(device->threads, batch->count, SIMD_PICK(crowd_pose_avatar, device->simd), (void *)batch);
}

static void skin(const plait_device *device, const crowd_batch *batch)
{
    plait_parallel_for(device->threads, batch->count * divide_up((int)batch->most_clusters, CROWD_CLUSTERS_PER_TASK),
                       SIMD_PICK(crowd_skin_clusters, device->simd), (void *)batch);
}

static void bake(const plait_device *device, const crowd_bake *bakes, int count)
{
    plait_parallel_for(device->threads, count, SIMD_PICK(crowd_bake_sprite, device->simd), (void *)bakes);
}

static void place_group(void *context, int group, int thread)
{
    (void)thread;
    const crowd_sprite_pass *pass = context;
    int first_word = group * CROWD_MASK_GROUP;
    for (int line = 0; line < pass->tiles.width + pass->tiles.height; line++)
        memset(crowd_column_mask(pass, line) + first_word, 0, CROWD_MASK_GROUP * sizeof(uint32_t));
    int end = min_int((first_word + CROWD_MASK_GROUP) * CROWD_MASK_BITS, pass->count);
    for (int index = first_word * CROWD_MASK_BITS; index < end; index++) {
        const plait_rect touched = crowd_place_sprite(pass, index);
        uint32_t bit = 1u << index % CROWD_MASK_BITS;
        for (int column = touched.x; column < touched.x + touched.width; column++)
            crowd_column_mask(pass, column)[index / CROWD_MASK_BITS] |= bit;
        for (int row = touched.y; row < touched.y + touched.height; row++)
            crowd_row_mask(pass, row)[index / CROWD_MASK_BITS] |= bit;
    }
}

static void find_range(void *context, int row, int thread)
{
    (void)thread;
    const crowd_sprite_pass *pass = context;
    crowd_find_range(pass, row, 0, 1, pass->ranges[row]);
}

static void draw_sprites(const plait_device *device, const crowd_sprite_pass *pass)
{
    plait_parallel_for(device->threads, pass->mask_pitch / CROWD_MASK_GROUP, place_group, (void *)pass);
    plait_parallel_for(device->threads, pass->tiles.height, find_range, (void *)pass);
    plait_parallel_for(device->threads, (int)rect_area(pass->tiles), SIMD_PICK(crowd_draw_tile, device->simd),
                       (void *)pass);
}

static void *open_timer(plait_error *error)
{
    return allocate(CROWD_MARKS, sizeof(double), error);
}

static void mark(void *timer, const plait_device *device, crowd_mark which)
{
    (void)device;
    ((double *)timer)[which] = clock_ms();
}

static bool collect(void *timer, double spent_ms[CROWD_MARKS], plait_error *error)
{
    (void)error;
    const double *times_ms = timer;
    for (int which = 0; which < CROWD_MARK_END; which++)
        spent_ms[which] += times_ms[which + 1] - times_ms[which];
    return true;
}

const crowd_loops crowd_cpu_loops = {pose,       skin, bake, draw_sprites, IMPOSTORS_PER_THREAD,
                                     open_timer, free, mark, collect};
