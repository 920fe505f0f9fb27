#include "renderers/splat/splat_cpu.h"

#include "base/memory.h"
#include "device/scratch.h"

#include <stdlib.h>

enum {
    GROUP_CHUNKS = 16, /* in one task */
    PREFETCH_DISTANCE = 48,
    LINE_WORDS = 8,
    GROUP_SLOTS = GROUP_CHUNKS * SPLAT_CHUNK,
    MOST_TILES = PLAIT_MAX_VIEW_SIZE / PLAIT_TILE,
    /* So few bands would leave threads idle. They are sorted in slabs of depth, and marked in parts. */
    FEW_BANDS = 16,
    FEW_GROUPS = 4, /* not worth that */
    SLAB_BITS = 5,
    MOST_BINS = MOST_TILES,
    /* In the unit of splat_blend_tile: projecting and sorting a band's entry, and storing a tile. */
    ENTRY_WORK = 8,
    TILE_WORK = 200,
};

_Static_assert(SPLAT_KEY_BYTES == 3, "radix_sort_wide takes such keys");
_Static_assert(FEW_BANDS << SLAB_BITS <= MOST_BINS, "a bin is a slab of a band");

typedef struct chunk_reference {
    uint32_t instance;
    uint32_t chunk;
} chunk_reference;

typedef struct entry_run {
    size_t first;
    size_t count;
} entry_run;

typedef struct band {
    size_t first_entry;
    size_t entry_count;
    size_t first_word;
    size_t word_count; /* for each column */
    const sort_pair *sorted;
} band;

struct splat_cpu {
    const plait_device *device;
    const splat_pass *pass;
    const splat_instance *instances;
    splat_source source;
    int column_count; /* of both eyes */
    int part_bits;    /* a band is marked in 2 to the power of this many parts */
    int slab_bits;    /* and sorted in as many slabs, if at all */
    int bin_count;    /* by slab, and then by band */

    ARRAY(chunk_reference) chunks;
    ARRAY(uint32_t) group_counts;
    ARRAY(uint32_t) group_bins; /* for each group and bin: how many entries, and then where they go */
    ARRAY(uint32_t) tile_work;
    band bands[MOST_TILES];
    entry_run bins[MOST_BINS];

    device_scratch slot_memory;
    splat_projection slots;
    device_scratch band_memory;
    sort_pair *entries;
    sort_pair *spare_entries;
    uint64_t *column_bits;
};

static bool cull_chunks(splat_cpu *cpu, plait_error *error)
{
    if (!array_reserve(&cpu->chunks, cpu->pass->chunk_count, error))
        return false;
    cpu->chunks.count = 0;
    for (uint32_t index = 0; index < cpu->pass->instance_count; index++) {
        const splat_instance *instance = &cpu->instances[index];
        for (uint32_t chunk = 0; chunk < instance->chunk_count; chunk++)
            if (splat_chunk_is_drawn(cpu->pass, instance, chunk))
                cpu->chunks.items[cpu->chunks.count++] = (chunk_reference){index, chunk};
    }
    return true;
}

static int project_splats(const void *context, size_t index, const splat_projection *projection)
{
    const splat_cpu *cpu = context;
    chunk_reference chunk = cpu->chunks.items[index];
    return SIMD_PICK(splat_project_chunk, cpu->device->simd)(cpu->pass, &cpu->instances[chunk.instance], chunk.chunk,
                                                             projection);
}

static uint32_t blend_splats(const void *context, const splat_tile *tile)
{
    return SIMD_PICK(splat_blend_tile, ((const splat_cpu *)context)->device->simd)(tile);
}

static bool reserve_slots(splat_cpu *cpu, size_t group_count, plait_error *error)
{
    size_t count = group_count * GROUP_SLOTS;
    size_t slot_bytes = 2 * sizeof(splat_record) + sizeof(uint64_t) + 2 * sizeof(uint32_t);
    if (!scratch_reserve(&cpu->slot_memory, cpu->device, count * slot_bytes + 1, error))
        return false;
    splat_record *records = (splat_record *)cpu->slot_memory.memory;
    for (size_t eye = 0; eye < 2; eye++)
        cpu->slots.records[eye] = cpu->pass->eyes[eye].column_count ? records + eye * count : NULL;
    if (cpu->source.eyes_share)
        cpu->slots.records[0] = cpu->slots.records[1] = records;
    cpu->slots.footprints = (uint64_t *)(records + 2 * count);
    cpu->slots.keys = (uint32_t *)(cpu->slots.footprints + count);
    cpu->slots.orders = cpu->slots.keys + count;
    return array_resize(&cpu->group_counts, group_count, error) &&
           array_resize(&cpu->group_bins, group_count * (size_t)cpu->bin_count, error);
}

