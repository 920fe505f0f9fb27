/* Where one particle is and how it looks, for the CPU's lanes and the GPU's threads alike.
 *
 * Nothing is stepped. A particle is born again as it dies, each life draws its numbers from a hash, and the forces have
 * a closed form. So any device finds any particle at any time, and no state passes between frames or devices. */
#pragma once

#include "renderers/particles/particle_system.h"

#define PARTICLE_TURN 6.283185307179586f
#define PARTICLE_CLOCK_BITS 20

/* The time in longest lives. It is in integers, so that all devices agree on the moment of each birth, and so that
 * motion is as smooth after a year as after a second. */
typedef struct particle_clock {
    uint32_t whole;
    uint32_t fraction; /* of PARTICLE_CLOCK_BITS */
} particle_clock;

static inline particle_clock particle_clock_at(const particle_system *system, double seconds)
{
    double lives = seconds / system->longest_life;
    int64_t ticks = isfinite(lives) ? (int64_t)floor(ldexp(fmod(lives, 0x1p32), PARTICLE_CLOCK_BITS)) : 0;
    particle_clock clock = {(uint32_t)((uint64_t)ticks >> PARTICLE_CLOCK_BITS),
                            (uint32_t)ticks & ((1u << PARTICLE_CLOCK_BITS) - 1)};
    return clock;
}

typedef struct particle_dice {
    uint32_t x;
    uint32_t y;
    uint32_t z;
    uint32_t w;
} particle_dice;

PLAIT_INLINE particle_dice particle_stir(particle_dice dice)
{
    dice.x += dice.y * dice.w;
    dice.y += dice.z * dice.x;
    dice.z += dice.x * dice.y;
    dice.w += dice.y * dice.z;
    return dice;
}

/* Jarzynski and Olano's pcg4d. */
PLAIT_INLINE particle_dice particle_roll(uint32_t index, uint32_t life, uint32_t seed, uint32_t use)
{
    const uint32_t factor = 1664525u;
    const uint32_t step = 1013904223u;
    particle_dice dice = {index * factor + step, life * factor + step, seed * factor + step, use * factor + step};
    dice = particle_stir(dice);
    particle_dice folded = {dice.x ^ dice.x >> 16, dice.y ^ dice.y >> 16, dice.z ^ dice.z >> 16, dice.w ^ dice.w >> 16};
    return particle_stir(folded);
}

/* Each word gives two numbers between 0 and 1. */
PLAIT_INLINE float particle_high(uint32_t word)
{
    return (float)(int32_t)(word >> 16) * 0x1p-16f + 0x1p-17f;
}

PLAIT_INLINE float particle_low(uint32_t word)
{
    return particle_high(word << 16);
}

/* Of an angle in turns; absolute error 4e-6. The same polynomial serves the GPU, so that the devices agree. */
PLAIT_INLINE float particle_cosine(float turns)
{
    const float rounder = 0x1.8p23f;
    float x = PARTICLE_TURN * (0.25f - fabsf(turns - ((turns + rounder) - rounder)));
    float square = x * x;
    return x + x * square *
                   (-1.0f / 6.0f + square * (1.0f / 120.0f + square * (-1.0f / 5040.0f + square * (1.0f / 362880.0f))));
}

PLAIT_INLINE float particle_sine(float turns)
{
    return particle_cosine(turns - 0.25f);
}

/* exp(-drag * t), and its first and second integrals from 0: what is left of the first velocity; the distance that it
 * has made, or the velocity that a steady pull has; and the distance that the pull has made. */
typedef struct particle_response {
    float kept;
    float once;
    float twice;
} particle_response;

PLAIT_INLINE particle_response particle_respond(float drag, float age)
{
    /* The closed forms cancel for small powers. A series serves those, and a 16th of the others. */
    float power = drag * age;
    bool small = power < 1.0f;
    float x = small ? power : at_most(power, 16.0f) * (1.0f / 16.0f);
    float tail = 1.0f / 720.0f - x * (1.0f / 5040.0f - x * (1.0f / 40320.0f - x * (1.0f / 362880.0f)));
    float second = 0.5f - x * (1.0f / 6.0f - x * (1.0f / 24.0f - x * (1.0f / 120.0f - x * tail)));
    float first = 1.0f - x * second;
    float kept = 1.0f - x * first;
    float fourth = (kept * kept) * (kept * kept);
    float far_kept = (fourth * fourth) * (fourth * fourth);
    float inverse = 1.0f / at_least(power, 1.0f);
    float far_first = (1.0f - far_kept) * inverse;
    particle_response response = {small ? kept : far_kept, age * (small ? first : far_first),
                                  age * age * (small ? second : (1.0f - far_first) * inverse)};
    return response;
}

