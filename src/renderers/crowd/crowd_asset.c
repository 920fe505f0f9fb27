#include "base/file.h"
#include "renderers/crowd/crowd_bots.h"
#include "renderers/crowd/crowd_figure.h"

#include <jansson.h>
#include <stdlib.h>

#define DEFAULT_BOTS 100
#define DEFAULT_SAMPLES 3
#define DEFAULT_IMPOSTOR_MEGABYTES 256

static bool read_settings(const plait_load *load, crowd_settings *settings, plait_error *error)
{
    double count = DEFAULT_BOTS;
    double seed = 0;
    double spacing = 1;
    double samples = DEFAULT_SAMPLES;
    double megabytes = DEFAULT_IMPOSTOR_MEGABYTES;
    double budget = 0;
    *settings = (crowd_settings){.merges = true, .has_levels = true, .throttles = true, .has_impostors = true};
    bool done = load->number(load, "count", 0, PLAIT_MAX_AVATARS, &count, error) &&
                load->number(load, "seed", 0, UINT32_MAX, &seed, error) &&
                load->number(load, "spacing", 1e-3, 1e3, &spacing, error) &&
                load->number(load, "samples", 1, MESH_MOST_SAMPLES, &samples, error) &&
                load->number(load, "impostor_megabytes", 1, 8000, &megabytes, error) &&
                load->number(load, "impostor_budget", 1, 1e6, &budget, error) &&
                load->flag(load, "merge", &settings->merges, error) &&
                load->flag(load, "levels", &settings->has_levels, error) &&
                load->flag(load, "throttle", &settings->throttles, error) &&
                load->flag(load, "impostors", &settings->has_impostors, error);
    settings->bot_count = (int)count;
    settings->seed = (uint32_t)seed;
    settings->spacing = (float)spacing;
    settings->samples = (int)samples;
    settings->impostor_bytes = (size_t)(megabytes * 1e6);
    settings->impostor_budget = (int)budget;
    return done;
}

/* What a file holds goes by its name, without the folder and the ending. */
static bool add_file(crowd_asset *asset, const plait_load *load, const char *file, bool for_clips, plait_error *error)
{
    char *path = path_join(load->folder, file, error);
    char *name = copy_text(path_base_name(file), error);
    char *ending = name ? strrchr(name, '.') : NULL;
    if (ending)
        *ending = '\0';
    mesh_model model = {0};
    bool done =
        path && name && mesh_file_read(path, load->threads, &model, error) &&
        (for_clips ? crowd_add_clips(asset, &model, name, load, error) : crowd_add_parts(asset, &model, name, error));
    mesh_model_free(&model);
    free(name);
    free(path);
    return done;
}

static bool add_wearable(crowd_asset *asset, const plait_load *load, const char *name, plait_error *error)
{
    if (strchr(name, '.'))
        return add_file(asset, load, name, false, error);
    int prop = find_word("generated wearable", name, crowd_prop_names, error);
    mesh_model model = {0};
    bool done = prop >= 0 && crowd_make_prop(asset, prop, &model, error) &&
                crowd_add_parts(asset, &model, crowd_prop_names[prop], error);
    mesh_model_free(&model);
    return done;
}

static bool add_listed(crowd_asset *asset, const plait_load *load, const json_t *options, bool for_clips,
                       plait_error *error)
{
    const char *key = for_clips ? "clips" : "wearables";
    const json_t *list = json_object_get(options, key);
    if (list && !json_is_array(list))
        return fail(error, "\"%s\" must be a list of files", key);
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *file = json_string_value(json_array_get(list, index));
        if (!file)
            return fail(error, "\"%s\" must be a list of files", key);
        if (!(for_clips ? add_file(asset, load, file, true, error) : add_wearable(asset, load, file, error)))
            return fail_in(error, "%s", file);
    }
    return true;
}

static void free_sources(crowd_asset *asset)
{
    for (size_t index = 0; index < asset->pieces.count; index++)
        mesh_model_free(&asset->pieces.items[index].mesh);
    asset->pieces.count = 0;
    mesh_model_free(&asset->body);
}

