#include "formats/gltf.h"

#include "base/json_values.h"

#include <float.h>
#include <stdlib.h>

#define GLB_HEADER_BYTES 20 /* with that of the first chunk */
#define LEAST_DECODED_LIMIT ((size_t)1 << 30)
#define MOST_GROWTH 256
/* Some exporters pad the chunk with NULs, not spaces, and names that come from FBX may hold one. */
#define JSON_FLAGS (JSON_DECODE_INT_AS_REAL | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL)

static const char *const known_extensions[] = {"KHR_mesh_quantization",
                                               "EXT_meshopt_compression",
                                               "KHR_meshopt_compression",
                                               "EXT_mesh_gpu_instancing",
                                               "EXT_texture_webp",
                                               "KHR_texture_transform",
                                               "KHR_materials_unlit",
                                               "KHR_materials_emissive_strength",
                                               GLTF_LIGHTS, /* a scene has its own */
                                               GLTF_SPLATS,
                                               "KHR_gaussian_splatting_compression_spz_2",
                                               NULL};

bool gltf_names_file(const char *path)
{
    return path_ends_with(path, ".gltf") || path_ends_with(path, ".glb");
}

/* Where the JSON is: all of a .gltf, or the first chunk of a .glb. */
static bool find_text(byte_source source, size_t *offset, size_t *size, plait_error *error)
{
    uint8_t header[GLB_HEADER_BYTES] = {0};
    if (!byte_source_read(&source, 0, header, source.size < sizeof header ? source.size : sizeof header, error))
        return false;
    if (memcmp(header, "glTF", 4) != 0) {
        *offset = 0;
        *size = source.size;
        return true;
    }
    *offset = GLB_HEADER_BYTES;
    *size = little_endian(header + 12, 4);
    if (little_endian(header + 8, 4) > source.size || *offset + *size > source.size)
        return fail(error, "the file is cut off at byte %zu" COPY_AGAIN, source.size);
    return little_endian(header + 4, 4) == 2 || fail(error, "it is not glTF 2; export it as that");
}

bool gltf_holds_only_splats(const char *path)
{
    input_file input;
    if (!file_open(path, &input, NULL))
        return false;
    size_t offset = 0;
    size_t size = 0;
    char *text = find_text(bytes_of_file(&input), &offset, &size, NULL) ? allocate_bulk(size + 1, 1, NULL) : NULL;
    bool mentioned =
        text && file_read(&input, offset, text, size, NULL) && memmem(text, size, GLTF_SPLATS, strlen(GLTF_SPLATS));
    json_t *root = mentioned ? parse_json_with(text, size, JSON_FLAGS, NULL) : NULL;
    const json_t *meshes = json_object_get(root, "meshes");
    bool only = json_array_size(meshes) > 0;
    for (size_t mesh = 0; mesh < json_array_size(meshes); mesh++) {
        const json_t *primitives = json_object_get(json_array_get(meshes, mesh), "primitives");
        for (size_t index = 0; index < json_array_size(primitives); index++)
            only &= gltf_extension(json_array_get(primitives, index), GLTF_SPLATS) != NULL;
    }
    json_decref(root);
    free(text);
    file_close(&input);
    return only;
}

static bool check_requirements(const json_t *root, plait_error *error)
{
    const json_t *asset = json_object_get(root, "asset");
    const char *version = json_string_value(json_object_get(asset, "version"));
    const char *least = json_string_value(json_object_get(asset, "minVersion"));
    if (!version || strtol(version, NULL, 10) != 2)
        return fail(error, "it is not glTF 2; export it as that");
    if (least && strcmp(least, "2.0") != 0)
        return fail(error, "it needs glTF %.20s, and plait reads 2.0; export it as that", least);
    const json_t *required = json_object_get(root, "extensionsRequired");
    for (size_t index = 0; index < json_array_size(required); index++) {
        const char *name = json_string_value(json_array_get(required, index));
        if (name && find_word("extension", name, known_extensions, NULL) < 0)
            return fail(error, "it needs the extension %.100s, which plait lacks; export it without that", name);
    }
    return true;
}

bool gltf_open_bytes(const uint8_t *bytes, size_t size, const char *folder, gltf_file *file, plait_error *error)
{
    *file = (gltf_file){.whole = {bytes, size}, .stored_bytes = size, .folder = copy_text(folder, error)};
    size_t offset;
    size_t length;
    if (!file->folder || !find_text(bytes_in_memory(bytes, size), &offset, &length, error))
        return false;
    size_t next = offset + length;
    if (size - next >= 8 && memcmp(bytes + next + 4, "BIN", 4) == 0) {
        file->binary_chunk = (gltf_bytes){bytes + next + 8, little_endian(bytes + next, 4)};
        if (file->binary_chunk.size > size - next - 8)
            return fail(error, "the file is cut off at byte %zu" COPY_AGAIN, size);
    }
    file->root = parse_json_with((const char *)bytes + offset, length, JSON_FLAGS, error);
    return file->root && check_requirements(file->root, error) &&
           array_extend(&file->buffers, json_array_size(json_object_get(file->root, "buffers")), error) &&
           array_extend(&file->views, json_array_size(json_object_get(file->root, "bufferViews")), error);
}

bool gltf_open(const char *path, gltf_file *file, plait_error *error)
{
    *file = (gltf_file){0};
    size_t size = 0;
    uint8_t *bytes = file_read_all(path, SIZE_MAX / 2, &size, error);
    char *folder = bytes ? path_folder(path, error) : NULL;
    bool done = folder && gltf_open_bytes(bytes, size, folder, file, error);
    file->whole.owned = bytes;
    free(folder);
    return done;
}

