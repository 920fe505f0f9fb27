/* Compositing in parallel, for when the link into rank 0 can't carry every layer. The frame's rows of cells are dealt
 * out to the ranks in turn. Every device sends each of them the samples of its rows; it sorts and blends those, and
 * sends on only the finished pixels. */
#pragma once

#include "engine/picture.h"
#include "remote/cluster.h"

/* What a worker keeps for it. */
typedef struct exchanger {
    const plait_cluster *cluster;
    message letter;
    piece_list chosen;
    piece_list gathered;
    ARRAY(char) parcels;   /* as they arrive */
    ARRAY(size_t) offsets; /* among those, for each piece that was gathered */
    device_buffer outbox;
    device_buffer inbox;
    compositor merger;
    picture merged[SET_COUNT];
} exchanger;

void exchanger_free(exchanger *self);

/* Tells the owners of the assignment's flight, if it has any, not to wait. Any thread may. */
void exchange_cancel(const plait_cluster *cluster, const assignment *work);
