/* Renderers in shared libraries and scripts. */
#pragma once

#include "scene/scene.h"

#include <sys/stat.h>

/* One version of one file. Earlier versions stay loaded, because engines still hold what they made. */
typedef struct plugin {
    void *library;
    struct guest *guest; /* in its place, if the code runs only in child processes */
    char *path;          /* absolute, but with its links unresolved: a build may point them elsewhere */
    struct stat seen;    /* the file when it was last tried */
    int first_index;     /* of the renderer that its first version had */
} plugin;

/* Loads it unless the scene has it. */
const scene_renderer *plugin_find(plait_scene *scene, const plait_element_desc *desc, plait_error *error);
/* Takes NULL. */
void plugin_close(plugin *self);

/* An index that stays the same when a plug-in is loaded again. */
static inline int renderer_lineage(const scene_renderer *renderer)
{
    return renderer->plugin ? renderer->plugin->first_index : renderer->index;
}

/* Whether its next version has loaded in a process of its own, and waits to take its place. */
bool plugin_has_successor(const scene_renderer *renderer);
