#include "layer/composite.h"

#include "layer/layer_kernels.h"

#include <stdlib.h>

typedef struct cpu_task {
    const composite_task *task;
    plait_simd simd;
    deep_room rooms;
} cpu_task;

static int compare_order(const void *a, const void *b)
{
    return ((const layer_piece *)a)->order - ((const layer_piece *)b)->order;
}

/* Whether the pieces are one layer that was drawn into all of the outputs. */
static bool is_finished(const composite_desc *desc)
{
    size_t missing = 0;
    for (int view = 0; view < desc->view_count; view++)
        missing += rect_area(desc->outputs[view].rect);
    for (const layer_piece *piece = desc->pieces; piece < desc->pieces + desc->piece_count; piece++) {
        if (piece->image.color != desc->outputs[piece->place.view].color)
            return false;
        missing -= rect_area(piece->place.rect);
    }
    return missing == 0 && desc->background[3] == 0.0f;
}

static bool list_cell(compositor *self, const composite_desc *desc, composite_cell cell, plait_error *error)
{
    const plait_image *output = &desc->outputs[cell.view];
    plait_rect area = rect_intersect(tile_rect(cell.column, cell.row, CELL_PIXELS), output->rect);
    const uint32_t *items = self->grid.items.items;
    int layer_count = 0;
    for (uint32_t item = cell.first_item; item < cell.end_item && layer_count <= COMPOSITE_SLOTS; item++)
        layer_count +=
            item == cell.first_item || desc->pieces[items[item]].order != desc->pieces[items[item - 1]].order;
    if (layer_count > 1 || desc->background[3] > 0.0f)
        return array_push(
            &self->cells[layer_count > COMPOSITE_SLOTS || desc->layer_counts ? CELL_BLEND_DEEP : CELL_BLEND], cell,
            error);
    size_t missing = rect_area(area);
    for (uint32_t item = cell.first_item; item < cell.end_item; item++)
        if (desc->pieces[items[item]].image.color == output->color)
            missing -= rect_area(rect_intersect(desc->pieces[items[item]].place.rect, area));
    return missing == 0 || desc->layer_counts || array_push(&self->cells[CELL_COPY], cell, error);
}

static bool list_cells(compositor *self, const composite_desc *desc, plait_error *error)
{
    plait_rect extents[PLAIT_MAX_VIEWS];
    for (int view = 0; view < desc->view_count; view++)
        extents[view] = desc->outputs[view].rect;
    if (!cell_grid_build(&self->grid, extents, desc->view_count, desc->pieces, desc->piece_count, sizeof *desc->pieces,
                         error))
        return false;
    for (int work = 0; work < COUNT_OF(self->cells); work++)
        self->cells[work].count = 0;
    const uint32_t *starts = self->grid.starts.items;
    for (int view = 0; view < desc->view_count; view++)
        for (int row = 0; row * CELL_PIXELS < extents[view].height; row++)
            for (int column = 0; column < self->grid.columns[view]; column++, starts++) {
                composite_cell cell = {starts[0], starts[1], (uint16_t)view, (uint16_t)column, (uint16_t)row};
                if (!(desc->only_covered && starts[0] == starts[1]) && !list_cell(self, desc, cell, error))
                    return false;
            }
    return true;
}

static void run_cell(void *context, int cell, int thread)
{
    const cpu_task *work = context;
    deep_room room = work->rooms;
    if (room.memory)
        room.memory = (char *)room.memory + (size_t)thread * (size_t)room.layer_count * DEEP_LAYER_BYTES;
    SIMD_PICK(composite_one_cell, work->simd)(work->task, cell, room);
}

static void run_task(const device *own, const composite_task *task, deep_room rooms)
{
    if (device_is_cpu(own))
        plait_parallel_for(own->threads, task->cell_count, run_cell, &(cpu_task){task, own->public.simd, rooms});
    else if (task->cell_count > 0)
        ON_CUDA(launch_composite(task, own->public.stream));
}

