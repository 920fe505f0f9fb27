/* Asking another process to load an asset. */
#pragma once

#include "remote/message.h"
#include "scene/scene.h"

typedef struct asset_request {
    int index; /* by which jobs will name it, or -1 */
    bool adaptive;
    bool is_guest; /* the asker has only a stand-in for its renderer */
    const char *working_folder;
    plait_element_desc element; /* its file, renderer, options, folder, python and timeout */
} asset_request;

/* What the asker needs of a renderer that it never loads. */
typedef struct asset_facts {
    const char *name;
    unsigned flags;
    int margin;
    plait_asset loaded; /* without data or state */
    const char *notes;  /* a line for each */
} asset_facts;

/* Whether another process can find the renderer: the program's own are known to it alone. */
static inline bool renderer_travels(const scene_renderer *renderer)
{
    return renderer->is_built_in || renderer->plugin;
}

asset_request asset_request_for(const scene_asset *asset);
/* Reading fails if the other end is another release. */
bool asset_request_pass(message *both, asset_request *request, plait_error *error);
void asset_facts_pass(message *both, asset_facts *facts);
