#include "base/guard.h"

#include <new>

bool run_guarded(fallible_task *task, void *context, int index, plait_error *error)
{
    try {
        return task(context, index, error);
    } catch (const std::bad_alloc &) {
        return fail(error, "out of memory");
    }
}