/* Where its slab's bins begin. Equal keys share a slab, so ties are broken as in a whole band. */
static int first_bin(const splat_cpu *cpu, size_t slot)
{
    return cpu->slab_bits
               ? (int)(cpu->slots.keys[slot] >> (8 * SPLAT_KEY_BYTES - cpu->slab_bits)) * cpu->pass->band_count
               : 0;
}

static void project_task(void *context, int group, int thread)
{
    (void)thread;
    const splat_cpu *cpu = context;
    const splat_projection *slots = &cpu->slots;
    size_t first_slot = (size_t)group * GROUP_SLOTS;
    size_t first_chunk = (size_t)group * GROUP_CHUNKS;
    size_t slot = first_slot;
    for (size_t index = first_chunk; index < first_chunk + GROUP_CHUNKS && index < cpu->source.chunk_count; index++) {
        splat_projection place = {{NULL, NULL}, slots->footprints + slot, slots->keys + slot, slots->orders + slot};
        for (int eye = 0; eye < 2; eye++)
            place.records[eye] = slots->records[eye] ? slots->records[eye] + slot : NULL;
        slot += (size_t)cpu->source.project(cpu->source.context, index, &place);
    }
    cpu->group_counts.items[group] = (uint32_t)(slot - first_slot);

    uint32_t changes[MOST_BINS + 1] = {0};
    for (size_t index = first_slot; index < slot; index++) {
        uint32_t *slab = &changes[first_bin(cpu, index)];
        slab[splat_range_first((uint32_t)slots->footprints[index])]++;
        slab[splat_range_end((uint32_t)slots->footprints[index])]--;
    }
    uint32_t count = 0;
    for (int bin = 0; bin < cpu->bin_count; bin++) {
        count += changes[bin];
        cpu->group_bins.items[(size_t)group * (size_t)cpu->bin_count + (size_t)bin] = count;
    }
}

/* Turns the groups' counts into places within it, and returns their sum. */
static size_t place_groups(const splat_cpu *cpu, size_t bin)
{
    uint32_t count = 0;
    for (size_t group = 0; group < cpu->group_counts.count; group++) {
        uint32_t *cell = &cpu->group_bins.items[group * (size_t)cpu->bin_count + bin];
        uint32_t group_count = *cell;
        *cell = count;
        count += group_count;
    }
    return count;
}

static bool place_bands(splat_cpu *cpu, plait_error *error)
{
    size_t band_count = (size_t)cpu->pass->band_count;
    size_t entry_total = 0;
    size_t word_total = 0;
    for (size_t row = 0; row < band_count; row++) {
        size_t first = entry_total;
        for (size_t bin = row; bin < (size_t)cpu->bin_count; bin += band_count) {
            cpu->bins[bin] = (entry_run){entry_total, place_groups(cpu, bin)};
            entry_total += cpu->bins[bin].count;
        }
        cpu->bands[row] = (band){first, entry_total - first, word_total, round_up(entry_total - first, 64) / 64};
        word_total += cpu->bands[row].word_count * (size_t)cpu->column_count;
    }
    size_t bytes = 2 * entry_total * sizeof(sort_pair) + word_total * sizeof(uint64_t);
    if (!scratch_reserve(&cpu->band_memory, cpu->device, bytes + 1, error))
        return false;
    cpu->entries = (sort_pair *)cpu->band_memory.memory;
    cpu->spare_entries = cpu->entries + entry_total;
    cpu->column_bits = (uint64_t *)(cpu->spare_entries + entry_total);
    /* Each pass of the sort goes from one to the other. */
    const sort_pair *sorted = cpu->source.unsorted || SPLAT_KEY_BYTES % 2 == 0 ? cpu->entries : cpu->spare_entries;
    for (size_t row = 0; row < band_count; row++)
        cpu->bands[row].sorted = sorted + cpu->bands[row].first_entry;
    return array_resize(&cpu->tile_work, band_count * (size_t)cpu->column_count, error);
}

static void scatter_task(void *context, int group, int thread)
{
    (void)thread;
    const splat_cpu *cpu = context;
    const uint32_t *places = &cpu->group_bins.items[(size_t)group * (size_t)cpu->bin_count];
    sort_pair *ends[MOST_BINS];
    for (int bin = 0; bin < cpu->bin_count; bin++)
        ends[bin] = cpu->entries + cpu->bins[bin].first + places[bin];
    uint32_t first_slot = (uint32_t)group * GROUP_SLOTS;
    for (uint32_t slot = first_slot; slot < first_slot + cpu->group_counts.items[group]; slot++) {
        uint32_t bands = (uint32_t)cpu->slots.footprints[slot];
        sort_pair entry = {cpu->source.unsorted ? 0 : cpu->slots.keys[slot], slot};
        sort_pair **next = &ends[first_bin(cpu, slot)];
        for (int row = splat_range_first(bands); row < splat_range_end(bands) && row < cpu->pass->band_count; row++)
            *next[row]++ = entry;
    }
}

