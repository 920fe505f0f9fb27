/* Building an impostor: a small rasteriser, and the mean of its samples in each texel. */
#pragma once

#include "renderers/crowd/crowd_sprite.h"
#include "renderers/mesh/mesh_raster.h"

#define CROWD_MOST_SAMPLES 4096 /* of one impostor */

typedef struct crowd_bake {
    mesh_draw draw;
    mesh_lens lens; /* far enough to be as good as parallel, with a pixel for each sample */
    crowd_picture picture;
    float distance;
    float emissive_scale;
    uint32_t cluster_count;
    int samples; /* along a texel's side */
    crowd_picture *cached;
} crowd_bake;

PLAIT_INLINE mesh_surface crowd_surface_at(const crowd_bake *bake, uint32_t number, int x, int y, float *depth)
{
    const mesh_facet facet = mesh_facet_in(&bake->lens, &bake->draw, number, true);
    const mesh_hit hit = mesh_facet_hit(&facet, &bake->lens, (float)x, (float)y);
    *depth = hit.depth;
    return mesh_surface_in(&facet, &bake->draw, number, true, hit.weights, (float)bake->samples);
}

/* The samples that one of the cluster's triangles may cover, which may be none. */
PLAIT_INLINE plait_rect crowd_bake_triangle(const crowd_bake *bake, const mesh_corner *corners, uint32_t number,
                                            mesh_triangle *triangle)
{
    const mesh_draw *draw = &bake->draw;
    const mesh_cluster *cluster = &draw->clusters[number >> MESH_TRIANGLE_BITS];
    uint32_t word = draw->cluster_triangles[cluster->first_triangle + number % MESH_CLUSTER_TRIANGLES];
    mesh_corner a = corners[word & 255u];
    mesh_corner b = corners[word >> 8 & 255u];
    mesh_corner c = corners[word >> 16];
    bool shows = mesh_orient(a, b, c, !(mesh_finish_in(draw, number, true)->flags & MESH_TWO_SIDED), triangle);
    triangle->number = number;
    return rect_intersect(mesh_pixel_box(a, b, c), rect_from_edges(0, 0, shows * bake->picture.width * bake->samples,
                                                                   bake->picture.height * bake->samples));
}

PLAIT_INLINE mesh_corner crowd_bake_corner(const crowd_bake *bake, const mesh_matrix *to_screen, uint32_t vertex)
{
    return mesh_snap(vector_move(to_screen->rows, mesh_position_in(&bake->draw, vertex, true)));
}

/* The alpha that a cluster's samples need, or 0. What is blended counts where it is more than half opaque. */
PLAIT_INLINE float crowd_bake_cutoff(const crowd_bake *bake, uint32_t cluster)
{
    const mesh_draw *finish = mesh_finish_in(&bake->draw, cluster << MESH_TRIANGLE_BITS, true);
    return finish->flags & MESH_IS_MASKED    ? finish->material->alpha_cutoff
           : finish->flags & MESH_IS_BLENDED ? 0.5f
                                             : 0.0f;
}

/* The greatest wins a sample, and 0 is none. It holds the inverse depth, then the complement of the triangle's number.
 */
PLAIT_INLINE unsigned long long crowd_bake_key(const crowd_bake *bake, float cutoff, uint32_t number, mesh_slope slope,
                                               int x, int y)
{
    float depth;
    if (cutoff > 0.0f && crowd_surface_at(bake, number, x, y, &depth).base.alpha < cutoff)
        return 0;
    return (unsigned long long)plait_float_bits(mesh_inverse_depth(slope, x, y)) << 32 | ~number;
}

PLAIT_INLINE mesh_color crowd_add_color(mesh_color sum, vector3 rgb, float alpha)
{
    mesh_color result = {vector_add(sum.rgb, rgb), sum.alpha + alpha};
    return result;
}

PLAIT_INLINE vector3 crowd_root(vector3 linear)
{
    return vector_make(sqrtf(at_least(linear.x, 0.0f)), sqrtf(at_least(linear.y, 0.0f)),
                       sqrtf(at_least(linear.z, 0.0f)));
}

/* The mean of its samples, of which those that follow each other on one part are shaded once. */
PLAIT_INLINE void crowd_bake_texel(const crowd_bake *bake, const unsigned long long *keys, int texel)
{
    mesh_color sums[CROWD_TEXEL_PART] = {{{0.0f, 0.0f, 0.0f}, 0.0f}};
    uint32_t part = 0;
    mesh_surface surface = {{{0.0f, 0.0f, 0.0f}, 0.0f}};
    float depth = 0.0f;
    int count = bake->samples * bake->samples;
    for (int step = 0; step < count; step++) {
        int sample = (step + count / 2) % count;
        int x = texel % bake->picture.width * bake->samples + sample % bake->samples;
        int y = texel / bake->picture.width * bake->samples + sample / bake->samples;
        unsigned long long key = keys[y * bake->picture.width * bake->samples + x];
        if (!key)
            continue;
        uint32_t number = ~(uint32_t)key;
        if (sums[CROWD_TEXEL_COLOR].alpha == 0.0f || mesh_source_of(&bake->draw, number)->material != (part & 0xffffu))
            surface = crowd_surface_at(bake, number, x, y, &depth);
        const mesh_material *material = mesh_finish_in(&bake->draw, number, true)->material;
        vector3 normal = vector_make(vector_dot(surface.normal, bake->picture.axes[0]),
                                     vector_dot(surface.normal, bake->picture.axes[1]),
                                     vector_dot(surface.normal, bake->picture.axes[2]));
        sums[CROWD_TEXEL_COLOR] = crowd_add_color(sums[CROWD_TEXEL_COLOR], crowd_root(surface.base.rgb), 1.0f);
        sums[CROWD_TEXEL_NORMAL] =
            crowd_add_color(sums[CROWD_TEXEL_NORMAL], vector_add_scaled(vector_fill(0.5f), normal, 0.5f),
                            0.5f + 0.5f * (bake->distance - depth) / bake->picture.half.z);
        sums[CROWD_TEXEL_EMISSIVE] =
            crowd_add_color(sums[CROWD_TEXEL_EMISSIVE],
                            crowd_root(vector_scale(surface.emissive, bake->emissive_scale)), surface.roughness);
        part = mesh_source_of(&bake->draw, number)->material | plait_to_byte(surface.metallic) << 16 |
               plait_to_byte(material->specular) >> 1 << 24 | (uint32_t)material->unlit << 31;
    }
    if (texel == 0)
        *bake->cached = bake->picture;
    uint32_t *words = (uint32_t *)(bake->cached + 1) + CROWD_TEXEL_WORDS * texel;
    UNROLL
    for (int word = 0; word < CROWD_TEXEL_PART; word++) {
        vector3 mean = vector_scale(sums[word].rgb, 1.0f / (float)count);
        words[word] = plait_to_byte(mean.x) | plait_to_byte(mean.y) << 8 | plait_to_byte(mean.z) << 16 |
                      plait_to_byte(sums[word].alpha / (float)count) << 24;
    }
    words[CROWD_TEXEL_PART] = part;
}
