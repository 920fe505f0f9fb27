/* A device in a child process, which draws one isolated layer straight into this process's memory. The child is started
 * when it is first needed, and again after it has crashed, hung, or had its code changed. */
#pragma once

#include "device/shared_block.h"
#include "engine/worker.h"

/* What a child is told before it draws. */
typedef struct child_device {
    plait_device_kind kind;
    int units;
    bool is_partition;
    bool shares_gpu; /* with the display, so its layers need no sending */
} child_device;

/* Where the composited picture is, in a GPU's memory, for a child that is to draw into it. */
typedef struct child_frame {
    shared_offer offer;
    int view_count; /* 0 if it is not */
    plait_format format;
    plait_rect rects[PLAIT_MAX_VIEWS];
    size_t offsets[PLAIT_MAX_VIEWS];
} child_frame;

/* `host` is the hardware that it is to use. */
remote *remote_child_create(const device *host, const device *display, bool is_linked, plait_error *error);
