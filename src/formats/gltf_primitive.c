/* One glTF primitive becomes triangles. A point becomes a small tetrahedron, and a line the ribbons between two of
 * those, so that renderers need know nothing else. */
#include "base/geometry.h"
#include "formats/gltf.h"
#include "formats/mesh_readers.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    POINTS,
    LINES,
    LINE_LOOP,
    LINE_STRIP,
    TRIANGLES,
    TRIANGLE_STRIP,
    TRIANGLE_FAN,
};

#define STROKE_CORNERS 4

typedef struct reading {
    gltf_file *file;
    mesh_model *model;
    mesh_primitive primitive;
    size_t count;  /* of the file's vertices */
    size_t copies; /* of each in the model */
    bool shares;   /* an earlier primitive's vertices */
    plait_error *error;
} reading;

/* `values` stays empty if there is no such attribute. */
static bool read_attribute(reading *self, const json_t *attributes, const char *name, gltf_wanted wanted,
                           gltf_values *values)
{
    const json_t *reference = json_object_get(attributes, name);
    *values = (gltf_values){0};
    wanted.count = self->count;
    return !reference || gltf_read_accessor(self->file, reference, wanted, values, self->error) ||
           fail_in(self->error, "%s", name);
}

/* Among the file's vertices. */
static size_t source_of(const reading *self, size_t vertex)
{
    return self->copies == 1 ? vertex : vertex / STROKE_CORNERS;
}

static const float *floats_of(const reading *self, const gltf_values *values, size_t vertex)
{
    return values->floats + source_of(self, vertex) * (size_t)values->width;
}

/* A tetrahedron's half width, over the primitive's longest side. Many points should nearly touch, but many lines are
 * usually the edges of a CAD model, which they must not hide. */
static float stroke_share(size_t mode, size_t count)
{
    float spacing = 1.0f / sqrtf((float)count + 1.0f);
    return mode == POINTS ? plait_min(0.25f * spacing, 0.01f) : plait_max(0.01f * spacing, 1e-4f);
}

static bool read_positions(reading *self, const json_t *attributes, size_t mode)
{
    static const float corners[4][3] = {{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}};
    gltf_values values;
    if (!read_attribute(self, attributes, "POSITION", (gltf_wanted){3}, &values))
        return false;
    self->count = values.count;
    self->primitive.first_vertex = self->model->vertices.count;
    self->primitive.vertex_count = values.count * self->copies;
    plait_box box = box_empty();
    for (size_t index = 0; self->copies > 1 && index < values.count; index++)
        box_include(&box, values.floats + 3 * index);
    float share = stroke_share(mode, values.count);
    float radius = 0.0f;
    for (int axis = 0; axis < 3; axis++)
        radius = plait_max(share * box.max[axis] - share * box.min[axis], radius);
    bool done = gltf_spend(self->file, self->primitive.vertex_count, sizeof(mesh_vertex), self->error) &&
                mesh_add_vertices(self->model, self->primitive.vertex_count, self->error);
    for (size_t index = 0; done && index < self->primitive.vertex_count; index++)
        for (int axis = 0; axis < 3; axis++)
            self->model->positions.items[self->primitive.first_vertex + index].xyz[axis] =
                floats_of(self, &values, index)[axis] + radius * corners[index % 4][axis];
    free(values.floats);
    return done;
}

static float finite_or_zero(float value)
{
    return isfinite(value) ? value : 0.0f;
}