static bool reserve_deep_rooms(compositor *self, deep_room *rooms, plait_error *error)
{
    for (size_t index = 0; index < self->cells[CELL_BLEND_DEEP].count; index++) {
        composite_cell cell = self->cells[CELL_BLEND_DEEP].items[index];
        rooms->layer_count =
            max_int(rooms->layer_count, min_int((int)(cell.end_item - cell.first_item), DEEP_MOST_LAYERS));
    }
    if (rooms->layer_count < DEEP_LEAST_LAYERS)
        return true;
    self->deep_rooms.owner = self->device;
    size_t bytes = (size_t)self->device->threads->count * (size_t)rooms->layer_count * DEEP_LAYER_BYTES;
    bool done = buffer_reserve(&self->deep_rooms, bytes, error);
    rooms->memory = self->deep_rooms.memory;
    return done;
}

static bool reserve_flag(compositor *self, plait_error *error)
{
    self->damaged.owner = self->device;
    self->damaged.on_host = true;
    if (self->damaged.memory)
        return true;
    if (!buffer_reserve(&self->damaged, sizeof(uint32_t), error))
        return false;
    *(uint32_t *)self->damaged.memory = 0;
    return true;
}

bool compositor_run(compositor *self, const composite_desc *desc, plait_error *error)
{
    if (!desc->layer_counts && is_finished(desc))
        return true;
    if (desc->piece_count > 1)
        qsort(desc->pieces, desc->piece_count, sizeof *desc->pieces, compare_order);
    if (!reserve_flag(self, error) || !list_cells(self, desc, error))
        return false;
    if (self->cells[0].count + self->cells[1].count + self->cells[2].count == 0)
        return true;
    size_t first_tiles[PLAIT_MAX_VIEWS + 1] = {0};
    for (int view = 0; desc->layer_counts && view < desc->view_count; view++)
        first_tiles[view + 1] = first_tiles[view] + rect_area(rect_in_tiles(desc->outputs[view].rect, PLAIT_TILE));
    host_list lists[] = {{self->cells[0].items, self->cells[0].count * sizeof(composite_cell)},
                         {self->cells[1].items, self->cells[1].count * sizeof(composite_cell)},
                         {self->cells[2].items, self->cells[2].count * sizeof(composite_cell)},
                         {self->grid.items.items, self->grid.items.count * sizeof(uint32_t)},
                         {desc->pieces, desc->piece_count * sizeof *desc->pieces},
                         {desc->layer_counts, first_tiles[desc->view_count] * sizeof(uint16_t)}};
    if (!list_upload_run(&self->lists, self->device, lists, COUNT_OF(lists), error))
        return false;

    deep_room rooms = {0};
    if (device_is_cpu(self->device) && !reserve_deep_rooms(self, &rooms, error))
        return false;
    composite_task task = {
        .cell_items = lists[3].items, .pieces = lists[4].items, .damaged = (uint32_t *)self->damaged.memory};
    memcpy(task.background, desc->background, sizeof task.background);
    for (size_t index = 0; index < desc->piece_count; index++)
        task.has_parcels |= desc->pieces[index].parcel != NULL;
    for (int view = 0; view < desc->view_count; view++) {
        task.outputs[view] = desc->outputs[view];
        task.layer_counts[view] = desc->layer_counts ? (const uint16_t *)lists[5].items + first_tiles[view] : NULL;
    }
    for (int list = 0; list < COUNT_OF(self->cells); list++) {
        task.work = desc->layer_counts ? CELL_THIN : (cell_work)list;
        task.cells = lists[list].items;
        task.cell_count = (int)self->cells[list].count;
        run_task(self->device, &task, rooms);
    }
    return true;
}

bool compositor_check(compositor *self, plait_error *error)
{
    uint32_t *damaged = (uint32_t *)self->damaged.memory;
    if (!damaged || !*damaged)
        return true;
    *damaged = 0;
    return fail(error, "a packed layer arrived damaged");
}

void compositor_free(compositor *self)
{
    cell_grid_free(&self->grid);
    for (int work = 0; work < COUNT_OF(self->cells); work++)
        free(self->cells[work].items);
    list_upload_free(&self->lists);
    buffer_release(&self->damaged);
    buffer_release(&self->deep_rooms);
}
