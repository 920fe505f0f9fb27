/* What `plait bench` gathers, and how it is told. */
#pragma once

#include "cli/bench_crowds.h"
#include "cli/bench_timeline.h"

typedef struct bench_results {
    double *frame_ms; /* of the newly rendered frames */
    double *imbalances;
    int count;
    int shown_count; /* with those that were only reprojected */
    int late_count;
    double total_ms;
    double raw_bytes;
    double wire_bytes;
    double busy_ms[PLAIT_MAX_DEVICES];
    double settings[3]; /* quality, foveation and resolution, added up */
    double psnr;        /* 0 if it wasn't measured */
    crowd_sums crowds;
    timeline typical;
    plait_frame last;
    uint64_t *first_update_counts;
} bench_results;

/* Devices that are not child processes. */
int count_hosts(const plait_frame *frame);
/* Sorts the results' lists. */
void print_bench_results(const options *given, bench_results *sums);
