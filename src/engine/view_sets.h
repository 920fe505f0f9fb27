/* Foveation and lower resolution, for any renderer: it is just asked for other views. */
#pragma once

#include "engine/frame_layout.h"
#include "schedule/governor.h"

typedef enum view_set {
    SET_FULL,
    SET_PERIPHERY, /* the whole views, smaller */
    SET_INSET,     /* the part around the gaze */
    SET_COUNT,
} view_set;

typedef struct view_sets {
    frame_setup setups[SET_COUNT];
    unsigned governed;                        /* a bit for each set that layers without a lock are drawn in */
    plait_rect inset_places[PLAIT_MAX_VIEWS]; /* in the full views; empty if there is no inset */
    governor_setting setting;
} view_sets;

bool view_sets_derive(view_sets *sets, const frame_setup *full, governor_setting setting,
                      const float gaze[PLAIT_MAX_VIEWS][2], plait_error *error);
