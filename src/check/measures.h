/* Numbers that say how far a renderer's pictures agree with the contracts and with each other. */
#pragma once

#include "check/probe.h"

/* The power of alpha that a value follows, between neighbours whose alphas differ; NaN if there are too few. */
float color_power_of_alpha(const picture *self);
float depth_power_of_alpha(const picture *self);
/* The share of the covered pixels whose colour is more than their alpha. */
float share_brighter_than_alpha(const picture *self);

/* Within the rectangle, in how many pixels they differ by more than rounding. */
int count_different(const picture *a, const picture *b, plait_rect rect);

/* How a pixel of one picture is looked for in another. */
typedef struct warp {
    bool flips[2];  /* as if both pictures were mirrored in x, and in y */
    float parallax; /* 1 trusts the depths; 0 takes everything to be far away */
} warp;

typedef struct mismatch {
    float color; /* the mean difference, relative to the pictures' brightness: 0 to 1 */
    /* The median relative difference in depth, if it is taken to be along the view axis, along the ray, and along
     * the axis but divided by the ray's length. */
    float axis_depth;
    float ray_depth;
    float shortened_depth;
} mismatch;

mismatch compare_views(const picture *from, const picture *to, warp how);
/* The mismatch of colour that a shift by a quarter of a pixel gives. It is large where detail is as fine as pixels. */
float resampling_mismatch(const picture *self);

float median_depth(const picture *self);
float median_brightness(const picture *self);
/* Pixels that show something, though their rays pass the box by. `to_object` is from the world to the box's axes. */
int count_beside_box(const picture *self, const float to_object[3][4], const plait_box *box);
