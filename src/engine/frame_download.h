#pragma once

#include <plait/plait.h>

/* The frame with its images in host memory. `memory` gets what to free() afterwards, which may be NULL. */
bool frame_download(const plait_frame *frame, plait_frame *on_host, void **memory, plait_error *error);

/* One row of the views side by side, as in plait_frame_read. */
void frame_read_row(const plait_frame *on_host, int row, float *pixels);
