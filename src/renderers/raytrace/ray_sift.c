/* A hash table holds the latest triangle of each slot. Each thread owns a range of slots, and takes their triangles in
 * order. */
#include "renderers/raytrace/ray_sift.h"

#include "base/digest.h"
#include "base/parallel_range.h"

#include <stdlib.h>

#define NO_SLOT UINT32_MAX
#define NO_TRIANGLE UINT32_MAX

enum {
    BATCH = 1024,
    PREFETCH_DISTANCE = 16,
};

typedef struct sifting {
    const ray_triangle *triangles;
    size_t count;
    size_t slot_count;
    uint32_t *latest; /* for each slot */
    uint32_t *slots;  /* for each triangle, as is `dropped` */
    bool *dropped;
} sifting;

static bool same_corners(const ray_triangle *a, int corner_a, const ray_triangle *b, int corner_b)
{
    bool same = true;
    for (int axis = 0; axis < 3; axis++)
        same &= vector_at(a->rows[axis].corners, corner_a) == vector_at(b->rows[axis].corners, corner_b);
    return same;
}

static bool is_collapsed(const ray_triangle *triangle)
{
    bool collapsed = false;
    for (int corner = 0; corner < 3; corner++)
        collapsed |= same_corners(triangle, corner, triangle, (corner + 1) % 3);
    return collapsed;
}

static bool hides(const ray_triangle *earlier, const ray_triangle *later)
{
    bool same =
        !(earlier->rows[0].tag & RAY_FILTERED) && (earlier->rows[0].tag ^ later->rows[0].tag) <= RAY_NUMBER_MASK;
    for (int corner = 0; corner < 3; corner++)
        same = same && same_corners(earlier, corner, later, corner);
    return same;
}

static uint32_t slot_of(const ray_triangle *triangle, size_t slot_count)
{
    uint64_t digest = 0;
    for (int word = 0; word < 9; word++)
        digest = digest_add(digest, plait_float_bits(vector_at(triangle->rows[word / 3].corners, word % 3)));
    return (uint32_t)((digest >> 32) * slot_count >> 32);
}

static void find_slots(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    const sifting *work = context;
    for (size_t index = first; index < end; index++) {
        work->dropped[index] = is_collapsed(&work->triangles[index]);
        work->slots[index] = work->dropped[index] ? NO_SLOT : slot_of(&work->triangles[index], work->slot_count);
    }
}

static void mark_batch(const sifting *work, const uint32_t *batch, int count)
{
    for (int next = 0; next < count; next++) {
        __builtin_prefetch(&work->latest[work->slots[batch[min_int(next + PREFETCH_DISTANCE, count - 1)]]]);
        const uint32_t index = batch[next];
        uint32_t *latest = &work->latest[work->slots[index]];
        if (*latest != NO_TRIANGLE && hides(&work->triangles[*latest], &work->triangles[index]))
            work->dropped[index] = true;
        else
            *latest = index;
    }
}

static void mark_copies(void *context, size_t first_slot, size_t end_slot, int thread)
{
    (void)thread;
    const sifting *work = context;
    for (size_t slot = first_slot; slot < end_slot; slot++)
        work->latest[slot] = NO_TRIANGLE;
    uint32_t batch[BATCH];
    for (uint32_t index = 0; index < work->count;) {
        int count = 0;
        for (; index < work->count && count < BATCH; index++) {
            batch[count] = index;
            count += work->slots[index] - first_slot < end_slot - first_slot;
        }
        mark_batch(work, batch, count);
    }
}

static size_t close_gaps(ray_triangle *triangles, const bool *dropped, size_t count)
{
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        if (kept < index)
            triangles[kept] = triangles[index];
        kept += !dropped[index];
    }
    return kept;
}

bool ray_sift(ray_triangle *triangles, size_t *count, const plait_threads *threads, plait_error *error)
{
    sifting work = {triangles, *count, 2 * *count + 1};
    work.latest = allocate_bulk(work.slot_count, sizeof *work.latest, error);
    work.slots = allocate_bulk(work.count, sizeof *work.slots, error);
    work.dropped = allocate_bulk(work.count, sizeof *work.dropped, error);
    bool done = work.latest && work.slots && work.dropped;
    if (done) {
        parallel_range(threads, work.count, RAY_TRIANGLES_PER_TASK, find_slots, &work);
        parallel_range(threads, work.slot_count, work.slot_count / (size_t)threads->count + 1, mark_copies, &work);
        *count = close_gaps(triangles, work.dropped, work.count);
    }
    free(work.latest);
    free(work.slots);
    free(work.dropped);
    return done;
}
