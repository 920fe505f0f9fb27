/* Composites one tile, a pixel to a lane. Each step is a loop over the tile's planes, which stay in cache. */
#include "layer/composite.h"

enum {
    PIXELS = PLAIT_TILE * PLAIT_TILE
};

typedef struct __attribute__((aligned(64))) sample_planes {
    int32_t keys[PIXELS];
    uint32_t color[4][PIXELS];
} sample_planes;

typedef struct __attribute__((aligned(64))) tile_state {
    sample_planes slots[COMPOSITE_SLOTS + 1]; /* a new sample enters the last that is in use, and sinks */
    float sums[7][PIXELS];
    int32_t resume_keys[PIXELS];
    int32_t resume_ties[PIXELS];
    int32_t ties_met[PIXELS];
} tile_state;

/* Returns whether the piece has any sample in the tile. */
PLAIT_INLINE bool load_samples(sample_planes *restrict planes, const plait_image *image, plait_rect area,
                               plait_format format)
{
    for (int pixel = 0; rect_area(area) < PIXELS && pixel < PIXELS; pixel++) {
        planes->keys[pixel] = NO_SAMPLE;
        for (int word = 0; word < color_words(format); word++)
            planes->color[word][pixel] = 0;
    }
    int32_t nearest = NO_SAMPLE;
    const void *color = image->color;
    const void *depth = image->depth;
    for (int y = area.y; y < area.y + area.height; y++) {
        size_t first = plait_pixel_index(image, area.x, y);
        int place = y % PLAIT_TILE * PLAIT_TILE + area.x % PLAIT_TILE;
        for (int x = 0; x < area.width; x++) {
            sample loaded = sample_load(color, depth, format, first + (size_t)x);
            nearest = min_int(nearest, loaded.key);
            planes->keys[place + x] = loaded.key;
            for (int word = 0; word < color_words(format); word++)
                planes->color[word][place + x] = loaded.color[word];
        }
    }
    return nearest != NO_SAMPLE;
}

PLAIT_INLINE void order_slots(sample_planes *restrict near, sample_planes *restrict far, plait_format format)
{
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        int32_t near_key = near->keys[pixel];
        int32_t far_key = far->keys[pixel];
        uint32_t swapped = far_key < near_key ? ~0u : 0;
        near->keys[pixel] = min_int(near_key, far_key);
        far->keys[pixel] = max_int(near_key, far_key);
        for (int word = 0; word < color_words(format); word++) {
            uint32_t difference = (near->color[word][pixel] ^ far->color[word][pixel]) & swapped;
            near->color[word][pixel] ^= difference;
            far->color[word][pixel] ^= difference;
        }
    }
}

PLAIT_INLINE pixel_sum load_sum(const tile_state *state, int pixel)
{
    pixel_sum sum = {state->sums[0][pixel], state->sums[1][pixel], state->sums[2][pixel], state->sums[3][pixel],
                     state->sums[4][pixel], state->sums[5][pixel], state->sums[6][pixel]};
    return sum;
}

PLAIT_INLINE void keep_sum(tile_state *state, int pixel, pixel_sum sum)
{
    state->sums[0][pixel] = sum.red;
    state->sums[1][pixel] = sum.green;
    state->sums[2][pixel] = sum.blue;
    state->sums[3][pixel] = sum.depth;
    state->sums[4][pixel] = sum.alpha;
    state->sums[5][pixel] = sum.transmittance;
    state->sums[6][pixel] = sum.light_depth;
}

PLAIT_INLINE void blend_slot(tile_state *restrict state, const sample_planes *restrict planes, plait_format format)
{
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        sample next = {planes->keys[pixel], {0, 0, 0, 0}};
        for (int word = 0; word < color_words(format); word++)
            next.color[word] = planes->color[word][pixel];
        keep_sum(state, pixel, sum_add(load_sum(state, pixel), next, format));
    }
}

static void skip_blended(tile_state *restrict state, int32_t *restrict keys)
{
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        resume_point point = {state->resume_keys[pixel], state->resume_ties[pixel]};
        keys[pixel] = resume_key(keys[pixel], point, &state->ties_met[pixel]);
    }
}

/* Returns whether any pixel needs another pass. */
static bool prepare_next_pass(tile_state *state, bool first_pass)
{
    int unfinished = 0;
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        resume_point point = {first_pass ? 0 : state->resume_keys[pixel], first_pass ? 0 : state->resume_ties[pixel]};
        for (int slot = 0; slot < COMPOSITE_SLOTS; slot++)
            point = resume_after(point, state->slots[slot].keys[pixel]);
        state->resume_keys[pixel] = point.key;
        state->resume_ties[pixel] = point.ties;
        state->ties_met[pixel] = 0;
        unfinished |= (point.key != NO_SAMPLE) & (state->sums[5][pixel] > COMPOSITE_OPAQUE);
    }
    return unfinished;
}

/* Returns how many pieces had samples. */
PLAIT_INLINE int run_pass(const composite_task *task, const composite_tile *tile, tile_state *state, bool first_pass,
                          plait_format format)
{
    int count = 0;
    for (uint32_t item = tile->first_item; item < tile->end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        int entry = min_int(count, COMPOSITE_SLOTS);
        if (!piece_touches(piece, tile) ||
            !load_samples(&state->slots[entry], &piece->image, rect_intersect(piece->place.rect, tile->area), format))
            continue;
        if (!first_pass)
            skip_blended(state, state->slots[entry].keys);
        for (int slot = entry; slot > 0; slot--)
            order_slots(&state->slots[slot - 1], &state->slots[slot], format);
        count++;
    }
    for (int slot = 0; slot < count && slot < COMPOSITE_SLOTS; slot++)
        blend_slot(state, &state->slots[slot], format);
    return count;
}

PLAIT_INLINE void blend_tile(const composite_task *task, const composite_tile *tile, plait_format format)
{
    tile_state state;
    for (int pixel = 0; pixel < PIXELS; pixel++)
        keep_sum(&state, pixel, sum_start());
    for (bool first_pass = true;
         run_pass(task, tile, &state, first_pass, format) > COMPOSITE_SLOTS && prepare_next_pass(&state, first_pass);)
        first_pass = false;

    const plait_image *output = &tile->view->output;
    void *color = output->color;
    void *depth = output->depth;
    float background[4] = {task->background[0], task->background[1], task->background[2], task->background[3]};
    plait_rect area = tile->area;
    for (int y = area.y; y < area.y + area.height; y++) {
        size_t first = plait_pixel_index(output, area.x, y);
        int place = y % PLAIT_TILE * PLAIT_TILE + area.x % PLAIT_TILE;
        for (int x = 0; x < area.width; x++)
            plait_write_pixel(color, depth, format, first + (size_t)x,
                              sum_finish(load_sum(&state, place + x), background));
    }
}

void SIMD_NAME(composite_one_tile)(const composite_task *task, int index)
{
    composite_tile tile = composite_find_tile(task, index);
    if (tile_is_finished(&tile))
        return;
    if (tile.only)
        image_copy_rect(&tile.view->output, &tile.only->image, tile.area);
    else if (tile.piece_count == 0 && task->background[3] == 0.0f)
        image_clear_rect(&tile.view->output, tile.area);
    else if (task->format == PLAIT_FORMAT_BYTE)
        blend_tile(task, &tile, PLAIT_FORMAT_BYTE);
    else if (task->format == PLAIT_FORMAT_HALF)
        blend_tile(task, &tile, PLAIT_FORMAT_HALF);
    else
        blend_tile(task, &tile, PLAIT_FORMAT_FLOAT);
}
