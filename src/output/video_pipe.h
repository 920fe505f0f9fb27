/* An H.264 .mp4, encoded by the ffmpeg program. The file appears whole or not at all. */
#pragma once

#include "base/error.h"

typedef struct video_pipe video_pipe;

video_pipe *video_open(const char *path, double fps, plait_error *error);
/* Bytes in host memory, each image of the same size. What is transparent comes out black. */
bool video_add(video_pipe *self, const plait_image *image, plait_error *error);
bool video_close(video_pipe *self, bool keep, plait_error *error);
