#pragma once

#include <plait/renderer.h>

/* The end of an `open` callback. `work` is NULL if it could not be allocated, and is closed unless it is `ready`, so
 * `close` must take one that is partly made. */
static inline bool workspace_hand_over(void *work, bool ready, void (*close)(const plait_device *, void *),
                                       const plait_device *where, void **workspace)
{
    if (work && !ready)
        close(where, work);
    *workspace = ready ? work : NULL;
    return ready;
}