/* Exporters leave NaN in the normals and tangents of degenerate triangles, which is no reason to refuse a file. */
static bool read_surface(reading *self, const json_t *attributes)
{
    static const struct {
        const char *name;
        int width;
        unsigned flag;
    } kinds[] = {{"TEXCOORD_0", 2, 0},
                 {"TEXCOORD_1", 2, 0},
                 {"NORMAL", 3, MESH_HAS_NORMALS},
                 {"TANGENT", 4, MESH_HAS_TANGENTS},
                 {"COLOR_0", 4, MESH_HAS_COLORS}};
    for (int kind = 0; kind < COUNT_OF(kinds); kind++) {
        unsigned flag = kinds[kind].flag;
        gltf_wanted wanted = {kinds[kind].width, .one_fewer = flag == MESH_HAS_COLORS, .non_finite = true};
        gltf_values values;
        if (flag == MESH_HAS_TANGENTS && !(self->primitive.attributes & MESH_HAS_NORMALS))
            continue;
        if (!read_attribute(self, attributes, kinds[kind].name, wanted, &values))
            return false;
        self->primitive.attributes |= values.floats ? flag : 0;
        for (size_t index = 0; values.floats && index < self->primitive.vertex_count; index++) {
            mesh_vertex *vertex = &self->model->vertices.items[self->primitive.first_vertex + index];
            const float *given = floats_of(self, &values, index);
            for (int part = 0; flag == MESH_HAS_COLORS && part < min_int(values.width, 4); part++)
                vertex->color[part] = mesh_color_word(given[part]);
            for (int part = 0; flag == MESH_HAS_TANGENTS && part < 4; part++)
                vertex->tangent[part] = (int8_t)rintf(127.0f * plait_clamp(finite_or_zero(given[part]), -1.0f, 1.0f));
            for (int part = 0; flag == MESH_HAS_NORMALS && part < 3; part++)
                vertex->normal[part] = finite_or_zero(given[part]);
            for (int part = 0; !flag && part < 2; part++)
                vertex->uv[kind][part] = finite_or_zero(given[part]);
        }
        free(values.floats);
    }
    return true;
}

static bool read_influence_set(reading *self, const json_t *attributes, const char *joints_name,
                               const char *weights_name)
{
    mesh_model *model = self->model;
    size_t first = model->influences.count;
    gltf_values joints;
    gltf_values weights = {0};
    bool done =
        read_attribute(self, attributes, joints_name, (gltf_wanted){4, .integers = true}, &joints) &&
        read_attribute(self, attributes, weights_name, (gltf_wanted){4}, &weights) &&
        ((joints.integers && weights.floats) || fail(self->error, "it has %s without %s", joints_name, weights_name)) &&
        array_extend(&model->influences, first + self->primitive.vertex_count, self->error);
    for (size_t slot = 0; done && slot < 4 * self->primitive.vertex_count; slot++) {
        float weight = plait_max(floats_of(self, &weights, slot / 4)[slot % 4], 0.0f);
        uint32_t joint = weight > 0.0f ? joints.integers[source_of(self, slot / 4) * 4 + slot % 4] : 0;
        done = joint <= UINT16_MAX || fail(self->error, "joint %u is out of range", joint);
        model->influences.items[first + slot / 4].weights[slot % 4] = weight;
        model->influences.items[first + slot / 4].joints[slot % 4] = (uint16_t)joint;
        self->primitive.joint_count = max_int(self->primitive.joint_count, (uint16_t)joint + 1);
    }
    free(joints.integers);
    free(weights.floats);
    return done;
}

static bool read_influences(reading *self, const json_t *attributes)
{
    mesh_primitive *primitive = &self->primitive;
    primitive->first_influence = self->model->influences.count;
    for (;; primitive->influence_sets++) {
        char joints[32];
        char weights[32];
        snprintf(joints, sizeof joints, "JOINTS_%d", primitive->influence_sets);
        snprintf(weights, sizeof weights, "WEIGHTS_%d", primitive->influence_sets);
        if (!json_object_get(attributes, joints))
            break;
        if (!read_influence_set(self, attributes, joints, weights))
            return false;
    }
    for (size_t index = 0; primitive->influence_sets && index < primitive->vertex_count; index++) {
        mesh_influence *first = self->model->influences.items + primitive->first_influence + index;
        double sum = 0.0;
        for (int slot = 0; slot < 4 * primitive->influence_sets; slot++)
            sum += first[(size_t)(slot / 4) * primitive->vertex_count].weights[slot % 4];
        if (sum == 0.0)
            sum = first->weights[0] = 1.0f;
        for (int slot = 0; slot < 4 * primitive->influence_sets; slot++)
            first[(size_t)(slot / 4) * primitive->vertex_count].weights[slot % 4] /= sum;
    }
    return true;
}

static bool read_targets(reading *self, const json_t *targets)
{
    mesh_model *model = self->model;
    size_t count = self->primitive.vertex_count;
    self->primitive.first_delta = model->deltas.count;
    self->primitive.target_count = (int)json_array_size(targets);
    for (size_t target = 0; target < json_array_size(targets); target++) {
        size_t first = model->deltas.count;
        if (!gltf_spend(self->file, count, sizeof(mesh_delta), self->error) ||
            !array_extend(&model->deltas, first + count, self->error))
            return false;
        for (int normals = 0; normals < 2; normals++) {
            gltf_values values;
            if (!read_attribute(self, json_array_get(targets, target), normals ? "NORMAL" : "POSITION",
                                (gltf_wanted){3}, &values))
                return fail_in(self->error, "morph target %zu", target);
            for (size_t index = 0; values.floats && index < count; index++) {
                mesh_delta *delta = &model->deltas.items[first + index];
                memcpy(normals ? delta->normal : delta->position, floats_of(self, &values, index), 3 * sizeof(float));
            }
            free(values.floats);
        }
    }
    return true;
}

