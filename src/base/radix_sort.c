#include "base/radix_sort.h"

#include "base/parallel_range.h"

enum {
    PARTS = 32,
    FEW_PAIRS = 1 << 16,
};

/* `starts` is zero, with a row of counts for each pass. */
static inline __attribute__((always_inline)) sort_pair *sort_by_digits(sort_pair *pairs, sort_pair *spare, size_t count,
                                                                       int passes, int bits, uint32_t *starts)
{
    const uint32_t last = (1u << bits) - 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t key = pairs[i].key;
        for (int pass = 0; pass < passes; pass++)
            starts[(pass << bits) + (key >> bits * pass & last)]++;
    }
    for (int pass = 0; pass < passes; pass++) {
        uint32_t *next = starts + (pass << bits);
        uint32_t total = 0;
        for (uint32_t digit = 0; digit <= last; digit++) {
            uint32_t digit_count = next[digit];
            next[digit] = total;
            total += digit_count;
        }
        for (size_t i = 0; i < count; i++) {
            sort_pair pair = pairs[i];
            spare[next[pair.key >> bits * pass & last]++] = pair;
        }
        sort_pair *sorted = spare;
        spare = pairs;
        pairs = sorted;
    }
    return pairs;
}

sort_pair *radix_sort(sort_pair *pairs, sort_pair *spare, size_t count, int key_bytes)
{
    uint32_t starts[4 * 256] = {0};
    return key_bytes == 3 ? sort_by_digits(pairs, spare, count, 3, 8, starts)
                          : sort_by_digits(pairs, spare, count, key_bytes, 8, starts);
}

sort_pair *radix_sort_wide(sort_pair *pairs, sort_pair *spare, size_t count)
{
    uint32_t starts[2 * RADIX_WIDE_DIGITS] = {0};
    return sort_by_digits(pairs, spare, count, 2, __builtin_ctz(RADIX_WIDE_DIGITS), starts);
}

/* One pass deals the pairs out by their top byte. Each pile is then sorted by one thread, mostly in its cache. */
typedef struct dealing {
    sort_pair *pairs;
    sort_pair *spare;
    size_t part_pairs;
    uint32_t places[PARTS][256];
} dealing;

static void count_part(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    dealing *work = context;
    uint32_t *counts = work->places[first / work->part_pairs];
    for (const sort_pair *pair = work->pairs + first; pair < work->pairs + end; pair++)
        counts[pair->key >> 24]++;
}

static void deal_part(void *context, size_t first, size_t end, int thread)
{
    (void)thread;
    dealing *work = context;
    uint32_t *next = work->places[first / work->part_pairs];
    for (const sort_pair *pair = work->pairs + first; pair < work->pairs + end; pair++)
        work->spare[next[pair->key >> 24]++] = *pair;
}

static void sort_pile(void *context, int digit, int thread)
{
    (void)thread;
    const dealing *work = context;
    const uint32_t *ends = work->places[PARTS - 1];
    size_t first = digit ? ends[digit - 1] : 0;
    size_t count = ends[digit] - first;
    if (count > RADIX_WIDE_DIGITS)
        radix_sort_wide(memcpy(work->pairs + first, work->spare + first, count * sizeof(sort_pair)),
                        work->spare + first, count);
    else
        radix_sort(work->spare + first, work->pairs + first, count, 3);
}

void radix_sort_parallel(sort_pair *pairs, sort_pair *spare, size_t count, const plait_threads *threads)
{
    if (count <= FEW_PAIRS) {
        radix_sort(pairs, spare, count, 4);
        return;
    }
    dealing work = {pairs, spare, count / PARTS + 1};
    parallel_range(threads, count, work.part_pairs, count_part, &work);
    uint32_t total = 0;
    for (int digit = 0; digit < 256; digit++)
        for (int part = 0; part < PARTS; part++) {
            uint32_t part_count = work.places[part][digit];
            work.places[part][digit] = total;
            total += part_count;
        }
    parallel_range(threads, count, work.part_pairs, deal_part, &work);
    plait_parallel_for(threads, 256, sort_pile, &work);
}
