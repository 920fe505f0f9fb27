/* What renderers keep on one device. Each thing is made when a job first needs it, and the device must be entered. */
#pragma once

#include "scene/scene.h"

typedef struct resident {
    const scene_renderer *renderer; /* NULL until it is made */
    void *handle;
    const scene_asset *asset; /* that an attachment holds */
} resident;

typedef struct residency {
    const plait_device *device;
    ARRAY(resident) workspaces;  /* by renderer */
    ARRAY(resident) attachments; /* by asset */
    unsigned made_count;         /* rises with each */
} residency;

bool residency_open(residency *self, const scene_renderer *renderer, void **workspace, plait_error *error);
bool residency_attach(residency *self, const scene_asset *asset, void **attachment, plait_error *error);
bool residency_grow(residency *self, const scene_renderer *renderer, uint64_t overflow, plait_error *error);
/* Releases what is kept for retired assets. Their renderers' workspaces go too, here and in `eye`, which has no
 * attachments, because a renderer may know an asset there by its address. None of their work may be running. */
void residency_drop_retired(residency *self, residency *eye);
void residency_free(residency *self);
