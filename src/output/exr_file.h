#pragma once

#include <plait/plait.h>

#include <stdio.h>

/* The frame is in host memory, and the stream can seek. */
bool exr_write(const plait_frame *frame, FILE *stream, plait_error *error);
