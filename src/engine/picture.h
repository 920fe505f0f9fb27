/* Turns pieces into pictures on the display device. All of it only enqueues, on a device that is entered. */
#pragma once

#include "engine/assignment.h"
#include "layer/composite.h"

/* An image for each view. */
typedef struct picture {
    device_buffer memory;
    plait_image images[PLAIT_MAX_VIEWS];
} picture;

bool picture_reserve(picture *self, const device *owner, const frame_setup *setup, plait_error *error);

/* A picture that is kept to be shown from later poses. */
typedef struct held_picture {
    bool valid;
    frame_setup setup;
    picture kept;
    picture moved;
} held_picture;

void held_picture_free(held_picture *self);

typedef struct painter {
    const device *display;
    compositor compositor;
    piece_list chosen;
    picture reduced[SET_COUNT]; /* the first is for the others, enlarged */
    device_buffer scratch;
} painter;

#define ALL_LAYERS (-1)

typedef struct painting {
    const view_sets *views;
    const piece_list *pieces;
    int layer;               /* the only one to take of those pieces, or ALL_LAYERS */
    const piece_list *extra; /* NULL, or more, in the full views */
    const float *background; /* NULL for none */
} painting;

bool painter_composite(painter *self, const painting *what, picture *output, plait_error *error);
bool painter_hold(painter *self, const painting *what, held_picture *held, plait_error *error);
/* Adds the held picture, as seen from the setup's views, to the pieces. */
bool painter_reproject(painter *self, held_picture *held, const frame_setup *setup, int order, piece_list *pieces,
                       plait_error *error);
void painter_free(painter *self);
