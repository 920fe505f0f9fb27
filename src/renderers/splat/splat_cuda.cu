/* The scratch memory of the GPU's splat pipeline, and the graph that runs it. */
#include "renderers/splat/splat_cuda.h"

#include "base/memory.h"
#include "device/kernel_probe.h"
#include "renderers/splat/splat_kernels.cuh"

#include <stdlib.h>

/* Room for this many chunks in view is made at once. Beyond it, memory follows what is seen and not the scene. */
constexpr size_t READY_CHUNKS = 16384;
constexpr size_t MOST_PAGES = UINT32_MAX / PAGE_ENTRIES;

/* What the buffers have room for. Each only grows. */
enum capacity {
    INSTANCE_BYTES,
    SPLATS,
    CHUNKS,
    PAGES,
    COLUMNS,
    TILES,
    CAPACITY_COUNT,
};

struct splat_cuda {
    kernel_chain chain;
    splat_launcher *launch;
    size_t extra_bytes;
    size_t capacities[CAPACITY_COUNT];
    char *memory;
    splat_buffers buffers;
    cudaGraphExec_t graph;
    bool outgrown;
    ARRAY(char) upload;
};

static void require(splat_cuda *cuda, capacity which, size_t count, size_t headroom)
{
    if (count <= cuda->capacities[which])
        return;
    cuda->capacities[which] = count + headroom;
    cuda->outgrown = true;
}

/* Points the buffers into `memory` and returns their size. */
static size_t lay_out(splat_cuda *cuda, char *memory)
{
    const size_t *capacities = cuda->capacities;
    splat_buffers *buffers = &cuda->buffers;
    size_t bytes = 0;
    auto take = [&](auto *&pointer, size_t count) {
        pointer = (decltype(+pointer))((uintptr_t)memory + bytes);
        bytes += round_up(count * sizeof *pointer, 256);
    };
    size_t slots = capacities[CHUNKS] * SPLAT_CHUNK;
    buffers->chunk_capacity = capacities[CHUNKS];
    buffers->page_capacity = capacities[PAGES];
    buffers->mark_blocks = capacities[SPLATS] / MARK_BLOCK_SPLATS + 1;
    buffers->group_words = divide_up(split_blocks(&cuda->chain), SPLIT_GROUP) * SPLIT_BINS;
    take(buffers->frame, 1 + capacities[INSTANCE_BYTES] / sizeof(splat_frame) + 1);
    take(buffers->kept_chunks, capacities[CHUNKS]);
    take(buffers->footprints, slots);
    for (int index = 0; index < 2; index++) {
        take(buffers->records[index], slots);
        take(buffers->pairs[index], slots);
    }
    take(buffers->unsorted, capacities[SPLATS]);
    take(buffers->marks, (size_t)buffers->mark_blocks * MARK_BLOCK_SPLATS / WARP);
    take(buffers->mark_counts, buffers->mark_blocks);
    take(buffers->block_counts, (size_t)split_blocks(&cuda->chain) * SPLIT_BINS);
    take(buffers->group_counts, SPLIT_COUNT * buffers->group_words);
    take(buffers->bands, SPLIT_BINS);
    take(buffers->entries, capacities[PAGES] * PAGE_ENTRIES);
    take(buffers->column_bits, capacities[PAGES] * capacities[COLUMNS] * WARP);
    take(buffers->tile_counts, capacities[TILES]);
    take(buffers->filled_tiles, capacities[TILES]);
    take(buffers->row_work, 2 * MOST_ROW_GROUPS);
    take(buffers->extra, cuda->extra_bytes);
    return bytes;
}

static bool build_graph(splat_cuda *cuda, plait_error *error)
{
    kernel_chain *chain = &cuda->chain;
    chain->last = NULL;
    if (!cuda_check(cudaGraphCreate(&chain->graph, 0), "building a graph", error))
        return false;
    cuda->launch(chain, cuda->buffers);
    bool done = cuda_check(cudaGetLastError(), "launching the splat kernels", error) &&
                cuda_check(cudaGraphInstantiate(&cuda->graph, chain->graph), "building a graph", error);
    cudaGraphDestroy(chain->graph);
    return done;
}

static void release_buffers(splat_cuda *cuda, const plait_device *device)
{
    device->release(device, cuda->memory);
    cuda->memory = NULL;
    if (cuda->graph)
        cudaGraphExecDestroy(cuda->graph);
    cuda->graph = NULL;
}

