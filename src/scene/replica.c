#include "scene/replica.h"

#include "scene/asset.h"
#include "scene/asset_life.h"

#include <stdlib.h>

void replica_init(replica *self, plait_scene *scene)
{
    *self = (replica){scene};
    pthread_mutex_init(&self->lock, NULL);
    /* Whoever asked has been let run them. */
    scene->plugins = true;
}

void replica_free(replica *self)
{
    free(self->assets.items);
    pthread_mutex_destroy(&self->lock);
}

static void replace(const scene_asset **place, const scene_asset *asset)
{
    if (asset)
        asset_use(asset);
    if (*place)
        asset_stop_using(*place);
    *place = asset;
}

const scene_asset *replica_load(replica *self, const asset_request *request, plait_error *error)
{
    self->scene->adaptive = request->adaptive;
    self->scene->draws_only = !request->is_guest;
    const scene_asset *asset = asset_acquire_found(self->scene, &request->element, error);
    if (!asset)
        return NULL;
    pthread_mutex_lock(&self->lock);
    bool done = request->index < 0 || array_extend(&self->assets, (size_t)request->index + 1, error);
    if (done)
        replace(request->index < 0 ? &self->described : &self->assets.items[request->index], asset);
    pthread_mutex_unlock(&self->lock);
    /* Or it would outlast its use. */
    if (done && request->index >= 0 && self->described == asset)
        replace(&self->described, NULL);
    return done ? asset : NULL;
}

void replica_unload(replica *self, int index)
{
    pthread_mutex_lock(&self->lock);
    if (index >= 0 && (size_t)index < self->assets.count)
        replace(&self->assets.items[index], NULL);
    pthread_mutex_unlock(&self->lock);
}

const scene_asset *replica_find(replica *self, int index)
{
    pthread_mutex_lock(&self->lock);
    const scene_asset *asset = index >= 0 && (size_t)index < self->assets.count ? self->assets.items[index] : NULL;
    pthread_mutex_unlock(&self->lock);
    return asset;
}
