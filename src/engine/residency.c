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
        kept->renderer = callbacks;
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
        kept->renderer = callbacks;
        self->made_count++;
    }
    *attachment = kept->handle;
    return true;
}

void residency_free(residency *self)
{
    for (size_t index = 0; index < self->attachments.count; index++) {
        const resident *kept = &self->attachments.items[index];
        if (kept->renderer && kept->renderer->detach)
            kept->renderer->detach(self->device, kept->handle);
    }
    for (size_t index = 0; index < self->workspaces.count; index++) {
        const resident *kept = &self->workspaces.items[index];
        if (kept->renderer && kept->renderer->close)
            kept->renderer->close(self->device, kept->handle);
    }
    free(self->attachments.items);
    free(self->workspaces.items);
}
