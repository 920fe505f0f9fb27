/* An impostor is a small picture of one look in one pose from one direction. It holds surfaces and depths, not light,
 * so it serves every tint and heading, and each eye finds its own place on it.
 *
 * Impostors are filtered, so they are drawn once however many samples the meshes take: over the meshes' finished
 * pixels, front to back, with each such pixel put in at its depth. */
#pragma once

#include "renderers/crowd/crowd_rig.h"
#include "renderers/mesh/mesh_screen.h"

#define CROWD_POSES_PER_SECOND 24.0f
#define CROWD_TILE 16
#define CROWD_NEARLY_OPAQUE 0.998f

/* The first three are multiplied by coverage, so that they filter. Colours are the square roots of linear ones. */
enum {
    CROWD_TEXEL_COLOR,    /* and coverage */
    CROWD_TEXEL_NORMAL,   /* in the picture's axes; and height above its plane */
    CROWD_TEXEL_EMISSIVE, /* over the asset's brightest; and roughness */
    CROWD_TEXEL_PART,     /* 16 bits, then metallic 8, specular 7 and unlit 1 */
    CROWD_TEXEL_WORDS,
};

/* What stands before an impostor's texels. The vectors are in the avatar's axes. */
typedef struct __attribute__((aligned(16))) crowd_picture {
    vector3 center;
    vector3 axes[3]; /* right, down, and towards the eye */
    vector3 half;
    int width;
    int height;
} crowd_picture;

/* An avatar that is seen. */
typedef struct crowd_place {
    vector3 position; /* in the file's axes */
    float cosine;     /* of its heading */
    float sine;
    int outfit;
} crowd_place;

/* One that is drawn as an impostor. */
typedef struct crowd_flat {
    crowd_place place;
    uint32_t first_word; /* of its picture, in the caches' memory */
    float fade; /* from mesh to impostor: the impostor comes in over the first half, and the mesh then leaves */
} crowd_flat;

/* An impostor in its place in the world. */
typedef struct crowd_sprite {
    const uint32_t *texels;
    const uint32_t *tints;
    vector3 center;
    vector3 axes[3];
    float scales[2]; /* texels to a metre */
    float half_depth;
    float opacity;
    float lead; /* how far behind the meshes it may be, and still cover them */
    int width;
    int height;
} crowd_sprite;

/* One view's. The pointers are to the device's memory. */
typedef struct crowd_sprite_pass {
    const crowd_flat *flats; /* nearest first */
    int count;
    const uint32_t *cached_words;
    const uint32_t *tints;
    int part_count;
    float to_world[3][4];
    float metre;

    /* Scratch: see crowd_tiles.h. */
    crowd_sprite *sprites;
    plait_rect *rects;
    uint32_t *masks;  /* [the columns of tiles, then the rows][mask_pitch] */
    int (*ranges)[2]; /* of each row: the words of its mask outside which all are 0 */
    int mask_pitch;

    plait_rect tiles;
    mesh_lens lens;
    plait_lights lights;
    float brightest;
    plait_image target;
} crowd_sprite_pass;

/* Where a pixel's ray meets a sprite's plane, and the four texels there. Those beyond its edge count for nothing. */
typedef struct crowd_touch {
    vector3 ray;
    float depth;
    float slope; /* of depth, with height above the plane */
    int texels[4];
    uint32_t masks[4];
    uint32_t across; /* 256ths */
    uint32_t down;
} crowd_touch;

PLAIT_INLINE crowd_touch crowd_touch_sprite(const crowd_sprite *sprite, const mesh_lens *lens, int x, int y)
{
    crowd_touch touch;
    vector3 center = vector_subtract(sprite->center, lens->eye);
    touch.ray = mesh_ray(lens, (float)x, (float)y);
    touch.slope = -1.0f / at_least(-vector_dot(touch.ray, sprite->axes[2]), 1e-6f);
    touch.depth = vector_dot(center, sprite->axes[2]) * touch.slope;
    vector3 point = vector_subtract(vector_scale(touch.ray, touch.depth), center);
    float width = (float)sprite->width;
    float height = (float)sprite->height;
    int u = (int)(256.0f * held_within(vector_dot(point, sprite->axes[0]) * sprite->scales[0] + 0.5f * (width + 1.0f),
                                       0.0f, width + 1.0f));
    int v = (int)(256.0f * held_within(vector_dot(point, sprite->axes[1]) * sprite->scales[1] + 0.5f * (height + 1.0f),
                                       0.0f, height + 1.0f));
    touch.across = (uint32_t)u & 255u;
    touch.down = (uint32_t)v & 255u;
    UNROLL
    for (int tap = 0; tap < 4; tap++) {
        int column = (u >> 8) - 1 + tap % 2;
        int row = (v >> 8) - 1 + tap / 2;
        int inside = ~(column | row | (sprite->width - 1 - column) | (sprite->height - 1 - row)) >> 31;
        touch.masks[tap] = (uint32_t)inside;
        touch.texels[tap] = CROWD_TEXEL_WORDS * (row * sprite->width + column) & inside;
    }
    return touch;
}

