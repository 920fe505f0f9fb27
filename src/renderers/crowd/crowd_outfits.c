/* An outfit is a tint for each part, or 0 for one that is hidden. */
#include "renderers/crowd/crowd_roster.h"

#include <jansson.h>
#include <stdlib.h>

#define DEFAULT_OUTFITS 24
#define MOST_OUTFITS 1000000
#define WEARING_CHANCE 0.3f

static uint32_t pack_tint(const float color[3])
{
    return plait_to_byte(color[0]) | plait_to_byte(color[1]) << 8 | plait_to_byte(color[2]) << 16 | 255u << 24;
}

/* Room for one more, with the body alone. */
static uint32_t *begin_outfit(const crowd_asset *asset, crowd_roster **roster, plait_error *error)
{
    int count = (*roster)->outfit_count;
    if (count == MOST_OUTFITS) {
        error_set(error, true, "a crowd can have %d outfits", MOST_OUTFITS);
        return NULL;
    }
    if (!crowd_roster_reserve(asset, roster, count + 1, 0, error))
        return NULL;
    uint32_t *tints = crowd_tints(*roster) + (size_t)count * asset->parts.count;
    for (size_t part = 0; part < asset->parts.count; part++)
        tints[part] = asset->parts.items[part].owner_name == 0 ? CROWD_WHITE : 0;
    return tints;
}

static int end_outfit(const crowd_asset *asset, crowd_roster *roster, const uint32_t *tints)
{
    crowd_outfit outfit = {0};
    for (size_t part = 0; part < asset->parts.count; part++) {
        outfit.signature = crowd_hash(outfit.signature, tints[part]);
        for (int level = 0; tints[part] && level < PLAIT_CROWD_LEVELS; level++) {
            const crowd_span *span = &asset->spans.items[part * PLAIT_CROWD_LEVELS + (size_t)level];
            outfit.sums[level].patch_count += span->patch_count;
            outfit.sums[level].vertex_count += span->vertex_count;
            outfit.sums[level].triangle_count += span->triangle_count;
            if (level >= CROWD_IMPOSTOR_LEVEL && span->patch_count > 0)
                outfit.look = crowd_hash(outfit.look, part);
        }
    }
    crowd_outfits(roster)[roster->outfit_count] = outfit;
    return roster->outfit_count++;
}

/* Parts that are hidden stay so, unless it `shows`. With `spares`, a wearable of that name is left alone. */
static bool paint(const crowd_asset *asset, const char *name, uint32_t tint, bool shows, bool spares, uint32_t *tints,
                  plait_error *error)
{
    int found = find_word("part or wearable", name ? name : "", (const char *const *)asset->names.items, error);
    for (size_t index = 0; found >= 0 && index < asset->parts.count; index++) {
        const crowd_part *part = &asset->parts.items[index];
        if ((part->owner_name == found ? !spares : part->node_name == found) && (shows || tints[index]))
            tints[index] = tint;
    }
    return found >= 0;
}

static bool wears(const plait_outfit *outfit, const char *name)
{
    for (int index = 0; name && index < outfit->wear_count; index++)
        if (outfit->wear[index] && strcmp(outfit->wear[index], name) == 0)
            return true;
    return false;
}

static bool check_lists(const plait_outfit *outfit, plait_error *error)
{
    const char *missing = outfit->wear_count > 0 && !outfit->wear       ? "wear"
                          : outfit->hide_count > 0 && !outfit->hide     ? "hide"
                          : outfit->tinted_count > 0 && !outfit->tinted ? "tinted"
                          : outfit->tinted_count > 0 && !outfit->tints  ? "tints"
                                                                        : NULL;
    return !missing || fail_argument(error, "the outfit's \"%s\" is NULL, though its count is above 0", missing);
}

int crowd_add_outfit(const crowd_asset *asset, crowd_roster **roster, const plait_outfit *outfit, plait_error *error)
{
    uint32_t *tints = check_lists(outfit, error) ? begin_outfit(asset, roster, error) : NULL;
    bool done = tints != NULL;
    for (int index = 0; done && index < outfit->wear_count; index++)
        done = paint(asset, outfit->wear[index], CROWD_WHITE, true, false, tints, error) ||
               fail_in(error, "only what the option \"wearables\" lists can be worn");
    /* A wearable may be named after the part that it replaces. */
    for (int index = 0; done && index < outfit->hide_count; index++)
        done = paint(asset, outfit->hide[index], 0, false, wears(outfit, outfit->hide[index]), tints, error);
    for (int index = 0; done && index < outfit->tinted_count; index++) {
        const float *color = outfit->tints + 3 * index;
        for (int channel = 0; done && channel < 3; channel++)
            done = (color[channel] >= 0.0f && color[channel] <= 1.0f) ||
                   fail_argument(error, "a tint's red, green and blue must be from 0 to 1");
        done = done && paint(asset, outfit->tinted[index], pack_tint(color), false, false, tints, error);
    }
    return done ? end_outfit(asset, *roster, tints) : -1;
}

