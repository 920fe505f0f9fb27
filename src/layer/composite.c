#include "layer/composite.h"

#include "layer/layer_kernels.h"

#include <stdlib.h>

enum {
    TASK_TILES = 8
};

typedef struct cpu_task {
    const composite_task *task;
    plait_simd simd;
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

static void run_tiles(void *context, int index, int thread)
{
    (void)thread;
    const cpu_task *work = context;
    for (int tile = index * TASK_TILES; tile < (index + 1) * TASK_TILES && tile < work->task->tile_count; tile++)
        SIMD_PICK(composite_one_tile, work->simd)(work->task, tile);
}

/* Copies the task's lists to the device, in one transfer. */
static bool upload_lists(compositor *self, size_t piece_count, composite_task *task, plait_error *error)
{
    const void *parts[] = {task->pieces, task->cell_starts, task->cell_items};
    size_t sizes[] = {piece_count * sizeof(layer_piece), self->grid.starts.count * sizeof(uint32_t),
                      self->grid.items.count * sizeof(uint32_t)};
    size_t total = sizes[0] + sizes[1] + sizes[2];
    self->lists.owner = self->device;
    if (!array_resize(&self->staging, total, error) || !buffer_reserve(&self->lists, total, error))
        return false;
    for (size_t part = 0, offset = 0; part < 3; offset += sizes[part++])
        if (sizes[part])
            memcpy(self->staging.items + offset, parts[part], sizes[part]);
    task->pieces = (const layer_piece *)self->lists.memory;
    task->cell_starts = (const uint32_t *)(self->lists.memory + sizes[0]);
    task->cell_items = task->cell_starts + self->grid.starts.count;
    return self->device->backend->copy(self->device, self->lists.memory, self->staging.items, total, error);
}

bool compositor_run(compositor *self, const composite_desc *desc, plait_error *error)
{
    if (is_finished(desc))
        return true;
    if (desc->piece_count > 1)
        qsort(desc->pieces, desc->piece_count, sizeof *desc->pieces, compare_order);
    plait_rect extents[PLAIT_MAX_VIEWS];
    for (int view = 0; view < desc->view_count; view++)
        extents[view] = desc->outputs[view].rect;
    if (!cell_grid_build(&self->grid, extents, desc->view_count, desc->pieces, desc->piece_count, sizeof *desc->pieces,
                         error))
        return false;

    composite_task task = {.view_count = desc->view_count,
                           .format = desc->outputs[0].format,
                           .pieces = desc->pieces,
                           .cell_starts = self->grid.starts.items,
                           .cell_items = self->grid.items.items};
    memcpy(task.background, desc->background, sizeof task.background);
    for (int view = 0; view < desc->view_count; view++) {
        task.views[view] = (composite_view){desc->outputs[view], rect_in_tiles(extents[view], PLAIT_TILE),
                                            task.tile_count, self->grid.first_cells[view], self->grid.columns[view]};
        task.tile_count += (int)rect_area(task.views[view].tiles);
    }
    const plait_device *public = &self->device->public;
    if (device_is_cpu(self->device)) {
        plait_parallel_for(public->threads, divide_up(task.tile_count, TASK_TILES), run_tiles,
                           &(cpu_task){&task, public->simd});
        return true;
    }
    if (!upload_lists(self, desc->piece_count, &task, error))
        return false;
    ON_CUDA(launch_composite(&task, public->stream));
    return true;
}

void compositor_free(compositor *self)
{
    cell_grid_free(&self->grid);
    free(self->staging.items);
    buffer_release(&self->lists);
}
