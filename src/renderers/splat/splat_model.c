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
    PREFETCH_DISTANCE = 12,
    GROUP = 16, /* splats whose words fill one cache line of a plane */
    MOST_PLANES = SPLAT_PLANE_HARMONICS + 24,
};

typedef struct building {
    const splat_list *list;
    uint32_t first_chunk;
    splat_model *model;
} building;

/* Returns how far from its centre the splat can be seen. */
static float pack_splat(const splat_cloud *cloud, uint32_t index, uint32_t *words)
{
    int half_count = 3 * splat_term_count(cloud->degree);
    const uint16_t *harmonics = cloud->harmonics + (size_t)index * (size_t)half_count;
    uint16_t halves[2 * (MOST_PLANES - SPLAT_PLANE_HARMONICS)] = {0};
    for (int i = 0; i < half_count; i++)
        halves[i] = splat_pack_harmonic(harmonics[i]);
    memcpy(&words[SPLAT_PLANE_HARMONICS], halves, sizeof halves);
    return splat_pack_shape(&cloud->splats[index], index, words);
}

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

static void pack_chunk(const building *build, uint32_t chunk)
{
    const splat_list *list = build->list;
    const splat_cloud *cloud = list->cloud;
    size_t plane_count = (size_t)splat_plane_count(cloud->degree);
    uint32_t *planes = build->model->planes + (build->first_chunk + chunk) * plane_count * SPLAT_CHUNK;
    plait_box box = box_empty();
    float reach = 0.0f;
    for (size_t first_lane = 0; first_lane < SPLAT_CHUNK; first_lane += GROUP) {
        uint32_t words[GROUP][MOST_PLANES];
        for (size_t lane = 0; lane < GROUP; lane++) {
            size_t place = (size_t)chunk * SPLAT_CHUNK + first_lane + lane;
            if (place >= list->count) {
                memset(words[lane], 0, sizeof words[lane]);
                continue;
            }
            if (place + PREFETCH_DISTANCE < list->count)
                splat_prefetch(cloud, list->order[place + PREFETCH_DISTANCE].value);
            reach = plait_max(pack_splat(cloud, list->order[place].value, words[lane]), reach);
            if (list->covers)
                words[lane][SPLAT_PLANE_ORDER] = build->model->count + (uint32_t)place;
            box_include(&box, cloud->splats[list->order[place].value].position);
        }
        for (size_t plane = 0; plane < plane_count; plane++)
            for (size_t lane = 0; lane < GROUP; lane++)
                planes[plane * SPLAT_CHUNK + first_lane + lane] = words[lane][plane];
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
