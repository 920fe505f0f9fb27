#include "scene/sequence.h"

#include "base/file.h"
#include "scene/asset.h"
#include "scene/asset_life.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_FPS 30.0f

enum {
    LATEST_START = 10000
};

static bool exists(const char *folder, const char *name)
{
    char *path = path_join(folder, name, NULL);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

int sequence_find(plait_element_desc *desc, char name[PATH_MAX])
{
    if (!desc->file || !strchr(desc->file, '%') || exists(desc->folder, desc->file))
        return -1;
    for (int number = 0; number <= LATEST_START && path_numbered(desc->file, number, name); number++)
        if (exists(desc->folder, name)) {
            desc->file = name;
            return number;
        }
    return -1;
}

bool sequence_load(plait_scene *scene, scene_element *element, const plait_element_desc *desc, int first,
                   plait_error *error)
{
    char name[PATH_MAX];
    plait_element_desc part = *desc;
    part.file = name;
    part.renderer = element->asset->renderer->callbacks.name;
    if (element->asset->renderer->plugin)
        return fail(error, "%s: a plug-in can't play numbered files; it can choose among them by the time", desc->file);
    element->fps = desc->fps > 0.0f ? desc->fps : DEFAULT_FPS;
    element->pattern = path_join(desc->folder, desc->file, error);
    for (int number = first; element->pattern && path_numbered(desc->file, number, name) && exists(desc->folder, name);
         number++) {
        const scene_asset *asset = asset_acquire(scene, &part, error);
        if (!asset || !array_push(&element->sequence, asset, error))
            return false;
        asset_use(asset);
        if (asset->loaded.state_bytes != element->asset->loaded.state_bytes)
            return fail(error, "%s: a sequence's files must be all still, or all animated with one skeleton", name);
    }
    return element->pattern != NULL;
}

void sequence_seek(scene_element *element, double time)
{
    double count = (double)element->sequence.count;
    /* The margin keeps a film at the same rate from showing one file twice through rounding. */
    double step = floor(time * element->fps + 1e-6);
    if (count > 0.0 && fabs(step) < 1e15)
        scene_element_rebind(element, element->sequence.items[(size_t)fmod(fmod(step, count) + count, count)],
                             element->public.state);
}
