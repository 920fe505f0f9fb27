/* What the planner is asked, and what it answers. Nothing in this folder knows threads, devices or clocks. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

/* Views alternate between the two sides: the left eye's and the right eye's. */
#define SIDE_VIEWS(side) (0x55u << (side))

typedef struct plan_device {
    plait_device_kind kind;
    int units; /* threads or multiprocessors: the first guess at its speed */
    double memory_bytes;
    double link_bytes_per_ms; /* 0 if its layers need no sending */
    bool unavailable;
    int group;        /* it takes only the parts of that group; most are in 0 */
    bool is_remote;   /* on another machine */
    float latency_ms; /* what a job's way there and back takes, beyond its bytes */
} plan_device;

/* One layer, to be drawn in some views. Rows are counted in groups of PLAIT_ROW_GROUP. */
typedef struct plan_part {
    int id;         /* the same in every frame, and small */
    unsigned views; /* a bit for each */
    int first_group;
    int end_group;
    int view_groups;    /* of the whole view */
    float group_pixels; /* in one group of all its views */
    unsigned flags;     /* its renderer's */
    double device_bytes;

    int owner;        /* the same for all the strips of one layer, which are listed together */
    int first_column; /* these two are only passed on */
    int end_column;
    int group;
    bool stays_here; /* no other machine can draw it */
} plan_part;

#define MOST_STRIPS 16

/* With many devices, groups of whole rows are too coarse to balance and too thin to draw well. A large layer is then
 * planned as this many parts, side by side. */
static inline int strips_for_devices(int device_count)
{
    int count = 1;
    while (count < MOST_STRIPS && 12 * count < device_count)
        count *= 2;
    return count;
}

typedef enum plan_packing {
    PACK_WHERE_FASTER,
    PACK_NEVER,
    PACK_ALWAYS,
} plan_packing;

/* Device 0 displays. Every part runs on at least one available device. */
typedef struct plan_request {
    const plan_device *devices;
    int device_count;
    const plan_part *parts;
    int part_count;
    float pixel_bytes;
    plan_packing packing;
    bool live; /* the fixed cost of a job is then worth knowing even with one device */
} plan_request;

typedef struct plan_job {
    int part;
    int device;
    unsigned views;
    int first_group;
    int end_group;
    bool is_probe; /* as small as a job can be, to learn the fixed cost of one */
} plan_job;

typedef struct plan {
    ARRAY(plan_job) jobs; /* each device runs its own in this order */
    bool packs[PLAIT_MAX_DEVICES];
    /* A sender draws this share of each job's rows last, while the rest is on its way. 1 keeps jobs whole. */
    float last_band_share;
} plan;

typedef struct job_timing {
    plan_job job;
    float render_ms;
    bool cold;                /* it loaded or allocated something, so the time says little */
    const float *row_work[2]; /* for each side, by the view's groups; NULL if the renderer gave none */
    float pack_ms;            /* these two are its share, and 0 if it wasn't packed */
    float packed_bytes;
} job_timing;

static inline bool part_runs_on(const plan_part *part, const plan_device *where)
{
    return !where->unavailable && part->group == where->group && !(part->stays_here && where->is_remote) &&
           part->flags & (where->kind == PLAIT_DEVICE_CPU ? PLAIT_RUNS_ON_CPU : PLAIT_RUNS_ON_CUDA);
}

static inline float part_pixels(const plan_part *part)
{
    return part->group_pixels * (float)(part->end_group - part->first_group);
}

/* How much of the part's pixels in a group those views have. */
static inline float view_share(const plan_part *part, unsigned views)
{
    return (float)__builtin_popcount(views & part->views) / (float)__builtin_popcount(part->views);
}

static inline plan_job whole_part(const plan_request *request, int index, int device_index)
{
    const plan_part *part = &request->parts[index];
    return (plan_job){index, device_index, part->views, part->first_group, part->end_group};
}

static inline void plan_swap_jobs(plan *a, plan *b)
{
    __typeof__(a->jobs) jobs = a->jobs;
    a->jobs = b->jobs;
    b->jobs = jobs;
}

static inline bool plan_add(plan *made, plan_job job, plait_error *error)
{
    return job.first_group >= job.end_group || !job.views || array_push(&made->jobs, job, error);
}