/* As a sum of ramps, which needs no look-up by lane. */
PLAIT_INLINE float particle_curve_at(const particle_curve *curve, float share)
{
    float value = curve->first;
    UNROLL
    for (int key = 0; key < PARTICLE_CURVE_KEYS - 1; key++)
        value += curve->steps[key] * held_within(share * curve->segments - (float)key, 0.0f, 1.0f);
    return at_least(value, 0.0f);
}

typedef struct particle_life {
    uint32_t number;
    float share; /* of it that has passed */
    float age;   /* seconds */
} particle_life;

PLAIT_INLINE particle_life particle_life_at(const particle_system *system, particle_clock clock, uint32_t index)
{
    const int share_bits = PARTICLE_CLOCK_BITS + 8;
    particle_dice dice = particle_roll(index, 0, system->seed, 0);
    uint32_t rate = PARTICLE_RATE_UNIT + ((dice.x >> 16) * (system->rate_range + 1) >> 16);
    uint32_t whole = clock.whole * rate;
    uint32_t rest =
        (whole % PARTICLE_RATE_UNIT << PARTICLE_CLOCK_BITS) + clock.fraction * rate + (dice.y >> (32 - share_bits));
    particle_life life;
    life.number = (whole / PARTICLE_RATE_UNIT + (rest >> share_bits)) & UINT32_MAX / PARTICLE_RATE_UNIT;
    life.share = (float)(int32_t)(rest & ((1u << share_bits) - 1)) / (float)(1 << share_bits);
    life.age = life.share * system->longest_life * PARTICLE_RATE_UNIT / (float)(int32_t)rate;
    return life;
}

/* Evenly spread through the emitter. */
PLAIT_INLINE vector3 particle_birthplace(const particle_system *system, float around, float height, float outward)
{
    vector3 in_box = {2.0f * around - 1.0f, 2.0f * height - 1.0f, 2.0f * outward - 1.0f};
    float radius = system->sphere * fast_exp2(fast_log2(outward) * (1.0f / 3.0f));
    float level = radius * sqrtf(1.0f - in_box.y * in_box.y) + system->disc * sqrtf(outward);
    vector3 in_round = {level * particle_cosine(around), radius * in_box.y, level * particle_sine(around)};
    return vector_multiply(vector_add_scaled(in_round, in_box, system->box), system->extent);
}

/* Evenly spread over the cone's directions. */
PLAIT_INLINE vector3 particle_launch(const particle_system *system, float around, float outward, float pace)
{
    float drop = outward * system->cap;
    float sideways = sqrtf(drop * (2.0f - drop));
    vector3 heading = vector_scale(system->direction, 1.0f - drop);
    heading = vector_add_scaled(heading, system->sideways[0], sideways * particle_cosine(around));
    heading = vector_add_scaled(heading, system->sideways[1], sideways * particle_sine(around));
    return vector_scale(heading, system->speed[0] + pace * (system->speed[1] - system->speed[0]));
}

PLAIT_INLINE vector3 particle_turn_about_y(vector3 a, float cosine, float sine)
{
    return vector_make(cosine * a.x + sine * a.z, a.y, cosine * a.z - sine * a.x);
}

/* Turns it about the axis of greys. */
PLAIT_INLINE vector3 particle_shift_hue(vector3 color, float turns)
{
    vector3 grey = vector_fill((color.x + color.y + color.z) * (1.0f / 3.0f));
    vector3 across = {color.z - color.y, color.x - color.z, color.y - color.x};
    vector3 shifted =
        vector_add_scaled(vector_mix(grey, color, particle_cosine(turns)), across, 0.57735027f * particle_sine(turns));
    return vector_make(at_least(shifted.x, 0.0f), at_least(shifted.y, 0.0f), at_least(shifted.z, 0.0f));
}

