/* KHR_gaussian_splatting, plain or as an embedded spz. Each node's transform is applied to its splats. */
#include "base/geometry.h"
#include "base/vector.h"
#include "formats/gltf.h"
#include "formats/splat_batch.h"
#include "formats/splat_readers.h"

#include <cglm/cglm.h>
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

/* The real harmonics, with the signs that splats use. */
static void harmonic_basis(vector3 at, double basis[SPLAT_MAX_TERMS])
{
    double x = at.x;
    double y = at.y;
    double z = at.z;
    const double terms[SPLAT_MAX_TERMS] = {0.28209479,
                                           -0.48860251 * y,
                                           0.48860251 * z,
                                           -0.48860251 * x,
                                           1.09254843 * x * y,
                                           -1.09254843 * y * z,
                                           0.31539157 * (3 * z * z - 1),
                                           -1.09254843 * x * z,
                                           0.54627422 * (x * x - y * y),
                                           -0.59004359 * y * (3 * x * x - y * y),
                                           2.89061144 * x * y * z,
                                           -0.45704580 * y * (5 * z * z - 1),
                                           0.37317633 * z * (5 * z * z - 3),
                                           -0.45704580 * x * (5 * z * z - 1),
                                           1.44530572 * z * (x * x - y * y),
                                           -0.59004359 * x * (x * x - 3 * y * y)};
    memcpy(basis, terms, sizeof terms);
}

/* Projects each turned harmonic onto the others, by a Gauss rule that is exact for their products. */
static void harmonic_rotation(const mesh_matrix *turn, double mixing[SPLAT_MAX_TERMS][SPLAT_MAX_TERMS])
{
    static const float heights[] = {-0.86113631f, -0.33998104f, 0.33998104f, 0.86113631f};
    static const double weights[] = {0.34785485, 0.65214515, 0.65214515, 0.34785485};
    for (int point = 0; point < 32; point++) {
        float height = heights[point % 4];
        float angle = (float)(point >> 2) * (float)M_PI_4;
        float radius = sqrtf(1.0f - height * height);
        vector3 direction = {radius * cosf(angle), radius * sinf(angle), height};
        double before[SPLAT_MAX_TERMS];
        double after[SPLAT_MAX_TERMS];
        harmonic_basis(direction, before);
        harmonic_basis(vector_turn(turn->rows, direction), after);
        for (int to = 0; to < SPLAT_MAX_TERMS; to++)
            for (int from = 0; from < SPLAT_MAX_TERMS; from++)
                mixing[to][from] += weights[point % 4] * M_PI_4 * after[to] * before[from];
    }
}

static bool move_cloud(splat_cloud *cloud, const mesh_matrix *matrix, plait_error *error)
{
    float determinant = affine_determinant(matrix->rows);
    float scale = cbrtf(fabsf(determinant));
    mesh_matrix turn = {0};
    mat3 proper;
    bool turned = false;
    for (int index = 0; index < 9; index++) {
        int row = index / 3;
        int column = index % 3;
        float product = vector_dot(vector_load(matrix->rows[row]), vector_load(matrix->rows[column])) / (scale * scale);
        if (!(fabsf(product - (float)(row == column)) < 1e-2f))
            return fail(
                error, "it stretches its splats unevenly; apply that before exporting, or use the element's \"scale\"");
        turn.rows[row][column] = matrix->rows[row][column] / scale;
        /* A Gaussian is its own image through its centre, so a mirroring is a rotation to it. */
        proper[column][row] = copysignf(1.0f, determinant) * turn.rows[row][column];
        turned |= turn.rows[row][column] != (float)(row == column);
    }
    versor rotation;
    glm_mat3_quat(proper, rotation);
    double mixing[SPLAT_MAX_TERMS][SPLAT_MAX_TERMS] = {0};
    harmonic_rotation(&turn, mixing);
    int terms = splat_term_count(cloud->degree);
    for (size_t index = 0; index < cloud->count; index++) {
        splat *item = &cloud->splats[index];
        vector_store(vector_move(matrix->rows, vector_load(item->position)), item->position);
        vector_store(vector_scale(vector_load(item->scale), scale), item->scale);
        if (!isfinite(item->position[0] + item->position[1] + item->position[2] +
                      vector_length(vector_load(item->scale))))
            return fail(error, "it moves a splat out of the range of floats");
        if (!turned)
            continue;
        versor result;
        glm_quat_mul(rotation, (versor){item->rotation[1], item->rotation[2], item->rotation[3], item->rotation[0]},
                     result);
        for (int part = 0; part < 4; part++)
            item->rotation[(part + 1) % 4] = result[part];
        uint16_t *halves = cloud->harmonics + index * (size_t)terms * 3;
        float before[3 * SPLAT_MAX_TERMS] = {0};
        for (int value = 0; value < 3 * terms; value++)
            before[value] = plait_from_half(halves[value]);
        for (int value = 3; value < 3 * terms; value++) {
            int band = 1 + (value >= 12) + (value >= 27);
            double sum = 0.0;
            for (int from = band * band; from < splat_term_count(band); from++)
                sum += mixing[value / 3][from] * before[3 * from + value % 3];
            halves[value] = (uint16_t)plait_to_half(plait_clamp((float)sum, -PLAIT_HALF_MAX, PLAIT_HALF_MAX));
        }
    }
    return true;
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
        degree = max_int(degree, pieces[index].degree);
    }
    if (!splat_cloud_begin(cloud, total, degree, error))
        return false;
    size_t width = 3 * (size_t)splat_term_count(degree);
    size_t next = 0;
    for (const splat_cloud *piece = pieces; piece < pieces + count; piece++) {
        size_t own_width = 3 * (size_t)splat_term_count(piece->degree);
        cloud->dropped += piece->dropped;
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
                       move_cloud(&pieces.items[pieces.count - 1], &matrices[node], error);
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
