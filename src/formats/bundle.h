/* Files that belong together, in a folder or a zip. For one thread at a time. Errors about a member name it. */
#pragma once

#include "base/error.h"

typedef struct file_bundle {
    struct zip *zip; /* NULL for a folder */
    size_t zip_bytes;
    char *folder; /* what names are relative to: on disk, or inside the zip */
} file_bundle;

/* bundle_close may follow even a failure. */
bool bundle_open_folder(const char *path, file_bundle *bundle, plait_error *error);
bool bundle_open_zip(const char *path, file_bundle *bundle, plait_error *error);
void bundle_close(file_bundle *bundle);

/* Whether it has a member of this name. A zip may have it in an enclosing folder, where names then start. */
bool bundle_find(file_bundle *bundle, const char *name);

/* The bytes that a member takes in the zip or on disk. Fails for a name that leaves the folder. */
bool bundle_stored_size(const file_bundle *bundle, const char *name, size_t *size, plait_error *error);

/* The whole member and a NUL after it, if it has no more than limit_bytes and passes inflate_check_size. */
void *bundle_read(const file_bundle *bundle, const char *name, size_t limit_bytes, size_t *size, plait_error *error);
