#include "damage.h"

#include "engine/assignment_check.h"
#include "remote/child.h"

#include <sanitizer/asan_interface.h>

/* A damaged count may rightly end in "out of memory", which here comes early. */
#define MOST_BYTES ((size_t)64 << 20)

typedef struct wound {
    uint8_t message;
    uint8_t kind;
    uint16_t word;
    uint32_t value;
} wound;

_Thread_local bool damage_stops_drawing;

static void apply(message *target, wound next)
{
    static const uint32_t awkward[] = {0, 1, 2, 3, 5, 256, 70000, 1 << 29, INT32_MAX, 1u << 31, UINT32_MAX, 0x7f800000};
    size_t words = target->bytes.count / 4;
    /* What comes after a long list is found from the end. */
    size_t place = 4 * (next.kind & 0x80 ? words - 1 - next.word % words : next.word % words);
    uint32_t value;
    memcpy(&value, target->bytes.items + place, sizeof value);
    const uint32_t choices[] = {next.value, awkward[next.value % COUNT_OF(awkward)],
                                value + (uint32_t)(int8_t)next.value, value ^ 1u << next.value % 32};
    memcpy(target->bytes.items + place, &choices[next.kind % COUNT_OF(choices)], sizeof value);
    if ((next.kind & 0x70) == 0x70)
        target->bytes.count = place;
}

bool damage_message(message *target, int number, int message_count, const uint8_t *wounds, size_t size)
{
    bool any = false;
    for (wound next; size >= sizeof next && target->bytes.count >= 4; wounds += sizeof next, size -= sizeof next) {
        memcpy(&next, wounds, sizeof next);
        if (next.message % message_count != number)
            continue;
        apply(target, next);
        any = true;
    }
    /* With no room to spare, so that ASan sees a read beyond. */
    target->bytes.capacity = target->bytes.count;
    target->bytes.items = realloc(target->bytes.items, target->bytes.count + 1);
    return any;
}

void ignore_seal(void) REPLACES(message_expect_seal);
bool check_assignment(const assignment *work, const worker *runner, plait_error *error) ORIGINAL(assignment_check);
bool check_but_stop(const assignment *work, const worker *runner, plait_error *error) REPLACES(assignment_check);

void ignore_seal(void)
{
}

bool check_but_stop(const assignment *work, const worker *runner, plait_error *error)
{
    if (!check_assignment(work, runner, error))
        return false;
    for (const layer_job *next = work->tasks.items; next < work->tasks.items + work->tasks.count; next++)
        for (int member = 0; member < next->element_count; member++) {
            size_t index = next->first_element + (size_t)member;
            const plait_element *element = &work->elements.items[index];
            REQUIRE(!__asan_region_is_poisoned(element->state, work->sources.items[index].asset->loaded.state_bytes));
            REQUIRE(!__asan_region_is_poisoned((void *)element->code, (size_t)element->code_length * sizeof(float)));
        }
    return !damage_stops_drawing || fail(error, "it was only checked");
}

bool reserve_any(void *items, size_t *capacity, size_t count, size_t bytes, plait_error *error) ORIGINAL(grow_items);
bool reserve_few(void *items, size_t *capacity, size_t count, size_t bytes, plait_error *error) REPLACES(grow_items);
void *allocate_any(size_t count, size_t bytes, plait_error *error) ORIGINAL(allocate_bulk);
void *allocate_little(size_t count, size_t bytes, plait_error *error) REPLACES(allocate_bulk);
void *open_no_library(void) REPLACES(dlopen);
child *start_no_child(const char *python, int ordinal, plait_error *error) REPLACES(child_start);

bool reserve_few(void *items, size_t *capacity, size_t count, size_t bytes, plait_error *error)
{
    return count <= MOST_BYTES / bytes ? reserve_any(items, capacity, count, bytes, error)
                                       : fail(error, "out of memory");
}

void *allocate_little(size_t count, size_t bytes, plait_error *error)
{
    return allocate_any((double)count * (double)bytes <= MOST_BYTES ? count : SIZE_MAX, bytes + !bytes, error);
}

void *open_no_library(void)
{
    return NULL;
}

child *start_no_child(const char *python, int ordinal, plait_error *error)
{
    (void)python, (void)ordinal;
    error_set(error, false, "a fuzzer starts no child");
    return NULL;
}
