/* The assets of a scene that another process holds, loaded here so that its jobs can be drawn. */
#pragma once

#include "scene/asset_message.h"

#include <pthread.h>

typedef struct replica {
    plait_scene *scene; /* it has no elements */
    pthread_mutex_t lock;
    ARRAY(const scene_asset *) assets; /* by their indices in the other process */
    const scene_asset *described;      /* the last that was loaded without an index */
} replica;

void replica_init(replica *self, plait_scene *scene);
/* Leaves the scene. */
void replica_free(replica *self);

/* From one thread, while others find assets. */
const scene_asset *replica_load(replica *self, const asset_request *request, plait_error *error);
void replica_unload(replica *self, int index);
/* NULL if it has not been loaded. */
const scene_asset *replica_find(replica *self, int index);
