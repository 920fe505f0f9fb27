#include "renderers/splat/splat_model.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "renderers/splat/splat_extent.h"
#include "renderers/splat/splat_hierarchy.h"
#include "renderers/splat/splat_order.h"
#include "renderers/splat/splat_pack.h"

#include <stdlib.h>

enum {
    TASK_CHUNKS = 64,
    PREFETCH_DISTANCE = 16,
    SHAPE_FLOATS = sizeof(splat) / sizeof(float),
    HARMONIC_WORDS = 24, /* at the highest degree */
};

typedef struct building {
    const splat_list *list;
    uint32_t first_chunk;
    splat_model *model;
} building;

static void pack_details(const building *build, uint32_t chunk)
{
    const splat_list *list = build->list;
    uint32_t *details =
        build->model->details + (size_t)(build->first_chunk + chunk) * SPLAT_DETAIL_PLANES * SPLAT_CHUNK;
    memset(details, 0, sizeof *details * SPLAT_DETAIL_PLANES * SPLAT_CHUNK);
    int least = SPLAT_ERROR_NEVER;
    int greatest = 0;
    size_t first = (size_t)chunk * SPLAT_CHUNK;
    for (size_t lane = 0; lane < SPLAT_CHUNK && first + lane < list->count; lane++) {
        sort_pair node = list->order[first + lane];
        details[(size_t)SPLAT_DETAIL_ERRORS * SPLAT_CHUNK + lane] = node.key;
        details[(size_t)SPLAT_DETAIL_COVER * SPLAT_CHUNK + lane] = list->covers ? list->covers[node.value] : 0;
        least = min_int(least, (int)(node.key & 0xffffu));
        greatest = max_int(greatest, (int)(node.key >> 16));
    }
    splat_chunk_bounds *bounds = &build->model->chunks[build->first_chunk + chunk];
    bounds->errors = (uint32_t)least | (uint32_t)greatest << 16;
    if (list->covers)
        bounds->reach *= sqrtf(logf(255.0f * SPLAT_MOST_OPACITY) / logf(255.0f));
}

/* A chunk's splats, side by side so that they are packed in vectors. */
typedef struct gathered {
    float shapes[SHAPE_FLOATS][SPLAT_CHUNK];
    uint32_t harmonics[SPLAT_CHUNK][HARMONIC_WORDS];
} gathered;

static void gather(const splat_list *list, size_t first, int count, gathered *chunk)
{
    const splat_cloud *cloud = list->cloud;
    size_t half_count = 3 * (size_t)splat_term_count(cloud->degree);
    for (int lane = 0; lane < count; lane++) {
        size_t place = first + (size_t)lane;
        if (place + PREFETCH_DISTANCE < list->count)
            splat_prefetch(cloud, list->order[place + PREFETCH_DISTANCE].value);
        size_t index = list->order[place].value;
        for (size_t number = 0; number < SHAPE_FLOATS; number++)
            memcpy(&chunk->shapes[number][lane], (const float *)&cloud->splats[index] + number, sizeof(float));
        memcpy(chunk->harmonics[lane], cloud->harmonics + index * half_count, half_count * sizeof(uint16_t));
    }
}

static void pack_harmonics(const gathered *chunk, int degree, int count, uint32_t (*planes)[SPLAT_CHUNK])
{
    int half_count = 3 * splat_term_count(degree);
    for (int word = 0; 2 * word < half_count; word++) {
        uint32_t kept = 2 * word + 1 < half_count ? UINT32_MAX : UINT16_MAX;
        for (int lane = 0; lane < count; lane++)
            planes[word][lane] = chunk->harmonics[lane][word] & kept;
        uint16_t __attribute__((may_alias)) *halves = (uint16_t *)planes[word];
        for (int index = 0; index < 2 * count; index++)
            halves[index] = splat_pack_harmonic(halves[index]);
    }
}

static void pack_chunk(const building *build, uint32_t chunk)
{
    const splat_list *list = build->list;
    size_t plane_count = (size_t)splat_plane_count(list->cloud->degree);
    uint32_t(*planes)[SPLAT_CHUNK] =
        (uint32_t(*)[SPLAT_CHUNK])build->model->planes + (build->first_chunk + chunk) * plane_count;
    size_t first = (size_t)chunk * SPLAT_CHUNK;
    int count = (int)min_size(list->count - first, SPLAT_CHUNK);
    gathered own;
    float reaches[SPLAT_CHUNK];
    if (count < SPLAT_CHUNK)
        memset(planes, 0, plane_count * sizeof *planes);
    gather(list, first, count, &own);
    for (int lane = 0; lane < count; lane++) {
        float(*shape)[SPLAT_CHUNK] = own.shapes;
        const splat item = {{shape[0][lane], shape[1][lane], shape[2][lane]},
                            {shape[3][lane], shape[4][lane], shape[5][lane]},
                            {shape[6][lane], shape[7][lane], shape[8][lane], shape[9][lane]},
                            shape[10][lane]};
        uint32_t words[SPLAT_PLANE_HARMONICS];
        reaches[lane] = splat_pack_shape(&item, 0, words);
        for (int plane = SPLAT_PLANE_ROTATION_WX; plane < SPLAT_PLANE_HARMONICS; plane++)
            planes[plane][lane] = words[plane];
    }
    for (int axis = 0; axis < 3; axis++)
        memcpy(planes[SPLAT_PLANE_X + axis], own.shapes[axis], (size_t)count * sizeof(float));
    pack_harmonics(&own, list->cloud->degree, count, planes + SPLAT_PLANE_HARMONICS);
    plait_box box = box_empty();
    float reach = 0.0f;
    for (int lane = 0; lane < count; lane++) {
        size_t place = first + (size_t)lane;
        planes[SPLAT_PLANE_ORDER][lane] =
            list->covers ? build->model->count + (uint32_t)place : list->order[place].value;
        reach = plait_max(reaches[lane], reach);
        box_include(&box, (float[]){own.shapes[0][lane], own.shapes[1][lane], own.shapes[2][lane]});
    }
    build->model->chunks[build->first_chunk + chunk] = splat_pack_bounds(&box, reach);
}

