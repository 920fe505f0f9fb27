#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 256,
    HUGE_PAGE = 2 << 20,
};

static void *checked(void *memory, size_t count, size_t item_bytes, plait_error *error)
{
    if (!memory)
        error_set(error, false, "out of memory: %.0f MB more were needed", (double)count * (double)item_bytes / 1e6);
    return memory;
}

void *allocate(size_t count, size_t item_bytes, plait_error *error)
{
    return checked(calloc(count ? count : 1, item_bytes ? item_bytes : 1), count, item_bytes, error);
}

void *allocate_bulk(size_t count, size_t item_bytes, plait_error *error)
{
    size_t bytes;
    void *memory = NULL;
    if (!__builtin_mul_overflow(count, item_bytes, &bytes) && bytes < SIZE_MAX / 2) {
        size_t alignment = bytes >= 2 * (size_t)HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
        bytes = round_up(bytes ? bytes : 1, alignment);
        memory = aligned_alloc(alignment, bytes);
        if (memory && alignment == HUGE_PAGE)
            madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return checked(memory, count, item_bytes, error);
}

char *copy_text(const char *text, plait_error *error)
{
    return checked(strdup(text), strlen(text), 1, error);
}

char *format_text(plait_error *error, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text, 1, 1, error);
}

/* The advice covers every page of the block, because realloc can move a mapping without copying only if it is in one
 * piece. */
static void prefer_huge_pages(char *block)
{
    size_t offset = (uintptr_t)block % (size_t)getpagesize();
    madvise(block - offset, offset + malloc_usable_size(block), MADV_HUGEPAGE);
}

bool grow_items(void *items_pointer, size_t *capacity, size_t count, size_t item_bytes, plait_error *error)
{
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    /* Headroom, so that a count that creeps up from frame to frame does not allocate each time. */
    size_t grown = count + count / 2;
    items = checked(reallocarray(items, grown, item_bytes), grown, item_bytes, error);
    if (!items)
        return false;
    if (count * item_bytes >= 2 * (size_t)HUGE_PAGE)
        prefer_huge_pages(items);
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

char *text_list_add(text_list *list, const char *text, plait_error *error)
{
    char *copy = array_reserve(list, list->count + 1, error) ? copy_text(text, error) : NULL;
    if (copy)
        list->items[list->count++] = copy;
    return copy;
}

bool text_list_keep(text_list *list, const char **text, plait_error *error)
{
    return !*text || (*text = text_list_add(list, *text, error)) != NULL;
}

void text_list_free(text_list *list)
{
    for (size_t index = 0; index < list->count; index++)
        free(list->items[index]);
    free(list->items);
}