static size_t shape_count(size_t mode, size_t count)
{
    const size_t shared[] = {0, 0, 0, 1, 0, 2, 2};
    return mode == LINES ? count / 2 : mode == TRIANGLES ? count / 3 : count > shared[mode] ? count - shared[mode] : 0;
}

static void write_shape(size_t mode, size_t shape, const gltf_values *list, uint32_t *out)
{
    /* Corners 0 to 3 are the first tetrahedron's, and 4 to 7 the second's. */
    static const uint8_t point[] = {0, 1, 2, 0, 3, 1, 0, 2, 3, 1, 3, 2};
    static const uint8_t line[] = {0, 1, 5, 0, 5, 4, 1, 2, 6, 1, 6, 5, 2, 3, 7, 2, 7, 6};
    size_t first = mode == LINES ? 2 * shape : mode == TRIANGLES ? 3 * shape : shape;
    bool odd = mode == TRIANGLE_STRIP && shape % 2;
    size_t places[3] = {mode == TRIANGLE_FAN ? 0 : first, first + 1 + odd, first + 2 - odd};
    uint32_t corners[3];
    for (int corner = 0; corner < 3; corner++) {
        size_t place = places[corner] < list->count ? places[corner] : 0;
        corners[corner] = list->integers ? list->integers[place] : (uint32_t)place;
    }
    if (mode >= TRIANGLES)
        memcpy(out, corners, sizeof corners);
    for (int index = 0; mode == POINTS && index < COUNT_OF(point); index++)
        out[index] = 4 * corners[0] + point[index];
    for (int index = 0; mode > POINTS && mode < TRIANGLES && index < COUNT_OF(line); index++)
        out[index] = 4 * corners[line[index] / 4] + line[index] % 4;
}

static bool read_triangles(reading *self, const json_t *reference, size_t mode)
{
    gltf_values list = {.count = self->count};
    if (reference &&
        !gltf_read_accessor(self->file, reference, (gltf_wanted){1, GLTF_ANY_COUNT, true}, &list, self->error))
        return fail_in(self->error, "indices");
    bool done = true;
    for (size_t index = 0; done && reference && index < list.count; index++)
        done = list.integers[index] < self->count ||
               fail(self->error, "index %u is out of range: there are %zu vertices", list.integers[index], self->count);
    size_t shapes = shape_count(mode, list.count);
    size_t each = mode == POINTS ? 4 : mode < TRIANGLES ? 6 : 1;
    size_t first = self->primitive.first_index = self->model->indices.count;
    self->primitive.triangle_count = shapes * each;
    done = done && mesh_check_triangles(first / 3 + shapes * each, self->error) &&
           gltf_spend(self->file, 3 * each * shapes, sizeof(uint32_t), self->error) &&
           array_resize(&self->model->indices, first + 3 * each * shapes, self->error);
    if (done && mode == TRIANGLES && reference && shapes > 0)
        memcpy(self->model->indices.items + first, list.integers, 3 * shapes * sizeof(uint32_t));
    else
        for (size_t shape = 0; done && shape < shapes; shape++)
            write_shape(mode, shape, &list, self->model->indices.items + first + 3 * each * shape);
    free(list.integers);
    return done;
}

/* Exporters often give many primitives one set of vertices. */
static bool read_vertices(reading *self, const json_t *attributes, const json_t *targets, size_t mode)
{
    size_t first = self->model->primitives.count;
    json_t *parts = json_pack("[OO?i]", attributes, targets, mode < TRIANGLES ? mode == POINTS : -1);
    char *key = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
    bool done = key ? find_first(&self->file->seen_vertices, key, strlen(key), &first, self->error)
                    : fail(self->error, "out of memory");
    json_decref(parts);
    free(key);
    self->shares = first < self->model->primitives.count;
    if (self->shares) {
        self->primitive = self->model->primitives.items[first];
        self->count = self->primitive.vertex_count / self->copies;
        return true;
    }
    return done && read_positions(self, attributes, mode) && read_surface(self, attributes) &&
           read_influences(self, attributes) && read_targets(self, targets);
}

