/* Agglomerative clustering along a Morton curve. In a stage, each thread takes blocks of neighbours and merges the
 * cheapest pairs, round after round, until an eighth are left; those are the next stage's input. The result does not
 * depend on the number of threads. */
#include "renderers/splat/splat_hierarchy.h"

#include "base/geometry.h"
#include "base/memory.h"
#include "renderers/splat/splat_cluster.h"
#include "renderers/splat/splat_model.h"
#include "renderers/splat/splat_order.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    SURVIVORS = SPLAT_BLOCK / 8,
    SLOT_BATCH = 1024, /* how much of the storage a thread claims at once */
    PREFETCH_DISTANCE = 8,
    CLASS_WIDTH = SPLAT_OCTAVE / 2, /* of errors that share chunks */
    CLASS_SIDE = (SPLAT_ERROR_NEVER + 1) / CLASS_WIDTH,
    CLASSES = CLASS_SIDE * CLASS_SIDE,
};

#define NONE UINT32_MAX

/* Nodes are numbered so: a leaf by its place in spatial order, and a merged one by the leaf count plus the place of a
 * leaf whose name that merge freed. Numbers therefore follow space, and not the threads' timing. */
typedef struct branch {
    splat_cluster cluster;
    uint32_t name;
    uint32_t node;
    uint32_t error; /* packed as a scale; 0 for a leaf */
    /* The list of the highest nodes in it that are kept. They learn their parent's error when that is kept. */
    uint32_t first_waiting;
    uint32_t last_waiting;
} branch;

typedef struct workbench {
    splat_partners partners;
    branch branches[SPLAT_BLOCK];
    uint32_t alive[SPLAT_BLOCK];
    sort_pair pairs[2][SPLAT_BLOCK];
    size_t next_slot;
} workbench;

typedef struct building {
    splat_list *leaves;
    splat_list *merged;
    splat_cloud *storage;
    atomic_size_t slots_claimed;
    uint32_t *slots;      /* by a merged node's number less the leaf count: where it is stored, or NONE */
    uint32_t *links;      /* by node: the next that waits, and later its SPLAT_DETAIL_ERRORS */
    uint16_t *own_errors; /* indexed as `slots` is */
    workbench *benches;
    plait_simd simd;

    const branch *input; /* NULL for the leaves */
    size_t input_count;
    branch *output;
} building;

static void tell_waiting(const building *build, const branch *parent, uint32_t error)
{
    for (uint32_t node = parent->first_waiting; node != NONE;) {
        uint32_t next = build->links[node];
        size_t leaf_count = build->leaves->count;
        build->links[node] = (node < leaf_count ? 0 : build->own_errors[node - leaf_count]) | error << 16;
        node = next;
    }
}

static void keep_node(building *build, workbench *bench, branch *kept)
{
    if (kept->error == 0)
        return;
    if (bench->next_slot % SLOT_BATCH == 0)
        bench->next_slot = atomic_fetch_add(&build->slots_claimed, SLOT_BATCH);
    size_t slot = bench->next_slot++;
    build->merged->covers[slot] = splat_cluster_store(&kept->cluster, build->storage, slot);
    build->slots[kept->node - build->leaves->count] = (uint32_t)slot;
    build->own_errors[kept->node - build->leaves->count] = (uint16_t)kept->error;
    tell_waiting(build, kept, kept->error);
    kept->first_waiting = kept->last_waiting = kept->node;
    build->links[kept->node] = NONE;
}

/* A node whose parent is in the same octave of error would hardly ever be drawn, so it is left out. */
static void merge_pair(building *build, workbench *bench, branch *first, branch *second, float cost)
{
    int error = max_int((int)splat_pack_scale(sqrtf(cost)), SPLAT_OCTAVE);
    error = max_int(error, max_int((int)first->error, (int)second->error));
    if ((int)first->error / SPLAT_OCTAVE < error / SPLAT_OCTAVE)
        keep_node(build, bench, first);
    if ((int)second->error / SPLAT_OCTAVE < error / SPLAT_OCTAVE)
        keep_node(build, bench, second);
    splat_cluster_absorb(&first->cluster, &second->cluster, build->storage->degree);
    first->node = (uint32_t)build->leaves->count + second->name;
    first->error = (uint32_t)error;
    build->links[first->last_waiting] = second->first_waiting;
    first->last_waiting = second->last_waiting;
}

