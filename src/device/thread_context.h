/* CUDA's current context belongs to the thread, and so to plait's caller. Work outside a device puts it back. Without a
 * context, nearly any call would start GPU 0's, whether or not that GPU is plait's to use. */
#pragma once

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct saved_context {
    void *context;     /* NULL if the thread had none */
    void *set_context; /* NULL until it has been saved */
} saved_context;

/* Looked up through the runtime, so that plait loads on a machine with no driver. */
bool find_driver_function(const char *name, void *pointer, plait_error *error);

bool context_save(saved_context *self, plait_error *error);
void context_restore(const saved_context *self);
/* Saves the context, and selects that of a whole GPU. Restore it if this succeeds. */
bool context_visit_gpu(saved_context *before, int ordinal, plait_error *error);

#ifdef __cplusplus
}
#endif
