#include "base/parallel_try.h"
#include "formats/gltf.h"
#include "formats/mesh_readers.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NEAREST = 9728,
    CLAMP_TO_EDGE = 33071,
    MIRRORED_REPEAT = 33648,
};

static bool read_sampler(const gltf_file *file, const json_t *reference, mesh_map *map, plait_error *error)
{
    const json_t *sampler = reference ? gltf_item(file, "samplers", reference, error) : NULL;
    for (int axis = 0; axis < 2; axis++) {
        double wrap = json_number_value(json_object_get(sampler, axis ? "wrapT" : "wrapS"));
        map->wrap[axis] = wrap == CLAMP_TO_EDGE ? MESH_CLAMP : wrap == MIRRORED_REPEAT ? MESH_MIRROR : MESH_REPEAT;
    }
    map->nearest = json_number_value(json_object_get(sampler, "magFilter")) == NEAREST;
    return sampler || !reference;
}

static bool read_map(const gltf_file *file, const json_t *object, mesh_model *model, mesh_map *map, plait_error *error)
{
    const json_t *texture = gltf_item(file, "textures", json_object_get(object, "index"), error);
    if (!texture || !read_sampler(file, json_object_get(texture, "sampler"), map, error))
        return false;
    const json_t *source = json_object_get(gltf_extension(texture, "EXT_texture_webp"), "source");
    source = source ? source : json_object_get(texture, "source");
    if (!source && gltf_extension(texture, "KHR_texture_basisu"))
        return fail(error, "it needs the extension KHR_texture_basisu, which plait lacks; export it without that");
    /* That is allowed, for an application that supplies the image itself. */
    if (!source) {
        snprintf(model->note, sizeof model->note, "its texture %zu has no image, so it is drawn without that",
                 gltf_index(json_object_get(object, "index")));
        return true;
    }
    const json_t *transform = gltf_extension(object, "KHR_texture_transform");
    float offset[2] = {0.0f, 0.0f};
    float scale[2] = {1.0f, 1.0f};
    float angle = 0.0f;
    size_t set = 0;
    if (!gltf_item(file, "images", source, error) || !gltf_size(object, "texCoord", &set, error) ||
        !gltf_size(transform, "texCoord", &set, error) || !gltf_numbers(transform, "offset", 2, offset, error) ||
        !gltf_numbers(transform, "scale", 2, scale, error) || !gltf_numbers(transform, "rotation", 1, &angle, error))
        return false;
    if (set > 1)
        return fail(error, "it uses TEXCOORD_%zu, and plait reads sets 0 and 1", set);
    map->image = (int)gltf_index(source);
    map->uv_set = (int)set;
    const float rows[2][3] = {{cosf(angle) * scale[0], sinf(angle) * scale[1], offset[0]},
                              {-sinf(angle) * scale[0], cosf(angle) * scale[1], offset[1]}};
    memcpy(map->transform, rows, sizeof rows);
    return true;
}

static bool read_material(const gltf_file *file, const json_t *object, mesh_model *model, mesh_material *material,
                          plait_error *error)
{
    static const char *const modes[] = {"OPAQUE", "MASK", "BLEND", NULL};
    const json_t *metal = json_object_get(object, "pbrMetallicRoughness");
    const json_t *maps[MESH_MAP_COUNT] = {
        json_object_get(metal, "baseColorTexture"), json_object_get(object, "emissiveTexture"),
        json_object_get(metal, "metallicRoughnessTexture"), json_object_get(object, "occlusionTexture"),
        json_object_get(object, "normalTexture")};
    float strength = 1.0f;
    float thickness = 0.0f;
    const struct {
        const json_t *object;
        const char *key;
        int count;
        float *values;
    } factors[] = {
        {metal, "baseColorFactor", 4, material->base},
        {metal, "metallicFactor", 1, &material->metallic},
        {metal, "roughnessFactor", 1, &material->roughness},
        {object, "emissiveFactor", 3, material->emissive},
        {object, "alphaCutoff", 1, &material->alpha_cutoff},
        {maps[MESH_MAP_NORMAL], "scale", 1, &material->normal_scale},
        {maps[MESH_MAP_OCCLUSION], "strength", 1, &material->occlusion_strength},
        {gltf_extension(object, "KHR_materials_emissive_strength"), "emissiveStrength", 1, &strength},
        {gltf_extension(object, "KHR_materials_transmission"), "transmissionFactor", 1, &material->transmission},
        {gltf_extension(object, "KHR_materials_ior"), "ior", 1, &material->refraction},
        {gltf_extension(object, "KHR_materials_volume"), "thicknessFactor", 1, &thickness},
    };
    for (int index = 0; index < COUNT_OF(factors); index++)
        if (!gltf_numbers(factors[index].object, factors[index].key, factors[index].count, factors[index].values,
                          error))
            return false;
    material->double_sided = json_is_true(json_object_get(object, "doubleSided"));
    material->solid = thickness > 0.0f;
    material->unlit = gltf_extension(object, "KHR_materials_unlit") != NULL;
    for (int channel = 0; channel < 3; channel++)
        material->emissive[channel] *= strength;
    for (int kind = 0; kind < (material->unlit ? MESH_MAP_BASE + 1 : MESH_MAP_COUNT); kind++)
        if (maps[kind] && !read_map(file, maps[kind], model, &material->maps[kind], error))
            return false;
    int mode = gltf_choice(object, "alphaMode", modes, MESH_OPAQUE, error);
    material->alpha_mode = (mesh_alpha_mode)mode;
    return mode >= 0;
}

