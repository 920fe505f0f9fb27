/* An asset's trees on a device. */
#include "device/list_attach.h"
#include "renderers/raytrace/raytrace_asset.h"

#include <stdlib.h>

/* In the order of ray_instance. */
enum {
    TREE_LISTS = 5
};

/* A GPU walks the kd-tree where there is one. */
static void list_tree(const raytrace_tree *tree, bool on_gpu, host_list lists[TREE_LISTS])
{
    size_t wide = !on_gpu || tree->kd.nodes.count == 0;
    const host_list all[TREE_LISTS] = {HOST_LIST(tree->kd.nodes),
                                       HOST_LIST(tree->kd.listed),
                                       HOST_LIST(tree->triangles),
                                       {tree->wide.nodes, wide * tree->wide.node_count * sizeof(wide_node)},
                                       {tree->wide.leaves, wide * tree->wide.leaf_count * sizeof(wide_leaf)}};
    memcpy(lists, all, sizeof all);
}

size_t raytrace_asset_device_bytes(const raytrace_asset *asset)
{
    size_t bytes = mesh_asset_device_bytes(asset->mesh);
    for (size_t index = 0; index < asset->trees.count; index++) {
        host_list lists[TREE_LISTS];
        list_tree(&asset->trees.items[index], true, lists);
        bytes += lists_device_bytes(lists, TREE_LISTS);
    }
    return bytes;
}

/* What a tree lacks is NULL. */
static ray_instance instance_of(const raytrace_tree *tree, const host_list lists[TREE_LISTS])
{
    const void *items[TREE_LISTS];
    for (int index = 0; index < TREE_LISTS; index++)
        items[index] = lists[index].bytes ? lists[index].items : NULL;
    return (ray_instance){.bounds = tree->kd.bounds, items[0], items[1], items[2], items[3], items[4]};
}

static bool attach_trees(const raytrace_asset *asset, const plait_device *device, raytrace_attachment *self,
                         plait_error *error)
{
    size_t count = asset->trees.count;
    host_list *lists = allocate(count * TREE_LISTS, sizeof *lists, error);
    if (!lists)
        return false;
    for (size_t index = 0; index < count; index++)
        list_tree(&asset->trees.items[index], device->kind != PLAIT_DEVICE_CPU, lists + index * TREE_LISTS);
    bool done = lists_attach(device, lists, count * TREE_LISTS, &self->memory, error);
    for (size_t index = 0; done && index < count; index++)
        self->trees[index] = instance_of(&asset->trees.items[index], lists + index * TREE_LISTS);
    free(lists);
    return done;
}

bool raytrace_attach(const void *given, const plait_device *device, void **attachment, plait_error *error)
{
    const raytrace_asset *asset = given;
    raytrace_attachment *self = allocate(1, sizeof *self + asset->trees.count * sizeof *self->trees, error);
    if (!self)
        return false;
    if (!mesh_attach(asset->mesh, device, &self->mesh, error) || !attach_trees(asset, device, self, error)) {
        raytrace_detach(device, self);
        return false;
    }
    *attachment = self;
    return true;
}

void raytrace_detach(const plait_device *device, void *attachment)
{
    raytrace_attachment *self = attachment;
    if (self->mesh)
        mesh_detach(device, self->mesh);
    device->release(device, self->memory);
    free(self);
}