/* In the element's axes. */
typedef struct particle_state {
    vector3 position;
    vector3 axis; /* that its length lies along: in space, so that it holds still as a head rolls */
    vector3 color;
    float opacity;
    float size;
    float facing; /* the share of its width that shows as it flutters */
    float streak; /* how much of the axis it is drawn out by */
} particle_state;

/* The numbers that one life draws. */
typedef struct particle_lot {
    particle_dice birth;
    particle_dice manner;
} particle_lot;

PLAIT_INLINE particle_lot particle_draw_lot(const particle_system *system, uint32_t index, uint32_t life)
{
    particle_lot lot = {particle_roll(index, life, system->seed, 1), particle_roll(index, life, system->seed, 2)};
    return lot;
}

typedef struct particle_flight {
    vector3 position;
    vector3 velocity;
} particle_flight;

PLAIT_INLINE particle_flight particle_start(const particle_system *system, particle_dice birth)
{
    particle_flight flight = {
        particle_birthplace(system, particle_high(birth.x), particle_low(birth.x), particle_high(birth.y)),
        particle_launch(system, particle_high(birth.z), particle_low(birth.z), particle_high(birth.w))};
    return flight;
}

PLAIT_INLINE particle_flight particle_fly(const particle_system *system, particle_flight start, particle_life life,
                                          particle_dice manner)
{
    particle_response response = particle_respond(system->drag, life.age);
    vector3 position = vector_add_scaled(vector_add_scaled(start.position, start.velocity, response.once), system->pull,
                                         response.twice);
    vector3 velocity = vector_add_scaled(vector_scale(start.velocity, response.kept), system->pull, response.once);
    /* At rates that differ, so that the path does not close. */
    vector3 sway = {particle_cosine(particle_high(manner.x) + 0.9f * life.share),
                    particle_cosine(particle_low(manner.x) + 0.6f * life.share),
                    particle_cosine(particle_high(manner.y) + 1.3f * life.share)};
    position = vector_add_scaled(position, sway, system->wander * life.share);
    velocity = vector_add_scaled(velocity, vector_make(position.z, 0.0f, -position.x), PARTICLE_TURN * system->swirl);
    float cosine = particle_cosine(system->swirl * life.age);
    float sine = particle_sine(system->swirl * life.age);
    particle_flight flight = {particle_turn_about_y(position, cosine, sine),
                              particle_turn_about_y(velocity, cosine, sine)};
    return flight;
}

PLAIT_INLINE particle_state particle_dress(const particle_system *system, uint32_t index, particle_life life,
                                           particle_lot lot, particle_flight flight)
{
    const particle_dice manner = lot.manner;
    float scale = fast_exp2(-system->taper * fast_log2(1.0f + (float)(int32_t)index * (1.0f / PARTICLE_FULL_SIZED)));
    vector3 color = {particle_curve_at(&system->color[0], life.share), particle_curve_at(&system->color[1], life.share),
                     particle_curve_at(&system->color[2], life.share)};
    float angle = particle_high(manner.w) + system->spin * life.age * (2.0f * particle_low(manner.w) - 1.0f);
    vector3 spun =
        particle_turn_about_y(vector_make(particle_cosine(angle), particle_sine(angle), 0.0f),
                              particle_cosine(particle_low(lot.birth.y)), particle_sine(particle_low(lot.birth.y)));
    bool streaks = vector_dot(flight.velocity, flight.velocity) * system->streak > 0.0f;
    particle_state state;
    state.position = flight.position;
    state.axis = vector_select(streaks, flight.velocity, spun);
    state.streak = streaks ? scale * system->streak : 0.0f;
    state.color = vector_scale(particle_shift_hue(color, system->hue_spread * (particle_high(manner.z) - 0.5f)),
                               1.0f - system->shade_spread * particle_low(manner.z));
    state.opacity = at_most(particle_curve_at(&system->opacity, life.share), 1.0f);
    state.size = scale * particle_curve_at(&system->size, life.share);
    state.facing = fabsf(particle_cosine(system->flutter * life.age * (0.5f + 0.5f * particle_low(manner.y))));
    return state;
}

PLAIT_INLINE particle_state particle_at(const particle_system *system, particle_clock clock, uint32_t index)
{
    particle_life life = particle_life_at(system, clock, index);
    particle_lot lot = particle_draw_lot(system, index, life.number);
    return particle_dress(system, index, life, lot,
                          particle_fly(system, particle_start(system, lot.birth), life, lot.manner));
}