static bool rebuild(splat_cuda *cuda, const plait_device *device, plait_error *error)
{
    release_buffers(cuda, device);
    cuda->memory = (char *)device->allocate(device, lay_out(cuda, NULL), error);
    if (!cuda->memory) {
        /* A smaller job may still fit. */
        memset(cuda->capacities, 0, sizeof cuda->capacities);
        return false;
    }
    lay_out(cuda, cuda->memory);
    size_t mark_bytes = (size_t)cuda->buffers.mark_blocks * MARK_BLOCK_SPLATS / 8;
    cuda->outgrown = !cuda_check(cudaMemsetAsync(cuda->buffers.marks, 0, mark_bytes, cuda->chain.stream),
                                 "clearing memory", error) ||
                     !build_graph(cuda, error);
    return !cuda->outgrown;
}

/* By the whole view where that is cheap, so that a band that moves does not allocate. */
static void require_pass(splat_cuda *cuda, const splat_pass *pass)
{
    size_t chunks = pass->chunk_count < READY_CHUNKS ? pass->chunk_count : READY_CHUNKS;
    size_t columns = pass->eyes[0].view_columns + pass->eyes[1].view_columns;
    require(cuda, SPLATS, pass->splat_count, 0);
    require(cuda, CHUNKS, chunks + 1, 0);
    require(cuda, PAGES, 2 * chunks * SPLAT_CHUNK / PAGE_ENTRIES + MOST_BANDS, 0);
    require(cuda, COLUMNS, columns, 0);
    require(cuda, TILES, columns * MOST_BANDS, 0);
}

bool splat_cuda_draw(splat_cuda *cuda, const plait_device *device, const splat_pass *pass, const void *instances,
                     size_t instance_bytes, uint64_t *overflow, plait_error *error)
{
    require_pass(cuda, pass);
    require(cuda, INSTANCE_BYTES, instance_bytes, instance_bytes);
    if ((cuda->outgrown && !rebuild(cuda, device, error)) ||
        !array_resize(&cuda->upload, sizeof(splat_frame) + instance_bytes, error))
        return false;
    splat_frame frame = {*pass, overflow};
    memcpy(cuda->upload.items, &frame, sizeof frame);
    memcpy(cuda->upload.items + sizeof frame, instances, instance_bytes);
    return device->upload(device, cuda->buffers.frame, cuda->upload.items, cuda->upload.count, error) &&
           cuda_check(cudaGraphLaunch(cuda->graph, cuda->chain.stream), "launching the splat kernels", error);
}

bool splat_cuda_grow(splat_cuda *cuda, uint64_t overflow, plait_error *error)
{
    size_t needed = overflow & ~OVERFLOW_SLOTS;
    if (overflow & OVERFLOW_SLOTS) {
        require(cuda, CHUNKS, needed, needed / 4);
        return true;
    }
    if (needed > MOST_PAGES)
        return fail(error, "the splats in view cross more than 4 billion bands of %d rows; render a smaller picture",
                    PLAIT_TILE);
    require(cuda, PAGES, needed, needed / 2 < MOST_PAGES - needed ? needed / 2 : MOST_PAGES - needed);
    return true;
}

splat_cuda *splat_cuda_open_with(const plait_device *device, splat_launcher *launch, size_t extra_bytes,
                                 plait_error *error)
{
    int generation;
    if (!cuda_check(kernel_generation(&generation), "loading the kernels", error))
        return NULL;
    splat_cuda *cuda = (splat_cuda *)allocate(1, sizeof *cuda, error);
    if (cuda)
        *cuda = {{(cudaStream_t)device->stream, device->multiprocessors, generation >= 90}, launch, extra_bytes};
    return cuda;
}

static void launch_splats(const kernel_chain *chain, const splat_buffers &buffers)
{
    splat_launch_project(chain, buffers);
    splat_launch_sort(chain, buffers);
    splat_launch_bin(chain, buffers);
    splat_launch_order_tiles(chain, buffers);
    splat_launch_blend(chain, buffers);
}

splat_cuda *splat_cuda_open(const plait_device *device, plait_error *error)
{
    return splat_cuda_open_with(device, launch_splats, 0, error);
}

void splat_cuda_close(splat_cuda *cuda, const plait_device *device)
{
    if (!cuda)
        return;
    release_buffers(cuda, device);
    free(cuda->upload.items);
    free(cuda);
}