static bool build(crowd_asset *asset, const plait_load *load, const json_t *options, plait_error *error)
{
    const char *emote_bone = NULL;
    bool has_clip_files = json_array_size(json_object_get(options, "clips")) > 0;
    /* Names end with NULL, as find_word wants them. */
    bool done =
        read_settings(load, &asset->settings, error) && load->text(load, "emote_bone", &emote_bone, error) &&
        (load->path ? mesh_file_read(load->path, load->threads, &asset->body, error)
                    : crowd_make_figure(&asset->body, error)) &&
        crowd_build_skeleton(asset, emote_bone, error) && crowd_add_parts(asset, &asset->body, "body", error) &&
        add_listed(asset, load, options, false, error) && array_push(&asset->names, NULL, error) &&
        ((has_clip_files && asset->body.clips.count == 0) || crowd_add_clips(asset, &asset->body, NULL, load, error)) &&
        add_listed(asset, load, options, true, error) && crowd_teach_bots(asset, error) &&
        crowd_build_levels(asset, load->threads, error) && mesh_build_textures(asset->pool, load->threads, error) &&
        crowd_measure_poses(asset, error) && crowd_load_outfits(asset, json_object_get(options, "outfits"), error);
    asset->brightest = 1.0f;
    for (size_t index = 0; index < 3 * asset->pool->model.materials.count; index++)
        asset->brightest =
            plait_max(asset->pool->model.materials.items[index / 3].emissive[index % 3], asset->brightest);
    free_sources(asset);
    return done;
}

bool crowd_load(void *user, const plait_load *load, plait_asset *loaded, plait_error *error)
{
    (void)user;
    crowd_asset *asset = allocate(1, sizeof *asset, error);
    if (!asset)
        return false;
    asset->pool = allocate(1, sizeof *asset->pool, error);
    asset->ledger = allocate(1, sizeof *asset->ledger, error);
    if (asset->ledger)
        pthread_mutex_init(&asset->ledger->lock, NULL);
    json_t *options = json_loads(load->options, 0, NULL);
    bool done = asset->pool && asset->ledger && build(asset, load, options, error);
    json_decref(options);
    if (!done) {
        crowd_unload(asset);
        return false;
    }
    *loaded = (plait_asset){.data = asset,
                            .kind = "crowd",
                            .count = asset->triangle_count * (uint64_t)asset->settings.bot_count,
                            .up = PLAIT_UP_PLUS_Y,
                            .device_bytes = mesh_asset_device_bytes(asset->pool) +
                                            (asset->values.count + asset->keys.count) * sizeof(float) +
                                            (asset->settings.has_impostors ? asset->settings.impostor_bytes : 0),
                            .state_bytes = sizeof(crowd_roster)};
    return true;
}

void crowd_unload(void *data)
{
    crowd_asset *asset = data;
    if (asset->pool)
        mesh_asset_free(asset->pool);
    if (asset->ledger)
        pthread_mutex_destroy(&asset->ledger->lock);
    text_list_free(&asset->names);
    text_list_free(&asset->clip_names);
    void *arrays[] = {asset->bone_nodes.items,
                      asset->node_bones.items,
                      asset->node_rests.items,
                      asset->pieces.items,
                      asset->parents.items,
                      asset->emote_shares.items,
                      asset->keys.items,
                      asset->joints.items,
                      asset->spans.items,
                      asset->patches.items,
                      asset->patch_joints.items,
                      asset->values.items,
                      asset->parts.items,
                      asset->clips.items,
                      asset->poses.items,
                      asset->bot_clips.items,
                      asset->roster,
                      asset->ledger,
                      asset};
    for (int index = 0; index < COUNT_OF(arrays); index++)
        free(arrays[index]);
}

crowd_rig crowd_host_rig(const crowd_asset *asset)
{
    return (crowd_rig){asset->parents.items,      asset->emote_shares.items,
                       asset->keys.items,         asset->joints.items,
                       asset->spans.items,        asset->patches.items,
                       asset->patch_joints.items, asset->values.items,
                       (int)asset->parents.count, crowd_pitch((int)asset->parents.count),
                       (int)asset->joints.count,  (int)asset->parts.count};
}
