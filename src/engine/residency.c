#include "engine/residency.h"

#include "scene/asset_life.h"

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
        kept->asset = asset;
        asset_hold(asset);
        self->made_count++;
    }
    *attachment = kept->handle;
    return true;
}

static void close_workspace(residency *self, size_t index)
{
    if (index >= self->workspaces.count || !self->workspaces.items[index].renderer)
        return;
    resident *kept = &self->workspaces.items[index];
    if (kept->renderer->callbacks.close)
        kept->renderer->callbacks.close(self->device, kept->handle);
    *kept = (resident){0};
}

static void detach(residency *self, resident *kept)
{
    if (kept->renderer->callbacks.detach)
        kept->renderer->callbacks.detach(self->device, kept->handle);
    close_workspace(self, (size_t)kept->renderer->index);
    asset_let_go(kept->asset);
    *kept = (resident){0};
}

void residency_drop_retired(residency *self, residency *eye)
{
    for (size_t index = 0; index < self->attachments.count; index++) {
        resident *kept = &self->attachments.items[index];
        if (!kept->renderer || !kept->asset->life.retired)
            continue;
        close_workspace(eye, (size_t)kept->renderer->index);
        detach(self, kept);
    }
}

void residency_free(residency *self)
{
    for (size_t index = 0; index < self->attachments.count; index++)
        if (self->attachments.items[index].renderer)
            detach(self, &self->attachments.items[index]);
    for (size_t index = 0; index < self->workspaces.count; index++)
        close_workspace(self, index);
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
