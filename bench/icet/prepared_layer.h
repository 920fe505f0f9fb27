/* What icet_compare shares with its plug-in. Element N is rank N's layer, which no other rank has. */
#pragma once

#include <plait/plait.h>

enum {
    LAYER_SIZE = 2048,
    MOST_RANKS = 64,
};

typedef struct prepared_layer {
    int rank;
    plait_image image;
    plait_rect bounds[MOST_RANKS]; /* of every rank's samples */
} prepared_layer;

PLAIT_API extern prepared_layer prepared;
