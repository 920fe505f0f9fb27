/* A SOG's meta.json. */
#include "base/file.h"
#include "base/json_values.h"
#include "base/memory.h"
#include "formats/sog.h"

#include <stdlib.h>

#define META_LIMIT_BYTES ((size_t)4 << 20)
#define NEWEST_VERSION 3

json_t *sog_load_json(const file_bundle *bundle, const char *name, size_t limit_bytes, plait_error *error)
{
    size_t size;
    char *text = bundle_read(bundle, name, limit_bytes, &size, error);
    if (!text)
        return NULL;
    json_t *root = parse_json_with(text, size, JSON_DECODE_INT_AS_REAL, error);
    free(text);
    if (!root)
        error_prefix(error, "%s", name);
    return root;
}

bool sog_whole_number(const json_t *value, const char *what, size_t low, size_t high, size_t *number,
                      plait_error *error)
{
    double real = json_number_value(value);
    if (!json_is_number(value) || real < (double)low || real > (double)high || real != floor(real))
        return fail(error, "\"%s\" must be a whole number from %zu to %zu", what, low, high);
    *number = (size_t)real;
    return true;
}

bool sog_has_model(const json_t *root, const char *model)
{
    const char *stated = json_string_value(json_object_get(root, "model"));
    return stated && strcmp(stated, model) == 0;
}

static const json_t *member(const json_t *root, const char *section, const char *key)
{
    return json_object_get(json_object_get(root, section), key);
}

static bool read_numbers(const json_t *root, const char *section, const char *key, size_t count, float *numbers,
                         plait_error *error)
{
    const json_t *list = member(root, section, key);
    for (size_t index = 0; index < count; index++) {
        const json_t *item = count == 1 && json_is_number(list) ? list : json_array_get(list, index);
        /* JSON has no infinity, so a sorted codebook that starts with one has null there. */
        if (count == 256 && index == 0 && json_is_null(item))
            item = json_array_get(list, 1);
        if (!json_is_number(item))
            return fail(error, "\"%s.%s\" must hold %zu number%s", section, key, count, count == 1 ? "" : "s");
        numbers[index] = (float)json_number_value(item);
    }
    return true;
}

/* Version 1 has a range for each channel; later ones have a codebook for all. */
static bool read_tables(const json_t *root, const char *section, int version, size_t channels, float (*tables)[256],
                        plait_error *error)
{
    if (version > 1) {
        for (size_t channel = 0; channel < channels; channel++)
            if (!read_numbers(root, section, "codebook", 256, tables[channel], error))
                return false;
        return true;
    }
    float low[4];
    float high[4];
    if (!read_numbers(root, section, "mins", channels, low, error) ||
        !read_numbers(root, section, "maxs", channels, high, error))
        return false;
    for (size_t channel = 0; channel < channels; channel++)
        for (uint32_t byte = 0; byte < 256; byte++)
            tables[channel][byte] = interpolate(low[channel], high[channel], plait_from_byte(byte));
    return true;
}

static bool read_all_tables(const json_t *root, sog_file *sog, plait_error *error)
{
    sog_tables *tables = &sog->tables;
    float color_and_logit[4][256];
    if (!read_tables(root, "scales", sog->version, 3, tables->scale, error) ||
        !read_tables(root, "sh0", sog->version, 4, color_and_logit, error) ||
        (sog->image_count > SOG_LABELS && !read_tables(root, "shN", sog->version, 1, &tables->band, error)))
        return false;
    memcpy(tables->color, color_and_logit, sizeof tables->color);
    int thick_axes = sog_has_model(root, "2dgs") ? 2 : 3;
    for (uint32_t byte = 0; byte < 256; byte++) {
        for (int axis = 0; axis < 3; axis++)
            tables->scale[axis][byte] = axis < thick_axes ? expf(tables->scale[axis][byte]) : 0.0f;
        tables->opacity[byte] = sog->version == 1   ? sigmoid(color_and_logit[3][byte])
                                : sog->version == 2 ? plait_from_byte(byte)
                                                    : (float)(byte * byte) / (204.0f * 204.0f);
    }
    return true;
}

static bool read_counts(const json_t *root, sog_file *sog, plait_error *error)
{
    if (!json_object_get(root, "means"))
        return fail(error, "it does not describe a SOG: it has no \"means\"");
    size_t version = 1;
    const json_t *stated = json_object_get(root, "version");
    if (stated && !sog_whole_number(stated, "version", 1, NEWEST_VERSION, &version, error))
        return false;
    sog->version = (int)version;
    sog->image_count = json_is_object(json_object_get(root, "shN")) ? SOG_IMAGE_COUNT : SOG_LABELS;
    if (version == 1)
        return sog_whole_number(json_array_get(member(root, "means", "shape"), 0), "means.shape", 0, SPLAT_MAX_COUNT,
                                &sog->count, error);
    /* Early writers left this out. The width of the centroids' image tells it too. */
    size_t degree = 0;
    const json_t *bands = member(root, "shN", "bands");
    if (bands && !sog_whole_number(bands, "shN.bands", 1, SPLAT_MAX_FILE_DEGREE, &degree, error))
        return false;
    sog->degree = (int)degree;
    return sog_whole_number(json_object_get(root, "count"), "count", 0, SPLAT_MAX_COUNT, &sog->count, error);
}

static bool read_image_names(const json_t *root, const char *folder, sog_file *sog, plait_error *error)
{
    static const struct {
        const char *section;
        size_t index;
    } places[SOG_IMAGE_COUNT] = {
        [SOG_ROTATIONS] = {"quats", 0}, [SOG_POSITIONS_LOW] = {"means", 0},  [SOG_COLORS] = {"sh0", 0},
        [SOG_SCALES] = {"scales", 0},   [SOG_POSITIONS_HIGH] = {"means", 1}, [SOG_LABELS] = {"shN", 1},
        [SOG_CENTROIDS] = {"shN", 0}};
    for (int role = 0; role < sog->image_count; role++) {
        const json_t *files = member(root, places[role].section, "files");
        const char *name = json_string_value(json_array_get(files, places[role].index));
        if (!name)
            return fail(error, "\"%s.files\" lacks the name of image %zu", places[role].section,
                        places[role].index + 1);
        sog->images[role].name = path_join(folder, name, error);
        if (!sog->images[role].name)
            return false;
    }
    return true;
}

static bool parse_meta(const json_t *root, const char *name, sog_file *sog, plait_error *error)
{
    sog->antialiased = sog_has_model(root, "antialiased");
    char *folder = path_folder(name, error);
    bool done = folder && read_counts(root, sog, error) &&
                read_numbers(root, "means", "mins", 3, sog->position_low, error) &&
                read_numbers(root, "means", "maxs", 3, sog->position_high, error) &&
                read_all_tables(root, sog, error) && read_image_names(root, folder, sog, error);
    free(folder);
    return done || fail_in(error, "%s", name);
}

bool sog_open(const file_bundle *bundle, const char *name, sog_file *sog, plait_error *error)
{
    *sog = (sog_file){0};
    json_t *root = sog_load_json(bundle, name, META_LIMIT_BYTES, error);
    bool done = root && parse_meta(root, name, sog, error);
    json_decref(root);
    for (int role = 0; done && role < sog->image_count; role++) {
        size_t bytes = 0;
        done = bundle_stored_size(bundle, sog->images[role].name, &bytes, error);
        sog->stored_bytes += bytes;
    }
    return done;
}

void sog_close(sog_file *sog)
{
    sog_free_images(sog);
    for (int role = 0; role < SOG_IMAGE_COUNT; role++)
        free(sog->images[role].name);
}
