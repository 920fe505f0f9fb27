/* Choosing the camera that a limited renderer can draw with, and turning its picture into a layer. */
#pragma once

#include "adapt/import_math.h"
#include "base/simd.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct view_limits {
    unsigned flags;
    int fixed_size[2];
} view_limits;

/* Whether the renderer draws with other intrinsics than the view's, and so only whole views. */
bool limits_change_camera(const view_limits *limits);
bool limits_check(const view_limits *limits, plait_error *error);

/* A camera within the limits that sees all that the job's does. */
plait_camera limits_camera(const view_limits *limits, const plait_camera *camera);

/* What the renderer is to draw of that camera's view. */
plait_rect limits_rect(const view_limits *limits, const plait_camera *drawn, const plait_target *target);

/* All but the tensors. `box` is in the element's axes. */
import_task import_prepare(const view_limits *limits, const plait_job *job, int view, const plait_camera *drawn,
                           const plait_box *box);
/* Enqueues on the device. */
void import_run(const plait_device *where, const import_task *task);

SIMD_DECLARE(void, import_row, const import_task *task, int y);
void launch_import(const import_task *task, void *stream);

#ifdef __cplusplus
}
#endif