void gltf_close(gltf_file *file)
{
    for (size_t index = 0; index < file->buffers.count; index++)
        free(file->buffers.items[index].owned);
    for (size_t index = 0; index < file->views.count; index++)
        free(file->views.items[index].owned);
    free(file->buffers.items);
    free(file->views.items);
    free(file->whole.owned);
    free(file->folder);
    json_decref(file->root);
    json_decref(file->seen_buffers);
    json_decref(file->seen_vertices);
    json_decref(file->seen_keys);
}

bool gltf_spend(gltf_file *file, size_t count, size_t item_bytes, plait_error *error)
{
    size_t limit = LEAST_DECODED_LIMIT + MOST_GROWTH * file->stored_bytes;
    if (count > (limit - file->decoded_bytes) / item_bytes)
        return fail(error, "it claims far more data than its %zu bytes can hold" COPY_AGAIN, file->stored_bytes);
    file->decoded_bytes += count * item_bytes;
    return true;
}

static bool is_size(const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0.0 && number < 0x1p40 && number == floor(number);
}

const json_t *gltf_item(const gltf_file *file, const char *list, const json_t *reference, plait_error *error)
{
    const json_t *items = json_object_get(file->root, list);
    const json_t *item = is_size(reference) ? json_array_get(items, gltf_index(reference)) : NULL;
    if (json_is_object(item))
        return item;
    if (json_is_number(reference))
        error_set(error, false, "it refers to %s[%g], which is out of range: the file has %zu", list,
                  json_number_value(reference), json_array_size(items));
    else
        error_set(error, false, "an index into \"%s\" is missing, or is no number", list);
    return NULL;
}

bool gltf_size(const json_t *object, const char *key, size_t *value, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    if (is_size(member))
        *value = gltf_index(member);
    return !member || is_size(member) || fail(error, "\"%s\" must be a whole number from 0 to 2^40", key);
}

bool gltf_numbers(const json_t *object, const char *key, int count, float *values, plait_error *error)
{
    const json_t *member = json_object_get(object, key);
    for (int index = 0; member && index < count; index++) {
        const json_t *item = count == 1 && json_is_number(member) ? member : json_array_get(member, (size_t)index);
        if (!json_is_number(item) || fabs(json_number_value(item)) > FLT_MAX)
            return fail(error, "\"%s\" must be %d finite number%s", key, count, count == 1 ? "" : "s");
        values[index] = (float)json_number_value(item);
    }
    return true;
}

int gltf_choice(const json_t *object, const char *key, const char *const *choices, int absent, plait_error *error)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (!text && absent < 0)
        error_set(error, false, "\"%s\" is missing", key);
    return text ? find_word(key, text, choices, error) : absent;
}

static bool read_buffer(gltf_file *file, size_t index, const char *uri, plait_error *error)
{
    gltf_bytes *buffers = file->buffers.items;
    source_identity identity;
    size_t first = index;
    if (!gltf_identify_uri(file, uri, &identity, error) ||
        !find_first(&file->seen_buffers, &identity, sizeof identity, &first, error))
        return false;
    if (first != index) {
        buffers[index] = (gltf_bytes){buffers[first].bytes, buffers[first].size};
        return true;
    }
    bool done = gltf_read_uri(file, uri, &buffers[index], error);
    file->stored_bytes += buffers[index].size;
    return done;
}

bool gltf_buffer_range(gltf_file *file, const json_t *object, gltf_bytes *range, plait_error *error)
{
    const json_t *reference = json_object_get(object, "buffer");
    const json_t *item = gltf_item(file, "buffers", reference, error);
    size_t offset = 0;
    size_t length = 0;
    if (!item || !gltf_size(object, "byteOffset", &offset, error) || !gltf_size(object, "byteLength", &length, error))
        return false;
    size_t index = gltf_index(reference);
    gltf_bytes *buffer = &file->buffers.items[index];
    const char *uri = json_string_value(json_object_get(item, "uri"));
    if (!buffer->bytes && uri) {
        if (!read_buffer(file, index, uri, error))
            return fail_in(error, "buffer %zu", index);
    } else if (!buffer->bytes && index == 0) {
        *buffer = file->binary_chunk;
    }
    if (!buffer->bytes || offset + length > buffer->size)
        return fail(error, "buffer %zu is cut off: it has %zu bytes, and %zu are needed" COPY_AGAIN, index,
                    buffer->size, offset + length);
    *range = (gltf_bytes){buffer->bytes + offset, length};
    return true;
}

bool gltf_view(gltf_file *file, const json_t *reference, gltf_bytes *view, plait_error *error)
{
    const json_t *item = gltf_item(file, "bufferViews", reference, error);
    if (!item)
        return false;
    gltf_bytes *kept = &file->views.items[gltf_index(reference)];
    const json_t *packed = gltf_extension(item, "EXT_meshopt_compression");
    packed = packed ? packed : gltf_extension(item, "KHR_meshopt_compression");
    if (!kept->bytes &&
        !(packed ? gltf_meshopt_decode(file, packed, kept, error) : gltf_buffer_range(file, item, kept, error)))
        return fail_in(error, "buffer view %zu", gltf_index(reference));
    *view = (gltf_bytes){kept->bytes, kept->size};
    return true;
}
