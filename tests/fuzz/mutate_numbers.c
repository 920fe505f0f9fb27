/* Half of the mutations put an awkward number in the input: in place of one that is written there, or as a float's
 * bits. libFuzzer's own seldom manage that without breaking what is around it. */
#include "sandbox.h"

#include <ctype.h>
#include <math.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

static bool starts_number(const uint8_t *bytes, size_t place)
{
    return (isdigit(bytes[place]) || bytes[place] == '-') && bytes[place - 1] && strchr(" \n:,[(/", bytes[place - 1]);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    static const char *const awkward[] = {"0",          "1",
                                          "2",          "3",
                                          "4",          "5",
                                          "7",          "-1",
                                          "0.5",        "255",
                                          "65536",      "1e-20",
                                          "1e-44",      "1e9",
                                          "-1e9",       "1e19",
                                          "3e38",       "-3e38",
                                          "1e300",      "nan",
                                          "[]",         "null",
                                          "10000000",   "2147483647",
                                          "4294967296", "9223372036854775807"};
    static const float floats[] = {NAN,  INFINITY, -INFINITY, 3e38f, -3e38f, 1e19f,
                                   1e9f, 80.0f,    -1.0f,     0.0f,  1e-20f, 1e-44f};
    if (size >= sizeof(float) && rand_r(&seed) % 4 == 0) {
        memcpy(bytes + (size_t)rand_r(&seed) % (size - 3), &floats[rand_r(&seed) % COUNT_OF(floats)], sizeof(float));
        return size;
    }
    size_t start = 0;
    for (size_t place = 1, seen = 0; place < size; place++)
        if (starts_number(bytes, place) && (size_t)rand_r(&seed) % ++seen == 0)
            start = place;
    const char *number = awkward[rand_r(&seed) % COUNT_OF(awkward)];
    size_t length = strlen(number);
    if (start == 0 || rand_r(&seed) % 3 || size + length > room)
        return LLVMFuzzerMutate(bytes, size, room);
    size_t end = start;
    while (end < size && bytes[end] && strchr("0123456789.e+-", bytes[end]))
        end++;
    memmove(bytes + start + length, bytes + end, size - end);
    for (size_t index = 0; index < length; index++)
        bytes[start + index] = (uint8_t)number[index];
    return size - (end - start) + length;
}
