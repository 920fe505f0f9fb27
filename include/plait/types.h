/* What plait.h and renderer.h share. Space is right-handed with +Y up, in metres; cameras look down -Z. */
#ifndef PLAIT_TYPES_H
#define PLAIT_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLAIT_MAX_VIEWS 4
#define PLAIT_MAX_VIEW_SIZE 16384 /* pixels along either side */
#define PLAIT_MAX_DEVICES 256

typedef struct plait_error {
    char message[2048];
    bool bad_argument; /* the call itself was malformed, as opposed to a file or a device failing */
} plait_error;

/* Pixel centres are at +0.5 and row 0 is the top. */
typedef struct plait_view {
    float position[3];
    float rotation[4]; /* camera to world, x y z w; all zero means none */
    float tangents[4]; /* left, right, down, up; left and down are negative in a centred view */
    float near;        /* metres; 0 means 0.05 */
    int width;
    int height;
} plait_view;

typedef struct plait_rect {
    int x;
    int y;
    int width;
    int height;
} plait_rect;

typedef struct plait_box {
    float min[3];
    float max[3];
} plait_box;

/* The axis of a file that points up. */
typedef enum plait_up {
    PLAIT_UP_DEFAULT,
    PLAIT_UP_PLUS_Y,
    PLAIT_UP_MINUS_Y, /* stood upright by a half turn about X */
    PLAIT_UP_PLUS_Z,  /* stood upright by a quarter turn about X */
} plait_up;

typedef enum plait_device_kind {
    PLAIT_DEVICE_CPU,
    PLAIT_DEVICE_CUDA,
} plait_device_kind;

typedef enum plait_format {
    PLAIT_FORMAT_BYTE,  /* RGBA8 colour, clipped to 1; half-float depth */
    PLAIT_FORMAT_HALF,  /* half-float RGBA; half-float depth */
    PLAIT_FORMAT_FLOAT, /* float RGBA; float depth */
} plait_format;

/* Colour and depth planes that hold `rect` of a view. Colour is sRGB-encoded, then premultiplied by alpha. Depth is
 * distance along the view axis. A pixel is empty, and its depth 0, where colour and alpha are all 0. */
typedef struct plait_image {
    void *color; /* the pixel at (rect.x, rect.y) */
    void *depth;
    int pitch; /* pixels from one row to the next, in both planes */
    plait_format format;
    plait_rect rect;
} plait_image;

#define PLAIT_ENVIRONMENT_SIZE 128
#define PLAIT_ENVIRONMENT_LEVELS 6

/* Light from all around, filtered for surfaces. It holds no pointers, so it can be copied to a device as it is. */
typedef struct plait_environment {
    /* What a white matte surface with the normal (x, y, z) reflects: the colours that weigh 1, x, y, z, xy, yz, zx,
     * 3zz - 1 and xx - yy. */
    float diffuse[9][3];
    /* Radiance around a mirrored direction, for roughnesses from 0 to 1 in even steps. Each level is an octahedral map
     * with +Y in its middle, +X to the right, +Z down, and its outer texels on the edge. A texel's low three bytes are
     * red, green and blue, in units of 2^(high byte - 127). */
    uint32_t glossy[PLAIT_ENVIRONMENT_LEVELS * PLAIT_ENVIRONMENT_SIZE * PLAIT_ENVIRONMENT_SIZE];
} plait_environment;

/* Set once for the scene, for every renderer that lights its surfaces. Colours are linear. */
typedef struct plait_lights {
    float sun_direction[3]; /* unit vector towards the sun */
    float sun_color[3];     /* irradiance on a surface that faces it */
    float ambient_color[3]; /* radiance from every direction */
    /* NULL, or what takes the place of ambient_color. It is in host memory, and never changes while the scene lasts. */
    const plait_environment *environment;
} plait_lights;

#endif
