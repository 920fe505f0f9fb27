/* What the planner is asked, and what it answers. Nothing in this folder knows threads, devices or clocks. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

typedef struct plan_device {
    plait_device_kind kind;
    int units; /* threads or multiprocessors: the first guess at its speed */
} plan_device;

/* One layer, to be drawn in some views. Rows are counted in groups of PLAIT_ROW_GROUP. */
typedef struct plan_part {
    int layer;
    unsigned views; /* a bit for each */
    int first_group;
    int end_group;
    int view_groups; /* of the whole view */
    unsigned flags;  /* its renderer's */
} plan_part;

/* Device 0 displays. Every part runs on at least one of the devices. */
typedef struct plan_request {
    const plan_device *devices;
    int device_count;
    const plan_part *parts;
    int part_count;
} plan_request;

typedef struct plan_job {
    int part;
    int device;
    unsigned views;
    int first_group;
    int end_group;
} plan_job;

typedef ARRAY(plan_job) plan;

static inline bool part_runs_on(const plan_part *part, const plan_device *where)
{
    return part->flags & (where->kind == PLAIT_DEVICE_CPU ? PLAIT_RUNS_ON_CPU : PLAIT_RUNS_ON_CUDA);
}

bool plan_even(const plan_request *request, plan *jobs, plait_error *error);
