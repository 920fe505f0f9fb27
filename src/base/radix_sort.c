#include "base/radix_sort.h"

sort_pair *radix_sort(sort_pair *pairs, sort_pair *spare, size_t count, int key_bytes)
{
    uint32_t starts[4][256] = {{0}};
    for (size_t i = 0; i < count; i++) {
        uint32_t key = pairs[i].key;
        starts[0][key & 255]++;
        starts[1][key >> 8 & 255]++;
        starts[2][key >> 16 & 255]++;
        if (key_bytes > 3)
            starts[3][key >> 24]++;
    }
    for (int byte = 0; byte < key_bytes; byte++) {
        uint32_t *next = starts[byte];
        uint32_t total = 0;
        for (int digit = 0; digit < 256; digit++) {
            uint32_t digit_count = next[digit];
            next[digit] = total;
            total += digit_count;
        }
        for (size_t i = 0; i < count; i++) {
            sort_pair pair = pairs[i];
            spare[next[pair.key >> 8 * byte & 255]++] = pair;
        }
        sort_pair *sorted = spare;
        spare = pairs;
        pairs = sorted;
    }
    return pairs;
}
