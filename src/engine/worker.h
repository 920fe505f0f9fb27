/* A thread that runs one device's assignments. */
#pragma once

#include "base/counter.h"
#include "engine/assignment.h"
#include "engine/residency.h"

#include <pthread.h>

typedef struct task_marks {
    device_mark rendered;
    device_mark sent;
} task_marks;

typedef struct worker {
    const device *device;
    device_link link; /* LINK_NONE on the display device */
    assignment work;

    pthread_t thread;
    counter started;
    counter finished;
    unsigned start_count;
    bool stopping;

    /* The thread's own. */
    residency residents;
    device_buffer unconverted;
    device_buffer cut_depths;
    device_buffer reports; /* in host memory: each task's overflow */
    device_mark start_mark;
    ARRAY(task_marks) marks;
} worker;

worker *worker_create(const device *own, const device *display, const plait_notes *notes, plait_error *error);
void worker_destroy(worker *self);

/* The assignment is the worker's from worker_start until worker_wait returns true. */
void worker_start(worker *self);
bool worker_wait(worker *self, double deadline_ms);

/* Steps of an assignment, on the worker's thread with its device entered. */
bool worker_reserve(worker *self, plait_error *error);
bool worker_draw(worker *self, size_t index, size_t *offset, plait_error *error);
