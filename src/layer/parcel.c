#include "layer/parcel.h"

#include "layer/layer_kernels.h"
#include "layer/tile_codec.h"

#include <stdatomic.h>

enum {
    TASK_TILES = 16
};

typedef struct cpu_packing {
    pack_task task;
    plait_simd simd;
    atomic_uint word_count;
} cpu_packing;

static size_t tile_count(const layer_piece *piece)
{
    return rect_area(rect_in_tiles(piece->place.rect, PLAIT_TILE));
}

size_t parcel_room(const layer_piece *pieces, size_t count)
{
    size_t bytes = sizeof(parcel_header);
    for (const layer_piece *piece = pieces; piece < pieces + count; piece++)
        bytes += tile_count(piece) * (sizeof(tile_entry) + 4 * (size_t)RAW_TILE_WORDS(piece->image.format));
    return round_up(bytes, 256);
}

static void pack_tiles(void *context, int index, int thread)
{
    (void)thread;
    cpu_packing *work = context;
    const pack_task *task = &work->task;
    uint32_t first = (uint32_t)index * TASK_TILES;
    for (uint32_t entry = first; entry < first + TASK_TILES && entry < task->entry_count; entry++) {
        uint32_t words[MOST_TILE_WORDS + TILE_SLACK_WORDS];
        uint32_t sum;
        plait_rect area;
        const layer_piece *piece = pack_find_tile(task, entry, &area);
        uint32_t count = SIMD_PICK(tile_encode, work->simd)(&piece->image, area, words, &sum);
        uint32_t place = count ? atomic_fetch_add_explicit(&work->word_count, count, memory_order_relaxed) : 0;
        memcpy(task->parcel + place, words, count * sizeof *words);
        parcel_table(task->parcel)[entry] = seal_tile(place, count, sum, entry);
    }
}

static bool pack_on_gpu(packer *self, pack_task *task, plait_error *error)
{
    const device *own = self->device;
    const size_t counter_bytes = sizeof *task->counter;
    self->counters.owner = own;
    if (!self->counters.memory && (!buffer_reserve(&self->counters, counter_bytes, error) ||
                                   !own->backend->fill(own, self->counters.memory, 0, counter_bytes, error)))
        return false;
    task->counter = (unsigned long long *)self->counters.memory;
    host_list list = {task->pieces, task->piece_count * sizeof *task->pieces};
    if (!list_upload_run(&self->lists, own, &list, 1, error))
        return false;
    task->pieces = list.items;
    ON_CUDA(launch_pack(task, own->public.stream));
    return true;
}

bool packer_run(packer *self, layer_piece *pieces, size_t count, void *parcel, plait_error *error)
{
    if (parcel_room(pieces, count) / 4 > UINT32_MAX)
        return fail(error, "more than 16 GB of layers can't be packed at once");
    pack_task task = {pieces, (uint32_t)count, 0, pieces[0].image.format, parcel};
    for (layer_piece *piece = pieces; piece < pieces + count; piece++) {
        piece->first_entry = task.entry_count;
        task.entry_count += (uint32_t)tile_count(piece);
    }
    if (!device_is_cpu(self->device))
        return pack_on_gpu(self, &task, error);
    cpu_packing work = {task, self->device->public.simd, parcel_table_words(task.entry_count)};
    plait_parallel_for(self->device->threads, divide_up((int)task.entry_count, TASK_TILES), pack_tiles, &work);
    *(parcel_header *)parcel = (parcel_header){work.word_count, task.entry_count};
    return true;
}

void packer_free(packer *self)
{
    list_upload_free(&self->lists);
    buffer_release(&self->counters);
}

void pieces_point_to_parcel(layer_piece *pieces, size_t count, const void *parcel, uint32_t word_count)
{
    for (layer_piece *piece = pieces; piece < pieces + count; piece++) {
        piece->image = (plait_image){.format = piece->image.format};
        piece->parcel = parcel;
        piece->parcel_words = word_count;
    }
}

bool parcel_fetch(device_link *link, const link_buffers *sent, size_t offset, layer_piece *pieces, size_t count,
                  size_t *bytes, plait_error *error)
{
    const char *parcel = sent->mailbox.memory + offset;
    parcel_header header;
    if (link->kind != LINK_PEER)
        memcpy(&header, parcel, sizeof header);
    else if (!device_copy_now(link->receiver, &header, parcel, sizeof header, error))
        return false;
    *bytes = header.word_count * sizeof(uint32_t);
    if (*bytes > parcel_room(pieces, count))
        return fail(error, "a packed layer arrived damaged");
    pieces_point_to_parcel(pieces, count, link_arrival(sent) + offset, header.word_count);
    return link_fetch(link, sent, offset, *bytes, error);
}
