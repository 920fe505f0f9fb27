/* The scene as the engine sees it. Assets, renderers and layers never move in memory. An unloaded asset's place, and a
 * removed element's index and layer, go to later ones. */
#pragma once

#include "base/file_log.h"

#include <plait/renderer.h>

#include <jansson.h>
#include <stdatomic.h>

typedef struct scene_renderer {
    plait_renderer callbacks;
    int index;
    void *adapter;         /* callbacks.user, if the scene owns that */
    struct plugin *plugin; /* NULL unless it came from one */
    bool retired;          /* its plug-in was loaded again, or the program removed it */
    bool is_built_in;
} scene_renderer;

typedef struct asset_life {
    int user_count;
    atomic_int hold_count; /* the scene has one until it is retired */
    atomic_bool retired;
    atomic_bool is_unloaded;
} asset_life;

typedef struct scene_asset {
    const scene_renderer *renderer;
    int index;
    char *path; /* NULL if it has no file */
    char *folder;
    char *options;
    char *working_folder; /* these two are as they were when it was loaded */
    bool adaptive;
    plait_asset loaded;
    plait_scene *scene;
    uint64_t number;  /* no other load in the scene has it, and none has 0 */
    char *key;        /* in asset_indices */
    json_t *versions; /* of the files that its load opened */
    asset_life life;
} scene_asset;

typedef struct scene_element {
    plait_element public;
    const scene_asset *asset;
    int layer;
    plait_up up;
    plait_placement placement;
    float locked_quality; /* 0 if it isn't */
    bool visible;
    bool is_removed;
    uint64_t number;    /* of the addition that made it, from 1 */
    size_t state_bytes; /* the asset's, unless the state has grown */
    ARRAY(float) code;
    char *pattern; /* NULL, unless `asset` is one of `sequence` */
    ARRAY(const scene_asset *) sequence;
    float fps;
} scene_element;

/* Elements that are drawn together. Layers are in the order of their first elements. */
typedef struct scene_layer {
    const scene_renderer *renderer;
    char *name;                  /* as the scene gave it, or empty */
    _Atomic(const char *) label; /* for messages; it lasts as long as the scene */
    ARRAY(int) elements;
    bool is_isolated; /* it is drawn in child processes */
    float timeout;    /* seconds, as an element gave it, or 0 */
} scene_layer;

struct plait_scene {
    plait_notes notes;
    bool adaptive;
    bool plugins;
    plait_up up;
    bool draws_only; /* it is another process's replica */
    char *python;
    file_log files; /* that it was loaded from */
    ARRAY(scene_renderer *) renderers;
    ARRAY(scene_asset *) assets;
    ARRAY(scene_element) elements;
    ARRAY(scene_layer *) layers;
    json_t *asset_indices; /* by renderer, options and file */
    json_t *layer_indices; /* by renderer and name */
    json_t *vacancies;     /* indices of removed elements, by renderer and layer */
    json_t *labels;        /* as keys */
    size_t asset_cursor;   /* where the search for an unloaded one goes on */
    uint64_t asset_change_count;
    uint64_t added_count;
    double time; /* of the last frame */

    bool has_camera;
    plait_camera_desc camera;
    float background[4]; /* premultiplied */
    bool has_post;
    plait_post_desc post;
    plait_lights lights;
    ARRAY(plait_environment *) environments;
    char *environment_path; /* of the one in `lights` */
    float environment_strength;
};

typedef struct scene_mark {
    size_t element_count;
    uint64_t added_count;
} scene_mark;

static inline scene_mark scene_mark_now(const plait_scene *scene)
{
    return (scene_mark){scene->elements.count, scene->added_count};
}

/* Forgets the elements added since, so that a scene file that fails leaves the scene as it was. */
void scene_go_back(plait_scene *scene, scene_mark mark);

/* The rest of plait_scene_add, once `desc` is checked and its asset is loaded. */
int scene_add_loaded(plait_scene *scene, const scene_asset *asset, const plait_element_desc *desc, plait_error *error);

/* Gives the element an asset, and state for it, which it takes. */
void scene_element_rebind(scene_element *element, const scene_asset *asset, void *state);

/* A box in the world around the element, or around what is worth framing of it. False if it is unknown. */
bool scene_element_box(const scene_element *element, bool core, plait_box *box);
/* Its core, or where it stands at rest if it says so. */
bool scene_element_framing(const scene_element *element, plait_box *box);

/* From the file's axes to the upright file's. */
plait_box scene_upright_box(const scene_element *element, const plait_box *box);

bool scene_check_placement(const plait_placement *placement, plait_error *error);
