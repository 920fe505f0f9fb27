/* Composites one tile, a pixel to a lane. Each step is a loop over the tile's planes, which stay in cache. */
#include "base/radix_sort.h"
#include "layer/composite.h"
#include "layer/tile_codec.h"

typedef struct __attribute__((aligned(64))) sample_planes {
    int32_t keys[TILE_PIXELS];
    uint32_t color[4][TILE_PIXELS];
} sample_planes;

typedef struct __attribute__((aligned(64))) tile_state {
    sample_planes slots[COMPOSITE_SLOTS + 1]; /* a new sample enters the last that is in use, and sinks */
    float sums[7][TILE_PIXELS];
    int32_t resume_keys[TILE_PIXELS];
    int32_t resume_ties[TILE_PIXELS];
    int32_t ties_met[TILE_PIXELS];
} tile_state;

/* Returns whether the piece has any sample in the tile. */
PLAIT_INLINE bool load_samples(sample_planes *restrict planes, const plait_image *image, plait_rect area,
                               plait_format format)
{
    for (int pixel = 0; rect_area(area) < TILE_PIXELS && pixel < TILE_PIXELS; pixel++) {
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
            sample read = sample_read(color, depth, format, first + (size_t)x);
            sample loaded = sample_for_sorting(read, format);
            /* This changes nothing, but gcc would load the depth only where there is colour, and not vectorise. */
            loaded.key |= read.key & 1;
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
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++) {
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

/* Whether each of its samples is opaque. Only bytes are asked, since their bits come through blending unchanged. */
PLAIT_INLINE bool is_solid(const sample_planes *planes, plait_format format)
{
    if (format != PLAIT_FORMAT_BYTE)
        return false;
    uint32_t alphas = ~0u;
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++)
        alphas &= planes->color[0][pixel] | (planes->color[0][pixel] ? 0 : ~0u);
    return alphas >> 24 == 255;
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

PLAIT_INLINE sample plane_sample(const sample_planes *planes, int pixel, plait_format format)
{
    sample result = {planes->keys[pixel], {0, 0, 0, 0}};
    for (int word = 0; word < color_words(format); word++)
        result.color[word] = planes->color[word][pixel];
    return result;
}

PLAIT_INLINE void blend_slot(tile_state *restrict state, const sample_planes *restrict planes, plait_format format)
{
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++)
        keep_sum(state, pixel, sum_add(load_sum(state, pixel), plane_sample(planes, pixel, format), format));
}

static void skip_blended(tile_state *restrict state, int32_t *restrict keys)
{
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++) {
        resume_point point = {state->resume_keys[pixel], state->resume_ties[pixel]};
        keys[pixel] = resume_key(keys[pixel], point, &state->ties_met[pixel]);
    }
}

/* Returns whether any pixel needs another pass. */
static bool prepare_next_pass(tile_state *state, bool first_pass)
{
    int unfinished = 0;
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++) {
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

static bool unpack(const composite_task *task, const layer_piece *piece, const plait_image *tile)
{
    tile_contents contents = SIMD_NAME(tile_decode)(piece, tile);
    if (contents == TILE_DAMAGED)
        __atomic_store_n(task->damaged, 1, __ATOMIC_RELAXED);
    return contents == TILE_FILLED;
}

PLAIT_INLINE bool load_piece(const composite_task *task, const composite_tile *tile, const layer_piece *piece,
                             sample_planes *planes, plait_format format)
{
    __attribute__((aligned(64))) char memory[TILE_PIXELS * sizeof(plait_pixel)];
    plait_image image = piece->parcel ? image_at(memory, tile->square, format) : piece->image;
    return piece_touches(piece, tile) && (!piece->parcel || unpack(task, piece, &image)) &&
           load_samples(planes, &image, piece_area(piece, tile), format);
}

/* Returns how many pieces had samples. Solid ones that come first count as one, since only their nearest sample can
 * show; `all_solid` says whether there were no others. Later passes need every sample, to count ties. */
PLAIT_INLINE int sort_pass(const composite_task *task, const composite_tile *tile, tile_state *state, bool first_pass,
                           bool *all_solid, plait_format format)
{
    int count = 0;
    *all_solid = first_pass && format == PLAIT_FORMAT_BYTE;
    for (uint32_t item = tile->first_item; item < tile->end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        int entry = min_int(count, COMPOSITE_SLOTS);
        if (!load_piece(task, tile, piece, &state->slots[entry], format))
            continue;
        if (!first_pass)
            skip_blended(state, state->slots[entry].keys);
        *all_solid = *all_solid && is_solid(&state->slots[entry], format);
        for (int slot = entry; slot > 0; slot--)
            order_slots(&state->slots[slot - 1], &state->slots[slot], format);
        count = *all_solid ? 1 : count + 1;
    }
    return count;
}

/* The samples start at the area's corner, and their rows are a tile apart. */
static void write_nearest(const int32_t *restrict keys, const uint32_t *restrict colors, const plait_image *output,
                          plait_rect area)
{
    void *color = output->color;
    void *depth = output->depth;
    for (int y = area.y; y < area.y + area.height; y++, keys += PLAIT_TILE, colors += PLAIT_TILE) {
        size_t first = plait_pixel_index(output, area.x, y);
        for (int x = 0; x < area.width; x++)
            sample_write(color, depth, PLAIT_FORMAT_BYTE, first + (size_t)x,
                         (sample){keys[x] == NO_SAMPLE ? 0 : keys[x], {colors[x]}});
    }
}

/* Each pass goes through every layer, so a deep stack that stays translucent is sorted instead, a pixel at a time. */
static void blend_sorted(const composite_task *task, const composite_tile *tile, tile_state *state, deep_room room)
{
    plait_format format = task->outputs[0].format;
    char *layers = room.memory;
    uint32_t count = 0;
    for (uint32_t item = tile->first_item; item < tile->end_item && count < (uint32_t)room.layer_count; item++)
        count += load_piece(task, tile, &task->pieces[task->cell_items[item]],
                            (sample_planes *)(layers + count * DEEP_LAYER_BYTES), format);
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++) {
        sort_pair pairs[2][DEEP_MOST_LAYERS];
        for (uint32_t layer = 0; layer < count; layer++)
            pairs[0][layer] =
                (sort_pair){(uint32_t)((sample_planes *)(layers + layer * DEEP_LAYER_BYTES))->keys[pixel], layer};
        const sort_pair *next = radix_sort(pairs[0], pairs[1], count, sizeof next->key);
        pixel_sum sum = sum_start();
        for (const sort_pair *end = next + count; next < end && next->key != NO_SAMPLE; next++)
            sum = sum_add(sum, plane_sample((sample_planes *)(layers + next->value * DEEP_LAYER_BYTES), pixel, format),
                          format);
        keep_sum(state, pixel, sum);
    }
}

