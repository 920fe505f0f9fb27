/* From an element's number to its crowd's roster. */
#include "renderers/crowd/crowd_roster.h"
#include "scene/scene.h"

static scene_element *find_crowd(const plait_scene *scene, int index, plait_error *error)
{
    plait_element_info info;
    if (!plait_scene_element(scene, index, &info, error))
        return NULL;
    scene_element *element = &scene->elements.items[index];
    if (element->asset->renderer->callbacks.load == crowd_load && !element->pattern && !info.removed)
        return element;
    error_set(error, true, "element %d is not a crowd of one body", index);
    return NULL;
}

/* Takes the roster back, wherever it has moved. */
static bool keep_roster(scene_element *element, crowd_roster *roster, bool done)
{
    element->public.state = roster;
    element->state_bytes = crowd_roster_bytes(element->public.asset, roster);
    return done;
}

static scene_element *open_crowd(plait_scene *scene, int index, plait_error *error)
{
    scene_element *element = find_crowd(scene, index, error);
    crowd_roster *roster = element ? element->public.state : NULL;
    bool done = element && crowd_roster_own(element->public.asset, &roster, error);
    if (!done)
        return NULL;
    roster->time = scene->time;
    keep_roster(element, roster, done);
    return element;
}

bool plait_crowd_describe(const plait_scene *scene, int index, plait_crowd_info *info, plait_error *error)
{
    const scene_element *element = find_crowd(scene, index, error);
    if (!element)
        return false;
    const crowd_asset *asset = element->public.asset;
    const crowd_roster *roster = crowd_roster_of(&element->public);
    *info = (plait_crowd_info){.bot_count = asset->settings.bot_count,
                               .avatar_count = roster->avatar_count - roster->removed_count,
                               .outfit_count = roster->outfit_count,
                               .clip_count = (int)asset->clips.count,
                               .clips = (const char *const *)asset->clip_names.items,
                               .name_count = (int)asset->names.count - 1,
                               .names = (const char *const *)asset->names.items};
    while (scene->elements.items[info->first_element].asset != element->asset)
        info->first_element++;
    pthread_mutex_lock(&asset->ledger->lock);
    info->totals = asset->ledger->totals;
    pthread_mutex_unlock(&asset->ledger->lock);
    return true;
}

int plait_crowd_add_outfit(plait_scene *scene, int index, const plait_outfit *outfit, plait_error *error)
{
    scene_element *element = open_crowd(scene, index, error);
    if (!element)
        return -1;
    crowd_roster *roster = element->public.state;
    int number = crowd_add_outfit(element->public.asset, &roster, outfit, error);
    return keep_roster(element, roster, number >= 0) ? number : -1;
}

bool plait_crowd_add(plait_scene *scene, int index, const plait_avatars *avatars, int *ids, plait_error *error)
{
    scene_element *element = open_crowd(scene, index, error);
    if (!element)
        return false;
    crowd_roster *roster = element->public.state;
    bool done = crowd_roster_add(element->public.asset, &roster, avatars, ids, error);
    return keep_roster(element, roster, done);
}

bool plait_crowd_set(plait_scene *scene, int index, const plait_avatars *avatars, const int *ids, plait_error *error)
{
    scene_element *element = open_crowd(scene, index, error);
    return element && crowd_roster_set(element->public.asset, element->public.state, avatars, ids, error);
}

bool plait_crowd_remove(plait_scene *scene, int index, int count, const int *ids, plait_error *error)
{
    scene_element *element = open_crowd(scene, index, error);
    return element && crowd_roster_remove(element->public.state, count, ids, error);
}