typedef struct image_source {
    gltf_bytes view;
    const char *uri;
} image_source;

typedef struct image_work {
    const gltf_file *file;
    const image_source *sources;
    mesh_image *images;
    image_excess excess;
} image_work;

static bool decode_image(void *context, int index, plait_error *error)
{
    image_work *work = context;
    const char *uri = work->sources[index].uri;
    gltf_bytes data = work->sources[index].view;
    if (!uri && !data.bytes)
        return true;
    bool done = !uri || gltf_read_uri(work->file, uri, &data, error);
    if (done && !mesh_image_decode(data.bytes, data.size, &work->excess, &work->images[index], error))
        done = uri ? fail_in(error, "%.100s", uri) : false;
    free(data.owned);
    return done || fail_in(error, "image %d", index);
}

/* Changes `index` to that of the first image with the same bytes. */
static bool locate_image(gltf_file *file, image_source *sources, json_t **seen, int *index, plait_error *error)
{
    size_t first = (size_t)*index;
    const json_t *image = json_array_get(json_object_get(file->root, "images"), first);
    image_source source = {.uri = json_string_value(json_object_get(image, "uri"))};
    if (!source.uri && !gltf_view(file, json_object_get(image, "bufferView"), &source.view, error))
        return false;
    source_identity identity = identify_memory(source.view.bytes);
    if ((source.uri && !gltf_identify_uri(file, source.uri, &identity, error)) ||
        !find_first(seen, &identity, sizeof identity, &first, error))
        return false;
    sources[first] = source;
    *index = (int)first;
    return true;
}

/* Images that no material uses stay empty, and so do those that repeat another. */
static bool read_images(gltf_file *file, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    size_t count = json_array_size(json_object_get(file->root, "images"));
    image_source *sources = allocate(count + 1, sizeof *sources, error);
    json_t *seen = NULL;
    bool done = sources && array_extend(&model->images, count, error);
    for (size_t slot = 0; done && slot < model->materials.count * MESH_MAP_COUNT; slot++) {
        int *index = &model->materials.items[slot / MESH_MAP_COUNT].maps[slot % MESH_MAP_COUNT].image;
        done = *index == MESH_NONE || locate_image(file, sources, &seen, index, error) ||
               fail_in(error, "image %d", *index);
    }
    json_decref(seen);
    image_work work = {file, sources, model->images.items};
    done = done && parallel_try(threads, (int)model->images.count, decode_image, &work, error);
    free(sources);
    return done;
}

bool gltf_read_materials(gltf_file *file, const plait_threads *threads, mesh_model *model, plait_error *error)
{
    const json_t *materials = json_object_get(file->root, "materials");
    for (size_t index = 0; index <= json_array_size(materials); index++) {
        mesh_material material = mesh_default_material();
        if (!read_material(file, json_array_get(materials, index), model, &material, error))
            return fail_in(error, "material %zu", index);
        if (!array_push(&model->materials, material, error))
            return false;
    }
    return read_images(file, threads, model, error);
}
