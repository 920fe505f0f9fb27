/* What plait's reader and writer of OpenEXR files both ask of the library. */
#pragma once

#include <openexr.h>

static inline void exr_keep_quiet(exr_const_context_t context, exr_result_t code, const char *message)
{
    (void)context;
    (void)code;
    (void)message;
}

/* By default it would print its errors. */
static inline exr_context_initializer_t exr_quiet_options(void *user)
{
    exr_context_initializer_t options = EXR_DEFAULT_CONTEXT_INITIALIZER;
    options.error_handler_fn = exr_keep_quiet;
    options.user_data = user;
    return options;
}
