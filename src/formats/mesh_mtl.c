/* MTL materials, as their nearest metal-rough ones. */
#include "base/text.h"
#include "formats/mesh_readers.h"
#include "formats/wavefront_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MOST_MTL_BYTES ((size_t)256 << 20)

enum {
    OPACITY_MAP = MESH_MAP_COUNT
};

typedef struct reading {
    mesh_model *model;
    image_shelf *images;
    const char *path;
    const char *folder;
    plait_error *error;
    mesh_material material;
    mesh_map opacity;
    char *files[MESH_MAP_COUNT + 1]; /* of the maps; they are added when the material ends */
    float shine[3];
    float shininess;
    float transparency;
    float illumination;
    bool has_roughness;
    bool has_opacity;
    bool has_diffuse;
    bool has_emission;
} reading;

static bool read_map(reading *self, char *line, int kind)
{
    mesh_map *map = kind == OPACITY_MAP ? &self->opacity : &self->material.maps[kind];
    float scale[3] = {1.0f, 1.0f, 1.0f};
    float offset[3] = {0.0f, 0.0f, 0.0f};
    while (line[0] == '-' && strpbrk(line, " \t")) {
        const char *option = take_word(&line);
        float ignored[3];
        float *values = strcmp(option, "-s") == 0 ? scale : strcmp(option, "-o") == 0 ? offset : ignored;
        if (take_numbers(&line, 3, values) == 0 && strcmp(take_word(&line), "on") == 0 && strcmp(option, "-clamp") == 0)
            map->wrap[0] = map->wrap[1] = MESH_CLAMP;
    }
    /* The options count from the bottom of the image, and the model's coordinates from its top. */
    const float rows[2][3] = {{scale[0], 0.0f, offset[0]}, {0.0f, scale[1], 1.0f - scale[1] - offset[1]}};
    memcpy(map->transform, rows, sizeof rows);
    free(self->files[kind]);
    self->files[kind] = mesh_find_companion(self->images, self->folder, line);
    return self->files[kind] || fail(self->error, "the texture \"%.200s\" is missing; put it beside this file", line);
}

/* One number, or a colour of one or three. The format has other forms, such as spectra, so they are no error. */
static bool read_numbers(reading *self, const char *key, char *line, int count, float *values)
{
    float given[3];
    char *rest = line;
    int found = take_numbers(&rest, count, given);
    if (found < count && (found != 1 || (*rest && *rest != '#'))) {
        snprintf(self->model->note, sizeof self->model->note,
                 "%.200s: \"%s %.100s\" is left out: plait reads plain numbers there, with decimal points", self->path,
                 key, line);
        return false;
    }
    for (int index = 0; index < count; index++)
        values[index] = given[found == count ? index : 0];
    return true;
}

static bool read_statement(reading *self, const char *key, char *line)
{
    mesh_material *material = &self->material;
    static const char *const maps[] = {"map_Kd", "map_Ke", "", "", "norm", [OPACITY_MAP] = "map_d"};
    for (int kind = 0; kind < COUNT_OF(maps); kind++)
        if (line[0] && strcasecmp(key, maps[kind]) == 0)
            return read_map(self, line, kind);
    const struct {
        const char *key;
        int count;
        float *values;
        bool *given;
    } numbers[] = {{"Kd", 3, material->base, &self->has_diffuse},
                   {"Ke", 3, material->emissive, &self->has_emission},
                   {"Ks", 3, self->shine},
                   {"d", 1, &material->base[3], &self->has_opacity},
                   {"Tr", 1, &self->transparency},
                   {"Pr", 1, &material->roughness, &self->has_roughness},
                   {"Ns", 1, &self->shininess},
                   {"Pm", 1, &material->metallic},
                   {"Ni", 1, &material->refraction},
                   {"illum", 1, &self->illumination}};
    for (int index = 0; index < COUNT_OF(numbers); index++)
        if (strcasecmp(key, numbers[index].key) == 0 &&
            read_numbers(self, key, line, numbers[index].count, numbers[index].values) && numbers[index].given)
            *numbers[index].given = true;
    return true;
}

static mesh_material finished_material(const reading *self)
{
    mesh_material material = self->material;
    if (!self->has_opacity)
        material.base[3] = 1.0f - self->transparency;
    if (!self->has_roughness)
        material.roughness = powf(2.0f / (plait_max(self->shininess, 0.0f) + 2.0f), 0.25f);
    bool shines = self->shine[0] + self->shine[1] + self->shine[2] > 0.0f;
    bool mirrors = shines && (self->illumination == 3.0f || self->illumination == 5.0f) &&
                   material.base[0] + material.base[1] + material.base[2] < 0.25f;
    for (int channel = 0; channel < 3; channel++) {
        if (!self->has_diffuse && self->files[MESH_MAP_BASE])
            material.base[channel] = 1.0f;
        if (!self->has_emission && self->files[MESH_MAP_EMISSIVE])
            material.emissive[channel] = 1.0f;
        if (mirrors)
            material.base[channel] = self->shine[channel];
    }
    material.metallic = mirrors ? 1.0f : material.metallic;
    material.specular = shines ? 1.0f : 0.0f;
    material.transmission = self->illumination == 6.0f || self->illumination == 7.0f ? 1.0f : 0.0f;
    material.solid = material.clear = material.emits_forward = true;
    material.alpha_mode = material.base[3] < 1.0f || self->files[OPACITY_MAP] ? MESH_BLENDED : MESH_OPAQUE;
    return material;
}

/* Adds the material that was being read, if there is one and all has gone well. */
static bool end_material(reading *self, bool done)
{
    if (self->files[OPACITY_MAP] && !self->files[MESH_MAP_BASE])
        self->material.maps[MESH_MAP_BASE] = self->opacity;
    for (int kind = 0; done && kind < MESH_MAP_COUNT; kind++) {
        const char *opacity = kind == MESH_MAP_BASE ? self->files[OPACITY_MAP] : NULL;
        if (self->files[kind] || opacity)
            done = mesh_add_image(self->model, self->images, self->files[kind], opacity,
                                  &self->material.maps[kind].image, self->error);
    }
    done = done && (!self->model || array_push(&self->model->materials, finished_material(self), self->error));
    for (int kind = 0; kind < COUNT_OF(self->files); kind++)
        free(self->files[kind]);
    return done;
}

bool mesh_mtl_read(const char *path, mesh_model *model, json_t *names, image_shelf *images, plait_error *error)
{
    size_t size;
    char *text = file_read_all(path, MOST_MTL_BYTES, &size, error);
    char *folder = text ? path_folder(path, error) : NULL;
    char *next = folder ? text + byte_order_mark_bytes(text, size) : NULL;
    reading self = {0};
    bool done = folder && (strlen(text) == size || fail(error, "it is not text in UTF-8, as an MTL file is"));
    for (char *line; done && (line = take_line(&next));) {
        const char *key = take_word(&line);
        if (strcasecmp(key, "newmtl") == 0) {
            done = end_material(&self, true);
            self = (reading){model, images, path, folder, error, mesh_plain_material(0.8f)};
            json_object_set_new_nocheck(names, line, json_integer((json_int_t)model->materials.count));
        } else if (self.model) {
            done = read_statement(&self, key, line);
        }
    }
    done = end_material(&self, done);
    free(folder);
    free(text);
    return done || fail_in(error, "%s", path);
}