PLAIT_INLINE void blend_tile(const composite_task *task, const composite_tile *tile, const plait_image *output,
                             deep_room room, plait_format format)
{
    tile_state state;
    for (int pass = 0;; pass++) {
        bool first_pass = pass == 0;
        bool all_solid;
        int count = sort_pass(task, tile, &state, first_pass, &all_solid, format);
        if (all_solid && task->background[3] == 0.0f) {
            int corner = tile->area.y % PLAIT_TILE * PLAIT_TILE + tile->area.x % PLAIT_TILE;
            if (count > 0)
                write_nearest(&state.slots[0].keys[corner], &state.slots[0].color[0][corner], output, tile->area);
            else
                image_clear_rect(output, tile->area);
            return;
        }
        for (int pixel = 0; first_pass && pixel < TILE_PIXELS; pixel++)
            keep_sum(&state, pixel, sum_start());
        for (int slot = 0; slot < count && slot < COMPOSITE_SLOTS; slot++)
            blend_slot(&state, &state.slots[slot], format);
        if (count <= COMPOSITE_SLOTS || !prepare_next_pass(&state, first_pass))
            break;
        if (pass == 1 && count >= DEEP_LEAST_LAYERS && count <= room.layer_count) {
            blend_sorted(task, tile, &state, room);
            break;
        }
    }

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

PLAIT_INLINE void clear_hidden(const composite_task *task, const composite_tile *tile, plait_format format)
{
    int32_t limits[TILE_PIXELS];
    sample_planes planes;
    for (int pixel = 0; pixel < TILE_PIXELS; pixel++)
        limits[pixel] = NO_SAMPLE;
    for (uint32_t item = tile->first_item; item < tile->end_item; item++) {
        if (!load_piece(task, tile, &task->pieces[task->cell_items[item]], &planes, format))
            continue;
        for (int pixel = 0; pixel < TILE_PIXELS; pixel++)
            limits[pixel] = min_int(limits[pixel], hiding_key(plane_sample(&planes, pixel, format), format));
    }
    for (uint32_t item = tile->first_item; item < tile->end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        plait_rect area = piece_area(piece, tile);
        void *color = piece->image.color;
        void *depth = piece->image.depth;
        for (int y = area.y; y < area.y + area.height; y++) {
            size_t first = plait_pixel_index(&piece->image, area.x, y);
            const int32_t *row = &limits[y % PLAIT_TILE * PLAIT_TILE + area.x % PLAIT_TILE];
            for (size_t x = 0; x < (size_t)area.width; x++)
                clear_if_hidden(color, depth, format, first + x, row[x]);
        }
    }
}

/* A piece may be the output itself, so parts are joined on the side. */
static void copy_tile(const composite_task *task, const composite_tile *tile)
{
    const plait_image *output = &task->outputs[tile->view];
    __attribute__((aligned(64))) char memory[2][TILE_PIXELS * sizeof(plait_pixel)];
    plait_image joined = image_at(memory[0], tile->square, output->format);
    plait_image unpacked = image_at(memory[1], tile->square, output->format);
    bool started = false;
    for (uint32_t item = tile->first_item; item < tile->end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        plait_rect area = piece_area(piece, tile);
        if (piece->parcel && rect_equals(area, tile->square)) {
            plait_image part = image_part(*output, area);
            if (unpack(task, piece, &part))
                return;
            break;
        }
        if (rect_is_empty(area) || (piece->parcel && !unpack(task, piece, &unpacked)))
            continue;
        const plait_image *source = piece->parcel ? &unpacked : &piece->image;
        if (rect_equals(area, tile->area)) {
            if (source->color != output->color)
                image_copy_rect(output, source, area);
            return;
        }
        if (!started)
            image_clear_rect(&joined, tile->area);
        started = true;
        image_copy_rect(&joined, source, area);
    }
    if (started)
        image_copy_rect(output, &joined, tile->area);
    else
        image_clear_rect(output, tile->area);
}

PLAIT_INLINE void run_tile(const composite_task *task, composite_tile *tile, deep_room room, plait_format format)
{
    bool thins = task->work == CELL_THIN;
    tile_census census = thins ? take_census(task, tile) : (tile_census){0};
    if (thins && (census.piece_count < 2 || !census.can_merge)) {
        if (census.piece_count >= 2)
            clear_hidden(task, tile, format);
        return;
    }
    if (thins)
        tile->area = piece_area(census.first, tile);
    blend_tile(task, tile, thins ? &census.first->image : &task->outputs[tile->view], room, format);
    for (uint32_t item = tile->first_item; thins && item < tile->end_item; item++) {
        const layer_piece *piece = &task->pieces[task->cell_items[item]];
        if (piece != census.first)
            image_clear_rect(&piece->image, piece_area(piece, tile));
    }
}

/* Keeps the nearer of each two samples. Returns whether the image's were all opaque. */
static bool take_nearer(int32_t *restrict keys, uint32_t *restrict colors, const plait_image *image, plait_rect row)
{
    const uint32_t *color = (const uint32_t *)image->color + plait_pixel_index(image, row.x, row.y);
    const uint16_t *depth = (const uint16_t *)image->depth + plait_pixel_index(image, row.x, row.y);
    uint32_t alphas = ~0u;
    for (int x = 0; x < row.width; x++) {
        uint32_t absent = color[x] ? 0 : ~0u;
        int32_t key = (int32_t)((depth[x] & 0x7fffu) | absent >> 1);
        alphas &= color[x] | absent;
        colors[x] ^= (colors[x] ^ color[x]) & (key < keys[x] ? ~0u : 0);
        keys[x] = min_int(keys[x], key);
    }
    return alphas >> 24 == 255;
}

/* Opaque images need only a depth test, and then memory sets the pace: it is read far faster along a cell's rows than
 * by tiles. Gives up at the first translucent sample. An image may be the output, but rows that are done by then
 * composite to themselves. */
static bool test_depths(const composite_task *task, int index)
{
    const composite_cell *cell = &task->cells[index];
    const plait_image *output = &task->outputs[cell->view];
    plait_rect area = rect_intersect(tile_rect(cell->column, cell->row, CELL_PIXELS), output->rect);
    for (int y = area.y; y < area.y + area.height; y++) {
        plait_rect row = {area.x, y, area.width, 1};
        __attribute__((aligned(64))) int32_t keys[CELL_PIXELS];
        __attribute__((aligned(64))) uint32_t colors[CELL_PIXELS] = {0};
        for (int x = 0; x < CELL_PIXELS; x++)
            keys[x] = NO_SAMPLE;
        for (uint32_t item = cell->first_item; item < cell->end_item; item++) {
            const layer_piece *piece = &task->pieces[task->cell_items[item]];
            plait_rect part = rect_intersect(piece->place.rect, row);
            if (rect_is_empty(part))
                continue;
            image_prefetch_rect(&piece->image, (plait_rect){part.x, y + 2, part.width, 1});
            if (!take_nearer(&keys[part.x - row.x], &colors[part.x - row.x], &piece->image, part))
                return false;
        }
        write_nearest(keys, colors, output, row);
    }
    return true;
}

void SIMD_NAME(composite_one_cell)(const composite_task *task, int cell, deep_room room)
{
    if ((task->work == CELL_BLEND || task->work == CELL_BLEND_DEEP) && !task->has_parcels &&
        task->outputs[0].format == PLAIT_FORMAT_BYTE && task->background[3] == 0.0f && test_depths(task, cell))
        return;
    for (int index = 0; index < CELL_TILES * CELL_TILES; index++) {
        composite_tile tile = composite_find_tile(task, cell, index);
        if (rect_is_empty(tile.area))
            continue;
        if (task->work == CELL_COPY)
            copy_tile(task, &tile);
        else if (task->outputs[0].format == PLAIT_FORMAT_BYTE)
            run_tile(task, &tile, room, PLAIT_FORMAT_BYTE);
        else if (task->outputs[0].format == PLAIT_FORMAT_HALF)
            run_tile(task, &tile, room, PLAIT_FORMAT_HALF);
        else
            run_tile(task, &tile, room, PLAIT_FORMAT_FLOAT);
    }
}