static bool read_names(const json_t *list, const char **names, plait_error *error)
{
    bool done = !list || json_is_array(list);
    for (size_t index = 0; done && index < json_array_size(list); index++) {
        names[index] = json_string_value(json_array_get(list, index));
        done = names[index] != NULL;
    }
    return done || fail(error, "\"wear\" and \"hide\" are lists of names");
}

/* Whole wearables come first, because an object's keys have no order. */
static bool read_tints(const crowd_asset *asset, json_t *object, const char **names, float *colors, plait_error *error)
{
    size_t ends[2] = {0, json_object_size(object)};
    for (void *next = json_object_iter(object); next; next = json_object_iter_next(object, next)) {
        const char *name = json_object_iter_key(next);
        bool whole = false;
        for (size_t part = 0; part < asset->parts.count; part++)
            whole |= strcmp(asset->names.items[asset->parts.items[part].owner_name], name) == 0;
        size_t place = whole ? ends[0]++ : --ends[1];
        double color[3];
        if (json_unpack(json_object_iter_value(next), "[FFF!]", &color[0], &color[1], &color[2]) != 0)
            return fail(error, "the tint of \"%s\" must be [red, green, blue]", name);
        names[place] = name;
        for (size_t channel = 0; channel < 3; channel++)
            colors[3 * place + channel] = (float)fmin(fmax(color[channel], -1.0), 2.0);
    }
    return !object || json_is_object(object) || fail(error, "\"tints\" is an object of names and colours");
}

static bool read_outfit(crowd_asset *asset, json_t *object, plait_error *error)
{
    static const char *const keys[] = {"wear", "hide", "tints", NULL};
    if (!json_is_object(object))
        return fail(error, "it must be an object");
    for (void *next = json_object_iter(object); next; next = json_object_iter_next(object, next))
        if (find_word("key", json_object_iter_key(next), keys, error) < 0)
            return false;
    const json_t *wear = json_object_get(object, "wear");
    const json_t *hide = json_object_get(object, "hide");
    json_t *tints = json_object_get(object, "tints");
    size_t counts[3] = {json_array_size(wear), json_array_size(hide), json_object_size(tints)};
    const char **names = allocate(counts[0] + counts[1] + counts[2] + 1, sizeof *names, error);
    float *colors = allocate(3 * counts[2] + 1, sizeof *colors, error);
    bool done = names && colors && read_names(wear, names, error) && read_names(hide, names + counts[0], error) &&
                read_tints(asset, tints, names + counts[0] + counts[1], colors, error) &&
                crowd_add_outfit(asset, &asset->roster,
                                 &(plait_outfit){names, (int)counts[0], names + counts[0], (int)counts[1],
                                                 names + counts[0] + counts[1], (int)counts[2], colors},
                                 error) >= 0;
    free(names);
    free(colors);
    return done;
}

/* What is grey takes any colour. What has colours of its own, as skin does, is only shaded. */
static uint32_t random_tint(const mesh_material *material, uint64_t hash)
{
    bool grey = material->maps[MESH_MAP_BASE].image == MESH_NONE && material->base[0] == material->base[1] &&
                material->base[1] == material->base[2];
    float color[3];
    for (int channel = 0; channel < 3; channel++)
        color[channel] = grey ? 0.15f + 0.85f * crowd_chance(hash, channel)
                              : 1.0f - 0.3f * crowd_chance(hash, 3) - 0.12f * crowd_chance(hash, channel);
    return pack_tint(color);
}

/* The first is the body as it is. */
static bool invent_outfit(crowd_asset *asset, int number, plait_error *error)
{
    uint32_t *tints = begin_outfit(asset, &asset->roster, error);
    if (!tints)
        return false;
    uint64_t seed = crowd_hash(crowd_hash(1, asset->settings.seed), (uint64_t)number);
    for (size_t index = 0; number > 0 && index < asset->parts.count; index++) {
        const crowd_part *part = &asset->parts.items[index];
        if (part->owner_name == 0 || crowd_chance(crowd_hash(~seed, (uint64_t)part->owner_name), 0) < WEARING_CHANCE)
            tints[index] = random_tint(&asset->pool->model.materials.items[part->material],
                                       crowd_hash(seed, (uint64_t)part->material / 2));
    }
    end_outfit(asset, asset->roster, tints);
    return true;
}

bool crowd_load_outfits(crowd_asset *asset, const json_t *option, plait_error *error)
{
    double count = !option                 ? DEFAULT_OUTFITS
                   : json_is_array(option) ? (double)json_array_size(option)
                                           : json_number_value(option);
    if (!(count >= 1 && count <= MOST_OUTFITS))
        return fail(error, "\"outfits\" must be a number from 1 to %d, or a list of that many", MOST_OUTFITS);
    asset->roster = allocate(1, sizeof *asset->roster, error);
    if (!asset->roster)
        return false;
    asset->roster->places = box_empty();
    for (int number = 0; number < (int)count; number++)
        if (!(json_is_array(option) ? read_outfit(asset, json_array_get(option, (size_t)number), error)
                                    : invent_outfit(asset, number, error)))
            return fail_in(error, "outfit %d", number);
    return true;
}
