/* Host memory whose failures become errors. All of it is freed with free(). */
#pragma once

#include "base/error.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Zeroed. */
void *allocate(size_t count, size_t item_bytes, plait_error *error);

/* Not cleared, aligned to 256 bytes, and on huge pages when it is large, which makes first touches far cheaper. */
void *allocate_bulk(size_t count, size_t item_bytes, plait_error *error);

char *copy_text(const char *text, plait_error *error);
PRINTF_LIKE(2) char *format_text(plait_error *error, const char *format, ...);

bool grow_items(void *items_pointer, size_t *capacity, size_t count, size_t item_bytes, plait_error *error);

static inline bool reserve_items(void *items_pointer, size_t *capacity, size_t count, size_t item_bytes,
                                 plait_error *error)
{
    return count <= *capacity || grow_items(items_pointer, capacity, count, item_bytes, error);
}

/* An array that keeps its memory from frame to frame. */
#define ARRAY(type)                                                                                                    \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count;                                                                                                  \
        size_t capacity;                                                                                               \
    }

/* Makes room for `wanted` items, keeping those that it has. New room is not cleared. */
#define array_reserve(array, wanted, error)                                                                            \
    reserve_items(&(array)->items, &(array)->capacity, wanted, sizeof(__typeof__(*(array)->items)), error)
#define array_resize(array, wanted, error) (array_reserve(array, wanted, error) && ((array)->count = (wanted), true))
/* Adds zeroed items until there are at least `wanted`. */
#define array_extend(array, wanted, error)                                                                             \
    ((wanted) <= (array)->count ||                                                                                     \
     (array_reserve(array, wanted, error) &&                                                                           \
      (memset((array)->items + (array)->count, 0, ((wanted) - (array)->count) * sizeof(__typeof__(*(array)->items))),  \
       (array)->count = (wanted), true)))
#define array_append(array, added, added_count, error)                                                                 \
    ((added_count) == 0 ||                                                                                             \
     (array_reserve(array, (array)->count + (added_count), error) &&                                                   \
      (memcpy((array)->items + (array)->count, added, (added_count) * sizeof(__typeof__(*(array)->items))),            \
       (array)->count += (added_count), true)))
#define array_push(array, item, error)                                                                                 \
    (array_reserve(array, (array)->count + 1, error) && ((array)->items[(array)->count++] = (item), true))

typedef ARRAY(char *) text_list;

/* Returns the list's own copy. */
char *text_list_add(text_list *list, const char *text, plait_error *error);
/* Points `text` at such a copy, unless it is NULL. */
bool text_list_keep(text_list *list, const char **text, plait_error *error);
void text_list_free(text_list *list);

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

#ifdef __cplusplus
}
#endif
