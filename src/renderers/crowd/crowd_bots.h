/* Bots fill a square, a row at a time. Each is a function of its number and the time, so it needs no memory. */
#pragma once

#include "renderers/crowd/crowd_roster.h"

#define CROWD_BOT_RANGE 1.9f /* the farthest that one strays from the middle of its cell, in spacings */

/* Picks the clips that bots play. */
bool crowd_teach_bots(crowd_asset *asset, plait_error *error);
crowd_avatar crowd_bot_at(const crowd_asset *asset, int column, int row, int side, double time);

static inline int crowd_bot_side(const crowd_asset *asset)
{
    return (int)ceil(sqrt(asset->settings.bot_count));
}

/* The middle of a column or a row, in metres. */
static inline float crowd_bot_cell(const crowd_asset *asset, float index, int side)
{
    return (index - 0.5f * (float)(side - 1)) * asset->settings.spacing;
}
