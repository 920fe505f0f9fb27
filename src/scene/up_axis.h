/* A plait_up in words, as in a scene file. */
#pragma once

#include <plait/types.h>

#include <stddef.h>

static const char *const up_words[] = {"+y", "-y", "+z", NULL};

/* From an index of up_words, or -1 for none. */
static inline plait_up up_from_word(int index)
{
    return (plait_up)(index + PLAIT_UP_PLUS_Y);
}

static inline const char *up_word(plait_up up)
{
    return up ? up_words[up - PLAIT_UP_PLUS_Y] : "";
}
