#pragma once

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Text that may not be UTF-8, such as a path, or NULL. */
static inline json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    if (!plain)
        return value;
    for (char *next = plain; *next; next++)
        if ((unsigned char)*next >= 0x80)
            *next = '?';
    value = json_string(plain);
    free(plain);
    return value;
}
