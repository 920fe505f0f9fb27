/* Text in UTF-8, whatever the locale. */
#pragma once

#include <string.h>

/* Windows editors start a file with one. 0 if there is none. */
static inline size_t byte_order_mark_bytes(const void *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* For A to Z only. */
static inline void text_lower_case(char *text)
{
    for (; *text; text++)
        if (*text >= 'A' && *text <= 'Z')
            *text += 'a' - 'A';
}
