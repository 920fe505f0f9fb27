/* A renderer's history stays on the device that drew it, so rows that change devices start afresh. */
#pragma once

#include "schedule/plan.h"

/* Where two devices' bands of a part met. */
typedef struct band_edge {
    int part_id;
    unsigned views;
    int devices[2];
    int group;
} band_edge;

typedef struct band_edges {
    ARRAY(band_edge) before;
    ARRAY(band_edge) now;
} band_edges;

/* In a live frame, holds each edge of a part that keeps history near where it was in the last plan. */
bool steady_bands(band_edges *edges, const plan_request *request, plan *made, plait_error *error);
void band_edges_free(band_edges *edges);