static uint32_t chunks_for(const splat_list *list)
{
    return (uint32_t)divide_up((int)list->count, SPLAT_CHUNK);
}

static void pack_task(void *context, int index, int thread)
{
    (void)thread;
    const building *build = context;
    uint32_t first = (uint32_t)index * TASK_CHUNKS;
    for (uint32_t chunk = first; chunk < first + TASK_CHUNKS && chunk < chunks_for(build->list); chunk++) {
        pack_chunk(build, chunk);
        if (build->model->details)
            pack_details(build, chunk);
    }
}

static void pack_list(splat_model *model, const splat_list *list, uint32_t first_chunk, const plait_threads *threads)
{
    building build = {list, first_chunk, model};
    plait_parallel_for(threads, divide_up((int)chunks_for(list), TASK_CHUNKS), pack_task, &build);
}

/* Of the file's own splats: a merged one has nothing to show where none of them does. */
void splat_model_gather_bounds(splat_model *model, uint32_t chunk_count)
{
    model->centers = model->bounds = model->drawn = box_empty();
    for (uint32_t chunk = 0; chunk < chunk_count; chunk++) {
        const splat_chunk_bounds *bounds = &model->chunks[chunk];
        plait_box box;
        for (int axis = 0; axis < 3; axis++) {
            box.min[axis] = bounds->center[axis] - bounds->half_size[axis];
            box.max[axis] = bounds->center[axis] + bounds->half_size[axis];
        }
        plait_box reached = box_grow(box, bounds->reach);
        plait_box drawn = box_grow(box, SPLAT_SCREEN_REACH * bounds->reach);
        box_include_box(&model->centers, &box);
        box_include_box(&model->bounds, &reached);
        box_include_box(&model->drawn, &drawn);
        model->reach = plait_max(model->reach, bounds->reach);
    }
}

static bool pack_model(splat_model *model, const splat_list *leaves, const splat_list *merged,
                       const plait_threads *threads, plait_error *error)
{
    model->node_count = (uint32_t)(leaves->count + merged->count);
    model->chunk_count = chunks_for(leaves) + chunks_for(merged);
    model->planes = allocate_bulk(splat_model_plane_bytes(model), 1, error);
    model->chunks = allocate_bulk(model->chunk_count, sizeof *model->chunks, error);
    if (merged->count)
        model->details = allocate_bulk(model->chunk_count, sizeof(uint32_t[SPLAT_DETAIL_PLANES][SPLAT_CHUNK]), error);
    if (!model->planes || !model->chunks || (merged->count && !model->details))
        return false;
    pack_list(model, leaves, 0, threads);
    pack_list(model, merged, chunks_for(leaves), threads);
    splat_model_gather_bounds(model, chunks_for(leaves));
    return splat_cloud_extent(leaves->cloud, threads, &model->bounds, error);
}

splat_model *splat_model_build(const splat_cloud *cloud, bool adaptive, const plait_threads *threads,
                               plait_error *error)
{
    splat_model *model = allocate(1, sizeof *model, error);
    if (!model)
        return NULL;
    model->count = (uint32_t)cloud->count;
    model->degree = cloud->degree;
    model->antialias_variance = cloud->antialias_variance;
    bool merges = adaptive && cloud->count > 1;
    splat_list leaves = {cloud, cloud->count, splat_spatial_order(cloud, !merges, threads, &model->core, error)};
    splat_list merged = {0};
    splat_cloud storage = {0};
    bool done = leaves.order && (!merges || splat_hierarchy_build(&leaves, &merged, &storage, threads, error)) &&
                pack_model(model, &leaves, &merged, threads, error);
    free(leaves.order);
    free(merged.order);
    free(merged.covers);
    splat_cloud_free(&storage);
    if (done)
        return model;
    splat_model_free(model);
    return NULL;
}

void splat_model_free(splat_model *model)
{
    if (!model)
        return;
    free(model->planes);
    free(model->chunks);
    free(model->details);
    free(model);
}
