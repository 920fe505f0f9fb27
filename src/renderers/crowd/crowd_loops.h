/* The loops around the shared maths, for one kind of device. Lists are in the device's memory. */
#pragma once

#include "base/simd.h"
#include "renderers/crowd/crowd_bake.h"
#include "renderers/crowd/crowd_tiles.h"

/* Each starts what it names, and ends what was marked before. */
typedef enum crowd_mark {
    CROWD_MARK_POSING,
    CROWD_MARK_SKINNING,
    CROWD_MARK_DRAWING,
    CROWD_MARK_WAITING,
    CROWD_MARK_IMPOSTORS,
    CROWD_MARK_END,
    CROWD_MARKS,
} crowd_mark;

typedef struct crowd_batch {
    crowd_rig rig;
    const crowd_task *tasks;
    int count;
    uint32_t most_clusters;
    mesh_matrix *palettes; /* [task][joint] */
} crowd_batch;

typedef struct crowd_loops {
    void (*pose)(const plait_device *device, const crowd_batch *batch);
    void (*skin)(const plait_device *device, const crowd_batch *batch);
    void (*bake)(const plait_device *device, const crowd_bake *bakes, int count);
    void (*draw_sprites)(const plait_device *device, const crowd_sprite_pass *pass);
    int budget; /* impostors that each thread or multiprocessor builds in a live frame */

    void *(*open_timer)(plait_error *error);
    void (*close_timer)(void *timer);
    /* A job sets every mark, in order. */
    void (*mark)(void *timer, const plait_device *device, crowd_mark mark);
    /* Ends a job without waiting for it, and adds the time after each mark of those that have run. */
    bool (*collect)(void *timer, double spent_ms[CROWD_MARKS], plait_error *error);
} crowd_loops;

#ifdef __cplusplus
extern "C" {
#endif

extern const crowd_loops crowd_cpu_loops;
extern const crowd_loops crowd_cuda_loops;

#define CROWD_CLUSTERS_PER_TASK 64

/* Each is a plait_task: on a crowd_batch, on a list of crowd_bake, or on a crowd_sprite_pass. */
SIMD_DECLARE(void, crowd_pose_avatar, void *batch, int task, int thread);
SIMD_DECLARE(void, crowd_skin_clusters, void *batch, int task, int thread);
SIMD_DECLARE(void, crowd_bake_sprite, void *bakes, int index, int thread);
SIMD_DECLARE(void, crowd_draw_tile, void *pass, int tile, int thread);

#ifdef __cplusplus
}
#endif