PLAIT_INLINE uint32_t crowd_tap(const crowd_sprite *sprite, const crowd_touch *touch, int tap, int word)
{
    return sprite->texels[touch->texels[tap] + word] & touch->masks[tap];
}

PLAIT_INLINE mesh_color crowd_filter(const crowd_sprite *sprite, const crowd_touch *touch, int word)
{
    mesh_halves taps[4];
    UNROLL
    for (int tap = 0; tap < 4; tap++)
        taps[tap] = mesh_split_texel(crowd_tap(sprite, touch, tap, word));
    return mesh_texel_color(mesh_mix_texels(mesh_mix_texels(taps[0], taps[1], touch->across),
                                            mesh_mix_texels(taps[2], taps[3], touch->across), touch->down));
}

/* Of the texel that adds most. */
PLAIT_INLINE uint32_t crowd_part_at(const crowd_sprite *sprite, const crowd_touch *touch)
{
    int best = 0;
    UNROLL
    for (int tap = 0; tap < 4; tap++) {
        uint32_t weight = (tap % 2 ? touch->across : 256 - touch->across) *
                          (tap / 2 ? touch->down : 256 - touch->down) *
                          (crowd_tap(sprite, touch, tap, CROWD_TEXEL_COLOR) >> 24);
        best = max_int(best, (int)(weight >> 8 << 14) | touch->texels[tap]);
    }
    return sprite->texels[(best & 0x3fff) + CROWD_TEXEL_PART];
}

/* Encoded and premultiplied. In a loop that is to vectorise, give the last two as constants. */
PLAIT_INLINE plait_pixel crowd_shade_sprite(const crowd_sprite_pass *pass, const crowd_sprite *sprite,
                                            const crowd_touch *touch, float opacity, bool has_environment, bool bright)
{
    mesh_color color = crowd_filter(sprite, touch, CROWD_TEXEL_COLOR);
    mesh_color shape = crowd_filter(sprite, touch, CROWD_TEXEL_NORMAL);
    mesh_color glow = crowd_filter(sprite, touch, CROWD_TEXEL_EMISSIVE);
    uint32_t part = crowd_part_at(sprite, touch);
    float inverse = 1.0f / at_least(color.alpha, 1e-3f);
    vector3 normal = vector_add_scaled(vector_fill(-0.5f), shape.rgb, inverse);
    normal = vector_add_scaled(vector_add_scaled(vector_scale(sprite->axes[0], normal.x), sprite->axes[1], normal.y),
                               sprite->axes[2], normal.z);
    vector3 base = vector_multiply(vector_scale(vector_multiply(color.rgb, color.rgb), inverse * inverse),
                                   mesh_unpack_tint(sprite->tints[(int)(part & 0xffffu)]));
    mesh_surface surface = {{base, 1.0f},
                            vector_scale(vector_multiply(glow.rgb, glow.rgb), inverse * inverse * pass->brightest),
                            vector_normalize(normal),
                            plait_from_byte(part >> 16),
                            at_most(glow.alpha * inverse, 1.0f),
                            1.0f};
    float specular = (float)(int)(part >> 24 & 127u) * (1.0f / 127.0f);
    vector3 to_viewer = vector_scale(vector_normalize(touch->ray), -1.0f);
    vector3 lit = mesh_lit_surface(surface, specular, to_viewer, &pass->lights, 1.0f, has_environment);
    float alpha = color.alpha * opacity * (float)(touch->depth >= pass->lens.near);
    vector3 encoded = vector_scale(mesh_encode_color(vector_mix(lit, base, (float)(int)(part >> 31)), bright), alpha);
    plait_pixel pixel = {encoded.x, encoded.y, encoded.z, alpha,
                         touch->depth + touch->slope * sprite->half_depth * (2.0f * shape.alpha * inverse - 1.0f)};
    return pixel;
}

/* `sum` has its depth multiplied by alpha. */
PLAIT_INLINE plait_pixel crowd_put_behind(plait_pixel sum, plait_pixel next, float share)
{
    float weight = (1.0f - sum.alpha) * share;
    plait_pixel result = {sum.red + weight * next.red, sum.green + weight * next.green, sum.blue + weight * next.blue,
                          sum.alpha + weight * next.alpha, sum.depth + weight * next.alpha * next.depth};
    return result;
}

/* Before a sprite: puts the meshes' pixel behind `sum` if it is nearer than the sprite's, and is still `waiting`. A
 * sprite that is fading in stays in front of the mesh that it replaces. */
PLAIT_INLINE plait_pixel crowd_add_sprite(plait_pixel sum, plait_pixel meshes, float *waiting, plait_pixel next,
                                          float lead)
{
    float due = *waiting * (float)((next.alpha > 0.0f) & (meshes.depth < next.depth - lead));
    *waiting -= due;
    sum = crowd_put_behind(sum, meshes, due);
    return crowd_put_behind(sum, next, (float)(sum.alpha < CROWD_NEARLY_OPAQUE));
}

PLAIT_INLINE plait_pixel crowd_finish_pixel(plait_pixel sum, plait_pixel meshes, float waiting)
{
    sum = crowd_put_behind(sum, meshes, waiting);
    sum.depth /= at_least(sum.alpha, 1e-20f);
    return sum;
}
