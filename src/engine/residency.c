#include "engine/residency.h"

#include <stdlib.h>

bool residency_open(residency *self, const scene_renderer *renderer, void **workspace, plait_error *error)
{
    if (!array_extend(&self->workspaces, (size_t)renderer->index + 1, error))
        return false;
    resident *kept = &self->workspaces.items[renderer->index];
    const plait_renderer *callbacks = &renderer->callbacks;
    if (!kept->renderer) {
        if (callbacks->open && !callbacks->open(callbacks->user, self->device, &kept->handle, error))
            return false;
        kept->renderer = renderer;
        self->made_count++;
    }
    *workspace = kept->handle;
    return true;
}

bool residency_attach(residency *self, const scene_asset *asset, void **attachment, plait_error *error)
{
    if (!array_extend(&self->attachments, (size_t)asset->index + 1, error))
        return false;
    resident *kept = &self->attachments.items[asset->index];
    const plait_renderer *callbacks = &asset->renderer->callbacks;
    if (!kept->renderer) {
        if (callbacks->attach && !callbacks->attach(asset->loaded.data, self->device, &kept->handle, error))
            return false;
        kept->renderer = asset->renderer;
        self->made_count++;
    }
    *attachment = kept->handle;
    return true;
}

static void release(residency *self, bool only_retired)
{
    for (size_t index = 0; index < self->attachments.count; index++) {
        resident *kept = &self->attachments.items[index];
        if (!kept->renderer || (only_retired && !kept->renderer->retired))
            continue;
        if (kept->renderer->callbacks.detach)
            kept->renderer->callbacks.detach(self->device, kept->handle);
        *kept = (resident){0};
    }
    for (size_t index = 0; index < self->workspaces.count; index++) {
        resident *kept = &self->workspaces.items[index];
        if (!kept->renderer || (only_retired && !kept->renderer->retired))
            continue;
        if (kept->renderer->callbacks.close)
            kept->renderer->callbacks.close(self->device, kept->handle);
        *kept = (resident){0};
    }
}

void residency_drop_retired(residency *self)
{
    release(self, true);
}

void residency_free(residency *self)
{
    release(self, false);
    free(self->attachments.items);
    free(self->workspaces.items);
}

bool residency_grow(residency *self, const scene_renderer *renderer, uint64_t overflow, plait_error *error)
{
    void *workspace;
    if (!renderer->callbacks.grow)
        return fail(error, "the renderer reported an overflow, but has no `grow` callback");
    return residency_open(self, renderer, &workspace, error) &&
           renderer->callbacks.grow(self->device, workspace, overflow, error);
}