/* Puts each run of equal keys in the order of the scene and its files. */
static void break_ties(sort_pair *sorted, sort_pair *spare, size_t count, const uint32_t *orders)
{
    enum {
        SHORT_RUN = 48
    };
    for (size_t first = 0, end = 1; end < count; first = end++) {
        while (end < count && sorted[end].key == sorted[first].key)
            end++;
        if (end - first == 1)
            continue;
        for (size_t index = first; index < end; index++)
            sorted[index].key = orders[sorted[index].value];
        if (end - first > SHORT_RUN) {
            radix_sort(sorted + first, spare, end - first, 4);
            continue;
        }
        for (size_t index = first + 1; index < end; index++) {
            sort_pair moved = sorted[index];
            size_t place = index;
            for (; place > first && sorted[place - 1].key > moved.key; place--)
                sorted[place] = sorted[place - 1];
            sorted[place] = moved;
        }
    }
}

/* A bit for each entry in each column, so that memory follows the entries and not the pairs of splat and tile. */
static void mark_task(void *context, int task, int thread)
{
    (void)thread;
    const splat_cpu *cpu = context;
    const band *row = &cpu->bands[task >> cpu->part_bits];
    size_t part = (size_t)task % (1u << cpu->part_bits);
    size_t end_word = row->word_count * (part + 1) >> cpu->part_bits;
    int left_columns = cpu->pass->eyes[0].column_count;
    uint64_t *bits = cpu->column_bits + row->first_word;
    int eye_count = cpu->pass->eyes[1].column_count ? 2 : 1;
    uint64_t changes[2 * MOST_TILES + 1] = {0};
    for (size_t word = row->word_count * part >> cpu->part_bits; word < end_word; word++) {
        for (size_t index = word * 64; index < word * 64 + 64 && index < row->entry_count; index++) {
            if (index + PREFETCH_DISTANCE < row->entry_count)
                __builtin_prefetch(&cpu->slots.footprints[row->sorted[index + PREFETCH_DISTANCE].value]);
            uint64_t footprint = cpu->slots.footprints[row->sorted[index].value];
            for (int eye = 0; eye < eye_count; eye++) {
                uint32_t columns = splat_footprint_columns(footprint, eye);
                changes[eye * left_columns + splat_range_first(columns)] ^= 1ull << index % 64;
                changes[eye * left_columns + splat_range_end(columns)] ^= 1ull << index % 64;
            }
        }
        /* Columns lie too far apart for the hardware to fetch ahead. They take turns, so each gets every line once. */
        for (size_t column = word % LINE_WORDS; column < (size_t)cpu->column_count; column += LINE_WORDS)
            __builtin_prefetch(&bits[column * row->word_count + min_size(word + LINE_WORDS, end_word - 1)], 1);
        uint64_t running = 0;
        for (size_t column = 0; column < (size_t)cpu->column_count; column++) {
            running ^= changes[column];
            changes[column] = 0;
            bits[column * row->word_count + word] = running;
        }
    }
}

static void sort_task(void *context, int bin, int thread)
{
    splat_cpu *cpu = context;
    entry_run run = cpu->bins[bin];
    sort_pair *entries = cpu->entries + run.first;
    sort_pair *spare = cpu->spare_entries + run.first;
    if (!cpu->source.unsorted && run.count > 0) {
        /* A band's slabs must all end in one array. */
        bool is_wide = cpu->slab_bits == 0 && run.count > RADIX_WIDE_DIGITS;
        sort_pair *sorted = is_wide ? radix_sort_wide(entries, spare, run.count)
                                    : radix_sort(entries, spare, run.count, SPLAT_KEY_BYTES);
        if (is_wide)
            cpu->bands[bin].sorted = sorted;
        break_ties(sorted, sorted == entries ? spare : entries, run.count, cpu->slots.orders);
    }
    /* While it is in the cache. */
    if (cpu->part_bits == 0)
        mark_task(context, bin, thread);
}

