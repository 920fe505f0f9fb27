/* The typical frame that `plait bench` draws, and what bounds it. */
#pragma once

#include "cli/cli.h"

/* A frame's spans, kept after the frame has gone. Their layers' names are the scene's. */
typedef struct timeline {
    double start_ms;
    double length_ms;
    double period_ms; /* shorter where frames overlap */
    plait_time_span *spans;
    int span_count;
} timeline;

/* Keeps the frame if it is nearer to `typical_ms` than the one that it has. */
bool timeline_offer(timeline *kept, const plait_frame *frame, double typical_ms, plait_error *error);
void timeline_print(const timeline *typical, const plait_frame *frame);
void timeline_find_bound(const timeline *typical, const plait_frame *frame, char *text, size_t size);