/* Only the cheaper offers are taken, since the others may find better partners later. Returns how many are left. */
static int merge_round(building *build, workbench *bench, int count, int wanted)
{
    splat_partners *partners = &bench->partners;
    for (int index = 0; index < count; index++)
        for (int trait = 0; trait < SPLAT_TRAIT_COUNT; trait++)
            partners->traits[trait][index] = bench->branches[bench->alive[index]].cluster.traits[trait];
    SIMD_PICK(splat_find_partners, build->simd)(partners, count);
    for (int index = 0; index < count; index++)
        bench->pairs[0][index] = (sort_pair){plait_float_bits(partners->costs[index]) >> 16, (uint32_t)index};
    const sort_pair *offers = radix_sort(bench->pairs[0], bench->pairs[1], (size_t)count, 2);

    bool taken[SPLAT_BLOCK] = {false};
    for (int offer = 0, left = count; offer < divide_up(3 * count, 5) && left > wanted; offer++) {
        int first = (int)offers[offer].value;
        int second = partners->partners[first];
        if (taken[first] || taken[second])
            continue;
        taken[first] = taken[second] = true;
        merge_pair(build, bench, &bench->branches[bench->alive[first]], &bench->branches[bench->alive[second]],
                   partners->costs[first]);
        /* The merged one takes the heavier one's place on the curve. */
        bool first_leads = partners->traits[SPLAT_TRAIT_WEIGHT][first] >= partners->traits[SPLAT_TRAIT_WEIGHT][second];
        bench->alive[first_leads ? first : second] = bench->alive[first];
        bench->alive[first_leads ? second : first] = NONE;
        left--;
    }
    int left = 0;
    for (int index = 0; index < count; index++) {
        bench->alive[left] = bench->alive[index];
        left += bench->alive[index] != NONE;
    }
    return left;
}

static void start_leaves(const building *build, branch *branches, size_t first, int count)
{
    const splat_list *leaves = build->leaves;
    for (int index = 0; index < count; index++) {
        uint32_t place = (uint32_t)first + (uint32_t)index;
        if (index + PREFETCH_DISTANCE < count)
            splat_prefetch(leaves->cloud, leaves->order[place + PREFETCH_DISTANCE].value);
        branch *leaf = &branches[index];
        splat_cluster_start(&leaf->cluster, leaves->cloud, leaves->order[place].value);
        leaf->name = leaf->node = leaf->first_waiting = leaf->last_waiting = place;
        leaf->error = 0;
        build->links[place] = build->slots[place] = NONE;
    }
}

/* The whole cloud's curve is too coarse for the neighbours within a block. */
static void order_block(workbench *bench, int count)
{
    plait_box box = box_empty();
    for (int index = 0; index < count; index++)
        box_include(&box, &bench->branches[index].cluster.traits[SPLAT_TRAIT_CENTER]);
    float size = 1e-20f;
    for (int axis = 0; axis < 3; axis++)
        size = plait_max(size, box.max[axis] - box.min[axis]);
    for (int index = 0; index < count; index++) {
        float place[3];
        for (int axis = 0; axis < 3; axis++)
            place[axis] = (bench->branches[index].cluster.traits[SPLAT_TRAIT_CENTER + axis] - box.min[axis]) / size;
        bench->pairs[0][index] = (sort_pair){splat_morton_code(place), (uint32_t)index};
    }
    const sort_pair *sorted = radix_sort(bench->pairs[0], bench->pairs[1], (size_t)count, 4);
    for (int index = 0; index < count; index++)
        bench->alive[index] = sorted[index].value;
}

static size_t survivor_count(size_t count)
{
    return round_up(count, SPLAT_BLOCK / SURVIVORS) / (SPLAT_BLOCK / SURVIVORS);
}

