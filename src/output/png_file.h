#pragma once

#include <plait/plait.h>

#include <stdio.h>

/* The frame is in host memory. A write that fails shows in the stream's error flag. */
bool png_write(const plait_frame *frame, FILE *stream, plait_error *error);
