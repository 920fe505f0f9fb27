/* Small pictures that between them launch every kernel, in each of its forms. They are few and small enough for
 * compute-sanitizer, under which the whole suite takes too long. */
#pragma once

#include "support/test_scenes.h"

typedef struct tour_stop {
    const char *name;
    plait_engine_desc engine; /* without devices */
    plait_frame_desc frame;   /* without views */
    int frame_count;          /* 0 means 1 */
    bool moves;
    bool is_handed_over; /* the picture is then a headset's */
    synthetic *failing;  /* after the first frame, so that its layer is reprojected */
} tour_stop;

/* The stop lasts until it returns. */
typedef void tour_visitor(const tour_stop *stop, void *user);

void tour_visit(tour_visitor *visit, void *user);
/* Its last frame. Layers are packed only between devices, so a whole tour needs two. */
test_picture tour_draw(const tour_stop *stop, const char *devices);
