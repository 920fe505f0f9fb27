/* KHR_gaussian_splatting, plain or as an embedded spz. Each node's transform is applied to its splats. */
#include "base/geometry.h"
#include "formats/gltf.h"
#include "formats/splat_batch.h"
#include "formats/splat_move.h"
#include "formats/splat_readers.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    POSITION,
    ROTATION,
    SCALE,
    OPACITY,
    HARMONICS,
    ATTRIBUTE_COUNT = HARMONICS + SPLAT_MAX_TERMS,
};

static bool decode_attributes(const void *source, splat_batch *batch, plait_error *error)
{
    (void)error;
    const gltf_values *values = source;
    for (int index = 0; index < batch->count; index++) {
        size_t item = batch->first + (size_t)index;
        splat *result = &batch->splats[index];
        memcpy(result->position, values[POSITION].floats + 3 * item, sizeof result->position);
        memcpy(result->scale, values[SCALE].floats + 3 * item, sizeof result->scale);
        for (size_t part = 0; part < 4; part++)
            result->rotation[(part + 1) % 4] = values[ROTATION].floats[4 * item + part];
        result->opacity = values[OPACITY].floats[item];
        for (int term = 0; term < batch->terms; term++)
            memcpy(splat_batch_harmonics(batch, index) + 3 * term, values[HARMONICS + term].floats + 3 * item,
                   3 * sizeof(float));
    }
    return true;
}

static bool read_plain(gltf_file *file, const json_t *attributes, const plait_threads *threads, splat_cloud *cloud,
                       plait_error *error)
{
    static const char *const names[] = {"POSITION", GLTF_SPLATS ":ROTATION", GLTF_SPLATS ":SCALE",
                                        GLTF_SPLATS ":OPACITY"};
    gltf_values values[ATTRIBUTE_COUNT] = {0};
    int degree = 0;
    bool done = true;
    for (int index = 0; done && index < ATTRIBUTE_COUNT; index++) {
        int term = max_int(index - HARMONICS, 0);
        int band = (int)sqrtf((float)term);
        char harmonic[80];
        snprintf(harmonic, sizeof harmonic, GLTF_SPLATS ":SH_DEGREE_%d_COEF_%d", band, term - band * band);
        const char *name = index < HARMONICS ? names[index] : harmonic;
        const json_t *reference = json_object_get(attributes, name);
        if (!reference && band > degree)
            break;
        degree = band;
        gltf_wanted wanted = {index == ROTATION  ? 4
                              : index == OPACITY ? 1
                                                 : 3,
                              index ? values[0].count : GLTF_ANY_COUNT, .non_finite = true};
        done = reference
                   ? gltf_read_accessor(file, reference, wanted, &values[index], error)
                   : fail(error, "its splats lack %s; if it follows a draft of the extension, export it again", name);
    }
    done = done && splat_decode_all(cloud, values[0].count, degree, decode_attributes, values, threads, error);
    for (int index = 0; index < ATTRIBUTE_COUNT; index++)
        free(values[index].floats);
    return done;
}

static bool read_primitive(gltf_file *file, const json_t *primitive, const plait_threads *threads, splat_cloud *cloud,
                           plait_error *error)
{
    const json_t *extension = gltf_extension(primitive, GLTF_SPLATS);
    const json_t *packed = gltf_extension(extension, "KHR_gaussian_splatting_compression_spz_2");
    if (gltf_choice(extension, "kernel", (const char *[]){"ellipse", NULL}, 0, error) < 0 ||
        gltf_choice(extension, "colorSpace", (const char *[]){"srgb_rec709_display", "BT.709-sRGB", NULL}, 0, error) <
            0)
        return false;
    gltf_bytes view;
    if (packed)
        return gltf_view(file, json_object_get(packed, "bufferView"), &view, error) &&
               splat_spz_read(view.bytes, view.size, threads, cloud, error);
    return read_plain(file, json_object_get(primitive, "attributes"), threads, cloud, error);
}

static bool join_clouds(splat_cloud *pieces, size_t count, splat_cloud *cloud, plait_error *error)
{
    if (count == 1) {
        *cloud = pieces[0];
        pieces[0] = (splat_cloud){0};
        return true;
    }
    size_t total = 0;
    int degree = 0;
    for (size_t index = 0; index < count; index++) {
        total += pieces[index].count;
        degree = max_int(degree, pieces[index].file_degree);
    }
    if (!splat_cloud_begin(cloud, total, degree, error))
        return false;
    size_t width = 3 * (size_t)splat_term_count(cloud->degree);
    size_t next = 0;
    for (const splat_cloud *piece = pieces; piece < pieces + count; piece++) {
        size_t own_width = 3 * (size_t)splat_term_count(piece->degree);
        cloud->dropped += piece->dropped;
        cloud->antialias_variance = plait_max(piece->antialias_variance, cloud->antialias_variance);
        for (size_t index = 0; index < piece->count; index++, next++) {
            cloud->splats[next] = piece->splats[index];
            memset(cloud->harmonics + next * width, 0, width * sizeof(uint16_t));
            memcpy(cloud->harmonics + next * width, piece->harmonics + index * own_width, own_width * sizeof(uint16_t));
        }
    }
    return true;
}

bool splat_gltf_read(const char *path, const plait_threads *threads, splat_cloud *cloud, plait_error *error)
{
    gltf_file file;
    mesh_model tree = {0};
    ARRAY(splat_cloud) pieces = {0};
    bool *shown = gltf_open(path, &file, error) && gltf_read_nodes(&file, &tree, error)
                      ? gltf_shown_nodes(&file, &tree, error)
                      : NULL;
    mesh_matrix *matrices = shown ? allocate(tree.nodes.count + 1, sizeof *matrices, error) : NULL;
    bool done = matrices != NULL;
    if (done)
        mesh_place_nodes(&tree, NULL, matrices);
    for (size_t node = 0; done && node < tree.nodes.count; node++) {
        const json_t *object = json_array_get(json_object_get(file.root, "nodes"), node);
        const json_t *reference = json_object_get(object, "mesh");
        if (!shown[node] || !reference)
            continue;
        const json_t *mesh = gltf_item(&file, "meshes", reference, error);
        const json_t *primitives = json_object_get(mesh, "primitives");
        done = mesh != NULL;
        for (size_t index = 0; done && index < json_array_size(primitives); index++)
            if (gltf_extension(json_array_get(primitives, index), GLTF_SPLATS))
                done = (!gltf_extension(object, "EXT_mesh_gpu_instancing") ||
                        fail(error, "it has instances of splats; give each a node of its own")) &&
                       array_push(&pieces, (splat_cloud){0}, error) &&
                       read_primitive(&file, json_array_get(primitives, index), threads,
                                      &pieces.items[pieces.count - 1], error) &&
                       gltf_spend(&file, pieces.items[pieces.count - 1].count, sizeof(splat), error) &&
                       splat_cloud_move(&pieces.items[pieces.count - 1], &matrices[node], error);
        done = done || fail_in(error, "node %zu", node);
    }
    done = done && (pieces.count > 0 || fail(error, "its scene has no splats")) &&
           join_clouds(pieces.items, pieces.count, cloud, error);
    cloud->up = PLAIT_UP_PLUS_Y;
    for (size_t index = 0; index < pieces.count; index++)
        splat_cloud_free(&pieces.items[index]);
    free(pieces.items);
    free(matrices);
    free(shown);
    mesh_model_free(&tree);
    gltf_close(&file);
    return done;
}
