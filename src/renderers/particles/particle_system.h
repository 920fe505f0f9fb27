/* What an element's options say about its particles. It holds no pointers, so it is copied to a device as it is. */
#pragma once

#include "base/vector.h"

#include <plait/renderer.h>

#define PARTICLE_CURVE_KEYS 8
/* A particle lives a whole number of lives, from this up, in this many of the longest. */
#define PARTICLE_RATE_UNIT 256
#define PARTICLE_MOST_RATE (8 * PARTICLE_RATE_UNIT)
/* Tapering sets in at about this many. */
#define PARTICLE_FULL_SIZED 1000

/* Straight lines between keys that are evenly spaced over a life. */
typedef struct particle_curve {
    float first;
    float segments;
    float steps[PARTICLE_CURVE_KEYS - 1]; /* from each key to the next, then 0 */
} particle_curve;

typedef struct particle_system {
    uint32_t count;
    uint32_t seed;
    float longest_life;  /* seconds */
    uint32_t rate_range; /* above PARTICLE_RATE_UNIT */

    /* The emitter's shape. One of these is 1 and the rest 0, because gcc does not vectorise a uniform choice. */
    float sphere;
    float disc;
    float box;
    vector3 extent;
    vector3 direction;
    vector3 sideways[2];
    float spread; /* radians */
    float cap;    /* 1 - cos(spread) */
    float speed[2];

    vector3 pull; /* gravity + drag * wind */
    float drag;
    float swirl; /* turns per second */
    float wander;

    particle_curve color[3]; /* linear */
    particle_curve opacity;
    particle_curve size;
    float hue_spread;
    float shade_spread;
    float taper;
    float streak; /* seconds */
    float spin;   /* turns per second */
    float flutter;
    bool square;
    bool adds;

    plait_box centers; /* around every path */
    float reach;       /* of a quad from its centre */
} particle_system;

#ifdef __cplusplus
extern "C" {
#endif

extern const char *const particle_options[];

bool particle_system_read(const char *options, particle_system *system, plait_error *error);

#ifdef __cplusplus
}
#endif
