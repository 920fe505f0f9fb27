#pragma once

#include "device/device_list.h"
#include "engine/worker.h"
#include "layer/composite.h"

struct plait_engine {
    plait_scene *scene;
    plait_notes notes;
    device_list devices;
    worker *workers[PLAIT_MAX_DEVICES];
    int worker_count;
    plan_device plan_devices[PLAIT_MAX_DEVICES];
    plait_device_report reports[PLAIT_MAX_DEVICES];

    device *display; /* a lane of the first device, used from the caller's thread */
    compositor compositor;
    device_buffer frame_memory;
    plait_image frame[PLAIT_MAX_VIEWS];

    frame_setup setup;
    frame_layout layout;
    ARRAY(plan_part) parts;
    plan jobs;
    ARRAY(layer_piece) pieces;
};

/* Gives a worker to each device that has none. */
bool engine_start_workers(plait_engine *engine, plait_error *error);