static void copy_vertex(mesh_model *model, const mesh_primitive *from, size_t old, const mesh_primitive *to, size_t new)
{
    model->positions.items[to->first_vertex + new] = model->positions.items[from->first_vertex + old];
    model->vertices.items[to->first_vertex + new] = model->vertices.items[from->first_vertex + old];
    for (size_t set = 0; set < (size_t)to->influence_sets; set++)
        model->influences.items[to->first_influence + set * to->vertex_count + new] =
            model->influences.items[from->first_influence + set * from->vertex_count + old];
    for (size_t target = 0; target < (size_t)to->target_count; target++)
        model->deltas.items[to->first_delta + target * to->vertex_count + new] =
            model->deltas.items[from->first_delta + target * from->vertex_count + old];
}

/* Renderers go through all of a primitive's vertices, so one that uses a few of a shared set gets a copy of those. */
static bool keep_used_vertices(reading *self)
{
    mesh_model *model = self->model;
    const mesh_primitive whole = self->primitive;
    mesh_primitive *own = &self->primitive;
    size_t count = 3 * whole.triangle_count;
    if (!self->shares || count >= whole.vertex_count)
        return true;
    size_t vertex_bytes = sizeof(mesh_vertex) + (size_t)whole.influence_sets * sizeof(mesh_influence) +
                          (size_t)whole.target_count * sizeof(mesh_delta);
    uint32_t *before = allocate(count, sizeof *before, self->error);
    for (size_t index = 0; before && index < count; index++)
        before[index] = model->indices.items[whole.first_index + index];
    model->indices.count = whole.first_index;
    own->first_influence = model->influences.count;
    own->first_delta = model->deltas.count;
    const uint32_t *after = before ? polygon_weld_corners(model, own, before, sizeof *before, self->error) : NULL;
    bool done =
        after && gltf_spend(self->file, own->vertex_count, vertex_bytes, self->error) &&
        array_resize(&model->influences, own->first_influence + (size_t)own->influence_sets * own->vertex_count,
                     self->error) &&
        array_resize(&model->deltas, own->first_delta + (size_t)own->target_count * own->vertex_count, self->error);
    for (size_t index = 0; done && index < count; index++)
        copy_vertex(model, &whole, before[index], own, after[index]);
    free(before);
    return done;
}

bool gltf_read_primitive(gltf_file *file, const json_t *object, mesh_model *model, plait_error *error)
{
    const json_t *attributes = json_object_get(object, "attributes");
    const json_t *material = json_object_get(object, "material");
    size_t mode = TRIANGLES;
    if (!gltf_size(object, "mode", &mode, error) || (material && !gltf_item(file, "materials", material, error)))
        return false;
    if (mode > TRIANGLE_FAN)
        return fail(error, "its mode, %zu, is unknown", mode);
    if (gltf_extension(object, "KHR_draco_mesh_compression") &&
        !json_object_get(gltf_item(file, "accessors", json_object_get(attributes, "POSITION"), NULL), "bufferView"))
        return fail(error,
                    "it needs the extension KHR_draco_mesh_compression, which plait lacks; export it without that");
    reading self = {file, model, .count = GLTF_ANY_COUNT, .copies = mode < TRIANGLES ? STROKE_CORNERS : 1,
                    .error = error};
    if (!read_vertices(&self, attributes, json_object_get(object, "targets"), mode))
        return false;
    self.primitive.material =
        (int)(material ? gltf_index(material) : json_array_size(json_object_get(file->root, "materials")));
    if (mode < TRIANGLES) {
        mesh_material stroke = model->materials.items[self.primitive.material];
        for (int channel = 0; !stroke.unlit && channel < 3; channel++)
            stroke.base[channel] += stroke.maps[MESH_MAP_EMISSIVE].image == MESH_NONE ? stroke.emissive[channel] : 0.0f;
        stroke.unlit = stroke.double_sided = true;
        self.primitive.material = (int)model->materials.count;
        if (!array_push(&model->materials, stroke, error))
            return false;
    }
    return read_triangles(&self, json_object_get(object, "indices"), mode) && keep_used_vertices(&self) &&
           array_push(&model->primitives, self.primitive, error);
}
