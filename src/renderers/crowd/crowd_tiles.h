/* Which impostors each tile has. Every column and every row of tiles gets a mask, with a bit for each impostor whose
 * rectangle touches it, and a tile has those that are in both of its masks. So they stay sorted, nothing is counted or
 * queued, and the memory is known beforehand. */
#pragma once

#include "renderers/crowd/crowd_sprite.h"

#define CROWD_MASK_BITS 32
#define CROWD_MASK_GROUP 16 /* words: a line of the CPU's cache. Pitches are multiples of it. */

PLAIT_INLINE vector3 crowd_turn_by_heading(const crowd_place *place, vector3 vector)
{
    return vector_make(place->cosine * vector.x + place->sine * vector.z, vector.y,
                       place->cosine * vector.z - place->sine * vector.x);
}

PLAIT_INLINE crowd_sprite crowd_sprite_of(const crowd_sprite_pass *pass, const crowd_flat *flat)
{
    const crowd_picture *picture = (const crowd_picture *)(pass->cached_words + flat->first_word);
    const crowd_place *place = &flat->place;
    float metre = pass->metre;
    crowd_sprite sprite;
    sprite.texels = (const uint32_t *)(picture + 1);
    sprite.tints = pass->tints + (size_t)place->outfit * (size_t)pass->part_count;
    sprite.center =
        vector_move(pass->to_world, vector_add(place->position, crowd_turn_by_heading(place, picture->center)));
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        sprite.axes[axis] =
            vector_scale(vector_turn(pass->to_world, crowd_turn_by_heading(place, picture->axes[axis])), metre);
    sprite.scales[0] = 0.5f * metre * (float)picture->width / picture->half.x;
    sprite.scales[1] = 0.5f * metre * (float)picture->height / picture->half.y;
    sprite.half_depth = picture->half.z / metre;
    sprite.opacity = at_most(2.0f * flat->fade, 1.0f);
    sprite.lead = flat->fade < 1.0f ? sprite.half_depth : 0.0f;
    sprite.width = picture->width;
    sprite.height = picture->height;
    return sprite;
}

/* Around its corners, with the half texel that filtering adds. */
PLAIT_INLINE plait_rect crowd_sprite_rect(const crowd_sprite *sprite, const mesh_lens *lens, plait_rect within)
{
    vector3 center = vector_turn(lens->to_screen, vector_subtract(sprite->center, lens->eye));
    vector3 right = vector_scale(vector_turn(lens->to_screen, sprite->axes[0]),
                                 0.5f * (float)(sprite->width + 1) / sprite->scales[0]);
    vector3 down = vector_scale(vector_turn(lens->to_screen, sprite->axes[1]),
                                0.5f * (float)(sprite->height + 1) / sprite->scales[1]);
    float nearest = center.z - fabsf(right.z) - fabsf(down.z);
    if (!(nearest > 0.0f))
        return rect_from_edges(0, 0, 0, 0);
    float x = center.x / center.z;
    float y = center.y / center.z;
    float reach_x = (fabsf(right.x - x * right.z) + fabsf(down.x - x * down.z)) / nearest;
    float reach_y = (fabsf(right.y - y * right.z) + fabsf(down.y - y * down.z)) / nearest;
    int edges[4];
    UNROLL
    for (int side = 0; side < 4; side++)
        edges[side] = (int)plait_clamp(
            ((side % 2 ? y : x) + (side < 2 ? -1.0f : 1.0f) * (side % 2 ? reach_y : reach_x)) / MESH_SUBPIXELS + 1.0f,
            0.0f, PLAIT_MAX_VIEW_SIZE);
    return rect_intersect(rect_from_edges(edges[0], edges[1], edges[2], edges[3]), within);
}

/* Fills its sprite and its rectangle. Returns the tiles that it touches, counted from the pass's first. */
PLAIT_INLINE plait_rect crowd_place_sprite(const crowd_sprite_pass *pass, int index)
{
    const crowd_sprite sprite = crowd_sprite_of(pass, &pass->flats[index]);
    const plait_rect rect = crowd_sprite_rect(&sprite, &pass->lens, pass->target.rect);
    pass->sprites[index] = sprite;
    pass->rects[index] = rect;
    plait_rect touched = rect_in_tiles(rect, CROWD_TILE);
    touched.x -= pass->tiles.x;
    touched.y -= pass->tiles.y;
    return touched;
}

PLAIT_INLINE uint32_t *crowd_column_mask(const crowd_sprite_pass *pass, int column)
{
    return pass->masks + (size_t)column * (size_t)pass->mask_pitch;
}

PLAIT_INLINE uint32_t *crowd_row_mask(const crowd_sprite_pass *pass, int row)
{
    return crowd_column_mask(pass, pass->tiles.width + row);
}

/* Around those of every `step`th word of a row's mask, from `first` on, that are not 0. */
PLAIT_INLINE void crowd_find_range(const crowd_sprite_pass *pass, int row, int first, int step, int range[2])
{
    const uint32_t *mask = crowd_row_mask(pass, row);
    int low = pass->mask_pitch;
    int high = 0;
    for (int word = first; word < pass->mask_pitch; word += step) {
        low = min_int(low, mask[word] ? word : low);
        high = mask[word] ? word + 1 : high;
    }
    range[0] = low;
    range[1] = high;
}

PLAIT_INLINE uint32_t crowd_tile_word(const crowd_sprite_pass *pass, int column, int row, int word)
{
    return crowd_column_mask(pass, column)[word] & crowd_row_mask(pass, row)[word];
}
