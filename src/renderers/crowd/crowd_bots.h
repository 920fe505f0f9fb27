/* Bots fill a square, a row at a time. Each is a function of its number and the time, so it needs no memory.
 *
 * A bot's life is a row of acts of one length, each with a clip. In one that walks, it goes round a small circle a
 * whole number of times, so every act starts at the same place. */
#pragma once

#include "renderers/crowd/crowd_roster.h"

#define CROWD_BOT_RANGE 1.9f    /* the farthest that one strays from the middle of its cell, in spacings */
#define CROWD_SHORTEST_ACT 7.0f /* seconds */
#define CROWD_JITTER 0.5f       /* spacings */
#define CROWD_WIDEST_CIRCLE 0.75f
#define CROWD_EMOTE_CHANCE 0.15f
#define CROWD_ACTS (1u << 24) /* after which a bot's life repeats */

/* Picks the clips that bots play. */
bool crowd_teach_bots(crowd_asset *asset, plait_error *error);

static inline int crowd_bot_side(const crowd_asset *asset)
{
    return (int)ceil(sqrt(asset->settings.bot_count));
}

/* The middle of a column or a row, in metres. */
PLAIT_INLINE float crowd_bot_cell(const crowd_asset *asset, float index, int side)
{
    return (index - 0.5f * (float)(side - 1)) * asset->settings.spacing;
}

/* A hash in 32 bits, which vectors can multiply. */
PLAIT_INLINE uint32_t crowd_bot_hash(uint32_t before, uint32_t value)
{
    uint32_t bits = before + value * 0x9e3779b9u;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

/* From 0 up to 1. */
PLAIT_INLINE float crowd_bot_chance(uint32_t bot, uint32_t which)
{
    return (float)(int)(crowd_bot_hash(bot, which) >> 9) * 0x1p-23f;
}

PLAIT_INLINE crowd_track crowd_bot_track(const crowd_asset *asset, uint32_t act, float speed, float share)
{
    int clip = asset->bot_clips.items[(int)(crowd_bot_chance(act, 1) * (float)(int)asset->bot_clips.count)];
    return (crowd_track){clip, speed, share * CROWD_CLIP_MEMBER(asset, clip, float, seconds)};
}

/* It has no branch, so that a loop of them vectorises. */
PLAIT_INLINE crowd_avatar crowd_bot_at(const crowd_asset *asset, int column, int row, int side, double time)
{
    enum {
        COLUMN = 1,
        ROW,
        HEADING,
        OUTFIT,
        SPEED,
        PHASE,
        HAND,
        ACT_SECONDS,
        ACT_PHASE,
        FIRST_ACT
    };
    float spacing = asset->settings.spacing;
    uint32_t body = crowd_bot_hash(crowd_bot_hash(asset->settings.seed, 1), (uint32_t)(row * side + column));
    float act_seconds = CROWD_SHORTEST_ACT * (1.0f + crowd_bot_chance(body, ACT_SECONDS));
    double acts = time / act_seconds + crowd_bot_chance(body, ACT_PHASE);
    float progress = (float)(acts - floor(acts));
    uint32_t number = (uint32_t)(int)(acts - CROWD_ACTS * floor(acts / CROWD_ACTS));
    uint32_t act = crowd_bot_hash(body, FIRST_ACT + number % CROWD_ACTS);
    float speed = 0.85f + 0.3f * crowd_bot_chance(body, SPEED);
    crowd_avatar bot = {.outfit = (int)(crowd_bot_chance(body, OUTFIT) * (float)asset->roster->outfit_count),
                        .fade_seconds = CROWD_FADE_SECONDS,
                        .fade_start = time - (acts - floor(acts)) * act_seconds,
                        .tracks = {crowd_bot_track(asset, act, speed, crowd_bot_chance(body, PHASE)),
                                   crowd_bot_track(asset, crowd_bot_hash(body, FIRST_ACT + (number - 1) % CROWD_ACTS),
                                                   speed, crowd_bot_chance(body, PHASE))}};
    bot.fade_seconds *= (float)(bot.tracks[CROWD_CLIP].clip != bot.tracks[CROWD_EARLIER_CLIP].clip);
    int emote = asset->bot_emote | -(int)(crowd_bot_chance(act, 2) >= CROWD_EMOTE_CHANCE);
    bot.tracks[CROWD_EMOTE] = (crowd_track){emote, 1.0f, 0.0, bot.fade_start + 1.0};

    float path = CROWD_CLIP_MEMBER(asset, bot.tracks[CROWD_CLIP].clip, float, pace) * speed * act_seconds;
    float laps = ceilf(path / (CROWD_TURN * CROWD_WIDEST_CIRCLE * spacing));
    float hand = copysignf(1.0f, crowd_bot_chance(body, HAND) - 0.5f);
    float radius = hand * path / (CROWD_TURN * at_least(laps, 1.0f));
    float start = crowd_bot_chance(body, HEADING);
    float turns = start + hand * laps * progress;
    bot.heading = CROWD_TURN * turns;
    bot.position.x =
        crowd_bot_cell(asset, (float)column + CROWD_JITTER * (crowd_bot_chance(body, COLUMN) - 0.5f), side) +
        radius * (fast_cosine(start) - fast_cosine(turns));
    bot.position.z = crowd_bot_cell(asset, (float)row + CROWD_JITTER * (crowd_bot_chance(body, ROW) - 0.5f), side) +
                     radius * (fast_sine(turns) - fast_sine(start));
    return bot;
}