static void block_task(void *context, int block, int thread)
{
    building *build = context;
    workbench *bench = &build->benches[thread];
    size_t first = (size_t)block * SPLAT_BLOCK;
    int count = min_int((int)(build->input_count - first), SPLAT_BLOCK);
    if (build->input)
        memcpy(bench->branches, build->input + first, (size_t)count * sizeof(branch));
    else
        start_leaves(build, bench->branches, first, count);
    order_block(bench, count);
    for (int wanted = (int)survivor_count((size_t)count); count > wanted;)
        count = merge_round(build, bench, count, wanted);
    for (int index = 0; index < count; index++)
        build->output[(size_t)block * SURVIVORS + (size_t)index] = bench->branches[bench->alive[index]];
}

static bool merge_all(building *build, const plait_threads *threads, plait_error *error)
{
    branch *survivors = NULL;
    build->input_count = build->leaves->count;
    do {
        build->input = survivors;
        build->output = allocate_bulk(survivor_count(build->input_count), sizeof(branch), error);
        if (build->output)
            plait_parallel_for(threads, divide_up((int)build->input_count, SPLAT_BLOCK), block_task, build);
        free(survivors);
        survivors = build->output;
        build->input_count = survivor_count(build->input_count);
    } while (survivors && build->input_count > 1);
    if (!survivors)
        return false;
    keep_node(build, build->benches, survivors);
    tell_waiting(build, survivors, SPLAT_ERROR_NEVER);
    free(survivors);
    return true;
}

/* Splats that come and go at like levels share chunks, so that whole chunks are culled; within a class, the order in
 * space stays. */
static size_t level_class(uint32_t errors)
{
    return (errors >> 16) / CLASS_WIDTH * CLASS_SIDE + (errors & 0xffffu) / CLASS_WIDTH;
}

static bool order_by_level(splat_list *list, plait_error *error)
{
    sort_pair *sorted = allocate_bulk(list->count, sizeof *sorted, error);
    if (!sorted)
        return false;
    uint32_t starts[CLASSES + 1] = {0};
    for (size_t index = 0; index < list->count; index++)
        starts[level_class(list->order[index].key) + 1]++;
    for (size_t index = 1; index < CLASSES; index++)
        starts[index] += starts[index - 1];
    for (size_t index = 0; index < list->count; index++)
        sorted[starts[level_class(list->order[index].key)]++] = list->order[index];
    free(list->order);
    list->order = sorted;
    return true;
}

static void list_nodes(const building *build)
{
    splat_list *leaves = build->leaves;
    splat_list *merged = build->merged;
    for (size_t place = 0; place < leaves->count; place++) {
        leaves->order[place].key = build->links[place];
        if (build->slots[place] != NONE)
            merged->order[merged->count++] = (sort_pair){build->links[leaves->count + place], build->slots[place]};
    }
}

bool splat_hierarchy_build(splat_list *leaves, splat_list *merged, splat_cloud *storage, const plait_threads *threads,
                           plait_error *error)
{
    /* Room for the worst case; the pages that are not reached cost nothing. */
    size_t capacity = leaves->count + (size_t)threads->count * SLOT_BATCH;
    *merged = (splat_list){.cloud = storage,
                           .order = allocate_bulk(leaves->count, sizeof(sort_pair), error),
                           .covers = allocate_bulk(capacity, sizeof(uint32_t), error)};
    building build = {.leaves = leaves,
                      .merged = merged,
                      .storage = storage,
                      .slots = allocate_bulk(leaves->count, sizeof(uint32_t), error),
                      .links = allocate_bulk(2 * leaves->count, sizeof(uint32_t), error),
                      .own_errors = allocate_bulk(leaves->count, sizeof(uint16_t), error),
                      .benches = allocate((size_t)threads->count, sizeof(workbench), error),
                      .simd = simd_detect()};
    bool done = merged->order && merged->covers && build.slots && build.links && build.own_errors && build.benches &&
                splat_cloud_allocate(storage, capacity, leaves->cloud->degree, error) &&
                merge_all(&build, threads, error);
    if (done)
        list_nodes(&build);
    free(build.slots);
    free(build.links);
    free(build.own_errors);
    free(build.benches);
    return done && order_by_level(leaves, error) && order_by_level(merged, error);
}
