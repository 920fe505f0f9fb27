/* What a frame takes on several machines, in each of the two ways of bringing its layers together. */
#pragma once

#include <stdbool.h>

typedef struct cluster_load {
    int rank_count;
    float render_ms;    /* shared by all the ranks' devices */
    float alone_ms;     /* by rank 0's */
    float layer_bytes;  /* all layers, packed */
    float merged_bytes; /* the composited frame, packed */
    float merge_ms;     /* for one rank to composite all of it and pack it again */
    float bytes_per_ms; /* of each rank's link, each way */
} cluster_load;

/* Every layer goes to rank 0, which keeps as much of the work as its link can't make up for. */
float direct_frame_ms(const cluster_load *load);
/* The other ranks composite, and rank 0 gets only the result. */
float exchanged_frame_ms(const cluster_load *load);
bool exchange_gains(const cluster_load *load);
