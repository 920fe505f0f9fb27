/* Small scenes and their pictures, for tests of the renderers and the engine. */
#pragma once

#include "support/test_devices.h"
#include "support/waiting.h"
#include "synthetic/synthetic.h"

#include "formats/splat_cloud.h"

/* Free its pixels. */
typedef struct test_picture {
    plait_pixel *pixels;
    int width;
    int height;
} test_picture;

plait_scene *empty_scene(void);
/* Each registers a renderer of that name, if the scene has none. What they are given must outlive the scene. */
int add_ball(plait_scene *scene, const char *name, synthetic *settings, float x, float y, float z, float radius);
int add_cloud(plait_scene *scene, const char *name, const splat_cloud *cloud, plait_element_desc desc);

/* Within a metre of the origin, with sizes around `size`. */
splat_cloud random_cloud(size_t count, int degree, float size, uint64_t seed);

/* Parallel eyes around (0, 0, 3) that look down -Z, 60 degrees high. */
void test_views(int width, int height, int count, plait_view *views);

plait_engine *start_engine(plait_engine_desc desc);
/* For plait_notes, whose `user` is a plait_error. */
void keep_last_note(void *error, const char *text);
test_picture frame_picture(const plait_frame *frame);
/* The last of `frame_count` frames, on an engine made for them. */
test_picture render_picture(plait_engine_desc engine, plait_frame_desc frame, int frame_count);

/* Over colour and alpha. */
double largest_difference(test_picture a, test_picture b);
double picture_psnr(test_picture a, test_picture b);
