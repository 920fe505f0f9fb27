#include "renderers/mesh/mesh_meshlets.h"

#include <stdlib.h>

bool mesh_meshlets_cut(mesh_meshlets *self, const uint32_t *indices, size_t index_count, size_t vertex_count,
                       plait_error *error)
{
    size_t most = meshopt_buildMeshletsBound(index_count, MESH_CLUSTER_VERTICES, MESH_CLUSTER_TRIANGLES);
    *self = (mesh_meshlets){.items = allocate(most, sizeof *self->items, error),
                            .vertices = allocate_bulk(most, MESH_CLUSTER_VERTICES * sizeof(uint32_t), error),
                            .corners = allocate_bulk(most, 3 * MESH_CLUSTER_TRIANGLES, error)};
    if (!self->items || !self->vertices || !self->corners)
        return false;
    self->count = meshopt_buildMeshletsScan(self->items, self->vertices, self->corners, indices, index_count,
                                            vertex_count, MESH_CLUSTER_VERTICES, MESH_CLUSTER_TRIANGLES);
    return true;
}

void mesh_meshlets_free(mesh_meshlets *self)
{
    free(self->items);
    free(self->vertices);
    free(self->corners);
}