static void blend_task(void *context, int index, int thread)
{
    (void)thread;
    const splat_cpu *cpu = context;
    const splat_pass *pass = cpu->pass;
    const band *row = &cpu->bands[index / cpu->column_count];
    int place = index % cpu->column_count;
    int eye = place >= pass->eyes[0].column_count;
    int column = pass->eyes[eye].first_column + place - eye * pass->eyes[0].column_count;
    int tile_row = pass->first_band + index / cpu->column_count;
    const plait_target *target = &pass->targets[eye];
    float cut_depth;
    int sides = splat_tile_sides(pass, eye, column, tile_row, &cut_depth);
    cpu->tile_work.items[index] = 0;
    for (int side = 0; side < sides; side++) {
        splat_tile tile = {.records = cpu->slots.records[eye],
                           .entries = row->sorted,
                           .bits = cpu->column_bits + row->first_word + (size_t)place * row->word_count,
                           .word_count = row->word_count,
                           .area = rect_intersect(target->image.rect, tile_rect(column, tile_row, PLAIT_TILE)),
                           .depths = splat_side_depths(cut_depth, side),
                           .image = side ? &target->far_image : &target->image,
                           .eye = &pass->eyes[eye]};
        tile.past_depth = splat_depth_past(pass, tile.depths.end);
        cpu->tile_work.items[index] += TILE_WORK + cpu->source.blend(cpu->source.context, &tile);
    }
}

static void report_work(const splat_cpu *cpu, int eye)
{
    const splat_pass *pass = cpu->pass;
    const plait_target *target = &pass->targets[eye];
    int column_count = pass->eyes[eye].column_count;
    for (int row = 0; row < pass->band_count && target->row_work && column_count; row++) {
        const uint32_t *tiles = &cpu->tile_work.items[row * cpu->column_count + eye * pass->eyes[0].column_count];
        float work = ENTRY_WORK * (float)cpu->bands[row].entry_count * (float)column_count / (float)cpu->column_count;
        for (int column = 0; column < column_count; column++)
            work += (float)tiles[column];
        plait_rect area = {0, (pass->first_band + row) * PLAIT_TILE, PLAIT_MAX_VIEW_SIZE, PLAIT_TILE};
        plait_rect groups = rect_in_tiles(rect_intersect(area, target->image.rect), PLAIT_ROW_GROUP);
        for (int group = groups.y; group < groups.y + groups.height; group++)
            target->row_work[group] = work / (float)groups.height;
    }
}

bool splat_cpu_draw_source(splat_cpu *cpu, const splat_pass *pass, const splat_source *source, plait_error *error)
{
    cpu->pass = pass;
    cpu->source = *source;
    cpu->column_count = pass->eyes[0].column_count + pass->eyes[1].column_count;
    int group_count = divide_up((int)source->chunk_count, GROUP_CHUNKS);
    cpu->part_bits = pass->band_count <= FEW_BANDS && group_count > FEW_GROUPS ? SLAB_BITS : 0;
    cpu->slab_bits = source->unsorted ? 0 : cpu->part_bits;
    cpu->bin_count = pass->band_count << cpu->slab_bits;
    if (!reserve_slots(cpu, (size_t)group_count, error))
        return false;
    plait_parallel_for(cpu->device->threads, group_count, project_task, cpu);
    if (!place_bands(cpu, error))
        return false;
    plait_parallel_for(cpu->device->threads, group_count, scatter_task, cpu);
    plait_parallel_for(cpu->device->threads, cpu->bin_count, sort_task, cpu);
    if (cpu->part_bits > 0)
        plait_parallel_for(cpu->device->threads, pass->band_count << cpu->part_bits, mark_task, cpu);
    plait_parallel_for(cpu->device->threads, pass->band_count * cpu->column_count, blend_task, cpu);
    for (int eye = 0; eye < 2; eye++)
        report_work(cpu, eye);
    return true;
}

bool splat_cpu_draw(splat_cpu *cpu, const splat_pass *pass, const splat_instance *instances, plait_error *error)
{
    cpu->pass = pass;
    cpu->instances = instances;
    if (!cull_chunks(cpu, error))
        return false;
    splat_source splats = {cpu, cpu->chunks.count, .project = project_splats, .blend = blend_splats};
    return splat_cpu_draw_source(cpu, pass, &splats, error);
}

splat_cpu *splat_cpu_open(const plait_device *device, plait_error *error)
{
    splat_cpu *cpu = allocate(1, sizeof *cpu, error);
    if (cpu)
        cpu->device = device;
    return cpu;
}

void splat_cpu_close(splat_cpu *cpu)
{
    if (!cpu)
        return;
    free(cpu->chunks.items);
    free(cpu->group_counts.items);
    free(cpu->group_bins.items);
    free(cpu->tile_work.items);
    cpu->device->release(cpu->device, cpu->slot_memory.memory);
    cpu->device->release(cpu->device, cpu->band_memory.memory);
    free(cpu);
}
